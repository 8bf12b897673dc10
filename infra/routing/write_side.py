"""The write side as the web layer sees it."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from commands import calendars, idempotency, tenants, throttles
from commands.erasure import requests as erasures
from commands.jobs import extra_runs, job_actions, job_versions, job_writes
from commands.ports import Elsewhere, Store
from commands.requests import (
    JobAction,
    JobFilter,
    JobWrite,
    Precondition,
    Restore,
    RunFilter,
    RunPayload,
    Written,
)
from commands.runs import run_actions, run_payloads
from domain.errors import RequestError, Unavailable
from domain.job.definition import Payload
from domain.job.pause import PauseTerms
from domain.limits import Limits
from domain.named_calendar import NamedCalendar
from domain.request_key import RequestKey
from domain.run.run import Run
from domain.schedule.calendar import Calendar
from domain.tenant import Tenant
from domain.throttle import Throttle
from domain.times import DAY, SECOND, Instant
from infra.node.interpreter import tune_interpreter
from infra.postgres.admin.status import cell_status
from infra.routing.cells import Cells
from infra.routing.leasing import Leasing
from infra.routing.shared_batches import batcher_on
from infra.routing.store_threads import why_all_are_unavailable
from infra.routing.workers import Workers
from infra.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")


class WriteSide:
    """Has a coroutine for each command, which runs that command in its tenant's cell."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._cells = Cells(settings)
        self._retention = round(settings.event_days * DAY)
        write = partial(job_writes.write_jobs, retention=self._retention)
        self._writes = {
            name: batcher_on(threads, write) for name, threads in self._cells.threads.items()
        }

    async def start(self) -> None:
        """Starts serving workers. It needs a running event loop."""
        tune_interpreter()
        self._leasing = Leasing(self._settings, self._cells)
        workers = Workers(self._cells, self._leasing)
        self.lease = self._leasing.lease
        self.heartbeat = workers.heartbeat
        self.report = workers.report

    def begin_drain(self) -> None:
        self._leasing.begin_drain()

    async def close(self) -> None:
        await self._leasing.close()
        self._cells.close()

    async def ready(self) -> str | None:
        """Returns why the node cannot take commands, or None if it can."""
        return await why_all_are_unavailable(self._cells.threads.values())

    async def now(self) -> Instant:
        """Returns Postgres's time if this process has heard it, and otherwise the machine's."""
        return self._leasing.now() or int(time.time() * SECOND)

    async def status(self) -> dict[str, Any]:
        """Returns each cell's backlog, leases and duties, or the error that the cell gave."""
        cells = []
        for name, threads in self._cells.filter_threads.items():
            try:
                cells.append({"name": name, "error": None, **await threads.call(cell_status)})
            except Unavailable as error:
                cells.append({"name": name, "error": str(error)})
        return {"cells": cells}

    async def write_jobs(
        self, tenant: str, writes: Sequence[JobWrite]
    ) -> list[Written | RequestError]:
        """Returns a result or an error for each write. Raises Unavailable if none was answered."""
        results: list[Written | RequestError] = []

        async def write_the_rest(cell: str) -> None:
            for portion in job_writes.portions(writes[len(results) :]):
                size = sum(len(write.payload) for write in portion)
                subjects = {each for write in portion for each in job_writes.subjects_of(write)}
                for result in await self._writes[cell].submit(tenant, portion, size, subjects):
                    if isinstance(result, Elsewhere):
                        raise result
                    results.append(result)

        place = not all(write.dry_run for write in writes)
        cell = await self._cells.directory.cell_of(tenant, place=place)
        try:
            await self._cells.directory.follow(cell, tenant, write_the_rest)
        except Unavailable as outage:
            if not results:
                raise
            # The caller must learn which writes were stored, or it would send them again.
            results += [outage] * (len(writes) - len(results))
        return results

    async def get_job(self, tenant: str, job_id: str) -> Written:
        return await self._run(job_writes.get_job, tenant, job_id)

    async def get_version(self, tenant: str, job_id: str, version: int) -> Written:
        return await self._run(job_versions.get_version, tenant, job_id, version)

    async def restore_job(self, tenant: str, request: Restore) -> Written:
        return await self._run(job_versions.restore, tenant, request, self._retention)

    async def is_repeat(self, tenant: str, key: RequestKey) -> bool:
        """Returns whether a request with this idempotency key has changed anything before."""
        return await self._cells.run(tenant, partial(idempotency.changes_so_far, key=key)) > 0

    async def change_job(
        self,
        tenant: str,
        job_id: str,
        action: JobAction,
        precondition: Precondition,
        dry_run: bool,
        key: RequestKey | None,
        by: str | None,
        terms: PauseTerms,
    ) -> Written | None:
        return await self._run(
            job_actions.change_job, tenant, job_id, action, precondition, dry_run, key, by, terms
        )

    async def change_jobs(
        self,
        filter: JobFilter,
        action: JobAction,
        dry_run: bool,
        key: RequestKey | None,
        by: str | None,
        terms: PauseTerms,
    ) -> int:
        return await self._run_filtered(
            filter.tenant, job_actions.change_jobs, filter, action, dry_run, key, by, terms
        )

    async def trigger(
        self,
        tenant: str,
        job_id: str,
        key: str | None,
        payload: Payload | None,
        traceparent: str | None,
    ) -> Run:
        return await self._run(extra_runs.trigger, tenant, job_id, key, payload, traceparent)

    async def backfill(
        self,
        tenant: str,
        job_id: str,
        start: Instant,
        end: Instant,
        dry_run: bool,
        key: RequestKey | None,
    ) -> int:
        return await self._run_filtered(
            tenant, extra_runs.backfill, tenant, job_id, start, end, dry_run, key
        )

    async def get_run_payload(self, tenant: str, run_id: str) -> RunPayload:
        return await self._run(run_payloads.get_run_payload, tenant, run_id)

    async def cancel_run(self, tenant: str, run_id: str, key: RequestKey | None) -> Run:
        return await self._run(run_actions.cancel_run, tenant, run_id, key)

    async def retry_run(self, tenant: str, run_id: str, key: RequestKey | None) -> Run:
        return await self._run(run_actions.retry_run, tenant, run_id, key)

    async def cancel_runs(self, filter: RunFilter, dry_run: bool, key: RequestKey | None) -> int:
        return await self._run_filtered(
            filter.tenant, run_actions.cancel_runs, filter, dry_run, key
        )

    async def retry_runs(self, filter: RunFilter, dry_run: bool, key: RequestKey | None) -> int:
        return await self._run_filtered(filter.tenant, run_actions.retry_runs, filter, dry_run, key)

    async def get_tenant(self, tenant: str) -> Tenant:
        await self._cells.directory.cell_of(tenant, place=True)
        return await self._run(tenants.get_tenant, tenant)

    async def get_limits(self, tenant: str) -> Limits:
        return await self._run(tenants.get_limits, tenant)

    async def set_limits(self, tenant: str, limits: Limits, key: RequestKey | None) -> Tenant:
        await self._cells.directory.cell_of(tenant, place=True)
        return await self._run(tenants.set_limits, tenant, limits, key)

    async def set_secret(self, tenant: str, secret: str | None, key: RequestKey | None) -> Tenant:
        await self._cells.directory.cell_of(tenant, place=True)
        return await self._run(tenants.set_secret, tenant, secret, key)

    async def erase_tenant(self, tenant: str, key: RequestKey | None) -> erasures.Progress:
        return await self._cells.run_on_all(partial(erasures.begin, tenant=tenant, key=key))

    async def get_erasure(self, tenant: str) -> erasures.Progress:
        return await self._cells.run_on_all(partial(erasures.progress, tenant=tenant))

    async def get_throttle(self, tenant: str, name: str) -> Throttle:
        return await self._run(throttles.get_throttle, tenant, name)

    async def list_throttles(self, tenant: str, after: str, limit: int) -> list[Throttle]:
        return await self._run(throttles.list_throttles, tenant, after, limit)

    async def put_throttle(
        self, tenant: str, name: str, limits: Limits, dry_run: bool, key: RequestKey | None
    ) -> tuple[Throttle, bool]:
        await self._cells.directory.cell_of(tenant, place=not dry_run)
        return await self._run(throttles.put_throttle, tenant, name, limits, dry_run, key)

    async def delete_throttle(
        self, tenant: str, name: str, dry_run: bool, key: RequestKey | None
    ) -> None:
        await self._run(throttles.delete_throttle, tenant, name, dry_run, key)

    async def get_calendar(self, tenant: str, name: str) -> NamedCalendar:
        return await self._run(calendars.get_calendar, tenant, name)

    async def list_calendars(self, tenant: str, after: str, limit: int) -> list[NamedCalendar]:
        return await self._run(calendars.list_calendars, tenant, after, limit)

    async def put_calendar(
        self, tenant: str, name: str, days: Calendar, dry_run: bool, key: RequestKey | None
    ) -> tuple[NamedCalendar, bool]:
        await self._cells.directory.cell_of(tenant, place=not dry_run)
        return await self._run(calendars.put_calendar, tenant, name, days, dry_run, key)

    async def delete_calendar(
        self, tenant: str, name: str, dry_run: bool, key: RequestKey | None
    ) -> None:
        await self._run(calendars.delete_calendar, tenant, name, dry_run, key)

    async def _run(
        self,
        command: Callable[Concatenate[Store, str, P], T],
        tenant: str,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        return await self._cells.run(tenant, lambda store: command(store, tenant, *args, **kwargs))

    async def _run_filtered(
        self,
        tenant: str | None,
        command: Callable[Concatenate[Store, P], int],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> int:
        return await self._cells.run_filtered(tenant, lambda store: command(store, *args, **kwargs))
