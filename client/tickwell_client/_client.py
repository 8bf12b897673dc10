"""Calls for jobs, runs, throttles and calendars."""

import base64
import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any, Generic, Literal, Self, TypeVar, Unpack
from urllib.parse import quote
from uuid import uuid4

from msgspec import UNSET, Struct

from tickwell_client._filters import JobFilter, RunFilter
from tickwell_client._jobs import Change, Job, JobDefinition, ListedJob
from tickwell_client._reports import serialize_report
from tickwell_client._responses import (
    Calendar,
    Occurrence,
    Preview,
    Queue,
    Run,
    RunPayload,
    RunWithAttempts,
    Throttle,
)
from tickwell_client._tenants import Erasure, ListedTenant
from tickwell_client._transport import Transport

T = TypeVar("T")

_MAX_PAGE = 1000
_POLL_SECONDS = 0.5
_LEASES = re.compile(r"/queues/[^/]+/leases/?$")


class _Page(Struct, Generic[T]):
    items: list[T]
    next_cursor: str | None


class Client:
    """One tenant's jobs and runs. Threads may share it.

    `url`, `tenant` and `token` default to TICKWELL_URL, TICKWELL_TENANT and TICKWELL_TOKEN. `url`
    may name several nodes. While none can serve a call, it is tried again for `retry_seconds`.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        *,
        tenant: str | None = None,
        token: str | Callable[[], str] | None = None,
        timeout_seconds: float = 60,
        retry_seconds: float = 15,
    ) -> None:
        if url is None:
            url = os.environ.get("TICKWELL_URL", "").strip() or "http://127.0.0.1:8420"
        if token is None:
            token = os.environ.get("TICKWELL_TOKEN", "")
        urls = url.replace(",", " ").split() if isinstance(url, str) else url
        bearer = token if callable(token) else lambda: token
        self.tenant = (
            tenant or os.environ.get("TICKWELL_TENANT", "").strip() or _tenant_of(bearer())
        )
        self._transport = Transport(urls, bearer, timeout_seconds, retry_seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def create_job(
        self,
        *,
        paused: bool = False,
        dry_run: bool = False,
        traceparent: str | None = None,
        **definition: Unpack[JobDefinition],
    ) -> Job:
        """Create a job with a generated id. A key of its own makes the call safe to retry."""
        definition["idempotency_key"] = definition.get("idempotency_key") or str(uuid4())
        query = {"paused": paused, "dry_run": dry_run}
        return self._send("POST", ["jobs"], Job, definition, query, headers=_trace(traceparent))

    def put_job(
        self,
        job_id: str,
        *,
        if_version: int | None = None,
        paused: bool = False,
        dry_run: bool = False,
        traceparent: str | None = None,
        **definition: Unpack[JobDefinition],
    ) -> Job:
        """Create or replace a job. With `if_version=0`, it must not exist yet."""
        query = {"paused": paused, "dry_run": dry_run}
        headers = _precondition(if_version) | _idempotency_header() | _trace(traceparent)
        return self._send("PUT", ["jobs", job_id], Job, definition, query, headers=headers)

    def patch_job(
        self,
        job_id: str,
        *,
        if_version: int | None = None,
        dry_run: bool = False,
        traceparent: str | None = None,
        **changes: Unpack[JobDefinition],
    ) -> Job:
        """Change some fields, as a JSON Merge Patch does."""
        query = {"dry_run": dry_run}
        headers = _precondition(if_version) | _idempotency_header() | _trace(traceparent)
        return self._send("PATCH", ["jobs", job_id], Job, changes, query, headers=headers)

    def get_job(self, job_id: str) -> Job:
        return self._send("GET", ["jobs", job_id], Job)

    def get_job_version(self, job_id: str, version: int) -> Job:
        """The job as it was at that version, even if it has been deleted since."""
        return self._send("GET", ["jobs", job_id, "versions", str(version)], Job)

    def restore_job(
        self, job_id: str, version: int, *, if_version: int | None = None, dry_run: bool = False
    ) -> Job:
        """Make that version's definition the next version. A deleted job comes back paused."""
        path, query = ["jobs", job_id, "restore"], {"dry_run": dry_run}
        headers = _precondition(if_version) | _idempotency_header()
        return self._send("POST", path, Job, {"version": version}, query, headers=headers)

    def delete_job(self, job_id: str) -> None:
        """Harmless if there is no such job."""
        self._send("DELETE", ["jobs", job_id], object, headers=_idempotency_header())

    def pause_job(
        self, job_id: str, *, until: datetime | None = None, note: str | None = None
    ) -> Job:
        """With `until`, the job resumes by itself. A paused job gets the new `until` and `note`."""
        body = _pause_terms(until, note)
        return self._send(
            "POST", ["jobs", job_id, "pause"], Job, body, headers=_idempotency_header()
        )

    def resume_job(self, job_id: str) -> Job:
        return self._send("POST", ["jobs", job_id, "resume"], Job, headers=_idempotency_header())

    def trigger_job(
        self,
        job_id: str,
        *,
        payload: Any = UNSET,
        idempotency_key: str | None = None,
        traceparent: str | None = None,
    ) -> Run:
        """Add one run now, even to a paused job. Any `payload`, even None, replaces the job's."""
        body = None if payload is UNSET else {"payload": payload}
        headers = _idempotency_header(idempotency_key) | _trace(traceparent)
        return self._send("POST", ["jobs", job_id, "trigger"], Run, body, headers=headers)

    def backfill_job(
        self,
        job_id: str,
        *,
        from_: datetime,
        to: datetime,
        dry_run: bool = False,
        idempotency_key: str | None = None,
    ) -> int:
        """Add a run for each past occurrence in the range. Gives how many."""
        path, span = ["jobs", job_id, "backfill"], {"from": from_, "to": to}
        return self._bulk_action(path, span, dry_run, idempotency_key)["runs"]

    def pause_jobs(
        self,
        *,
        until: datetime | None = None,
        note: str | None = None,
        dry_run: bool = False,
        **matching: Unpack[JobFilter],
    ) -> int:
        """A job that is already paused stays as it is."""
        body = {**matching, **_pause_terms(until, note)}
        return self._bulk_action(["batch", "jobs", "pause"], body, dry_run)["jobs"]

    def resume_jobs(self, *, dry_run: bool = False, **matching: Unpack[JobFilter]) -> int:
        return self._bulk_action(["batch", "jobs", "resume"], matching, dry_run)["jobs"]

    def delete_jobs(self, *, dry_run: bool = False, **matching: Unpack[JobFilter]) -> int:
        return self._bulk_action(["batch", "jobs", "delete"], matching, dry_run)["jobs"]

    def list_jobs(
        self,
        *,
        status: str | Sequence[str] | None = None,
        label: str | Sequence[str] | None = None,
        search: str | None = None,
        health: str | Sequence[str] | None = None,
        limit: int | None = None,
        fresh: bool = False,
    ) -> Iterator[ListedJob]:
        """By id. A label is `name:value`; `search` is part of the id or description."""
        query = {"status": status, "label": label, "q": search, "health": health}
        return self._list(["jobs"], _Page[ListedJob], query, limit, fresh)

    def list_changes(
        self, job_id: str, *, limit: int | None = None, fresh: bool = False
    ) -> Iterator[Change]:
        """The job's versions, newest first."""
        return self._list(["jobs", job_id, "changes"], _Page[Change], {}, limit, fresh)

    def list_queues(self, *, limit: int | None = None, fresh: bool = False) -> Iterator[Queue]:
        """The queues that have open runs or workers, by name."""
        return self._list(["queues"], _Page[Queue], {}, limit, fresh)

    def list_upcoming(
        self,
        *,
        job_id: str | None = None,
        until: datetime | None = None,
        limit: int | None = None,
        fresh: bool = False,
    ) -> Iterator[Occurrence]:
        """Soonest first. With neither `until` nor `limit`, it may never end."""
        path = ["upcoming"] if job_id is None else ["jobs", job_id, "upcoming"]
        return self._list(path, _Page[Occurrence], {"until": until}, limit, fresh)

    def list_runs(
        self,
        *,
        job_id: str | None = None,
        status: str | Sequence[str] | None = None,
        trigger: str | Sequence[str] | None = None,
        label: str | Sequence[str] | None = None,
        from_: datetime | None = None,
        to: datetime | None = None,
        limit: int | None = None,
        fresh: bool = False,
    ) -> Iterator[Run]:
        """Newest first."""
        query = {"job_id": job_id, "status": status, "trigger": trigger, "label": label}
        return self._list(["runs"], _Page[Run], {**query, "from": from_, "to": to}, limit, fresh)

    def get_run(self, run_id: str, *, fresh: bool = False) -> RunWithAttempts:
        return self._send("GET", ["runs", run_id], RunWithAttempts, query={"fresh": fresh})

    def get_run_payload(self, run_id: str) -> RunPayload:
        """The payload of the run's latest attempt, or the one that its first would have."""
        return self._send("GET", ["runs", run_id, "payload"], RunPayload)

    def wait_for_run(self, run_id: str, *, timeout_seconds: float | None = None) -> RunWithAttempts:
        """The run once it has ended, however it ended. Raises TimeoutError."""
        began = time.monotonic()
        # Fresh, or a run that was just retried would seem to have ended already.
        run = self.get_run(run_id, fresh=True)
        while run.ended_at is None:
            if timeout_seconds is not None and time.monotonic() - began >= timeout_seconds:
                raise TimeoutError(f"run {run_id} is still {run.status}")
            time.sleep(_POLL_SECONDS)
            run = self.get_run(run_id)
        return run

    def cancel_run(self, run_id: str) -> Run:
        return self._send("POST", ["runs", run_id, "cancel"], Run, headers=_idempotency_header())

    def retry_run(self, run_id: str) -> Run:
        """A failed or cancelled run goes again, under the same id."""
        return self._send("POST", ["runs", run_id, "retry"], Run, headers=_idempotency_header())

    def cancel_runs(self, *, dry_run: bool = False, **matching: Unpack[RunFilter]) -> int:
        return self._bulk_action(["batch", "runs", "cancel"], matching, dry_run)["runs"]

    def retry_runs(self, *, dry_run: bool = False, **matching: Unpack[RunFilter]) -> int:
        return self._bulk_action(["batch", "runs", "retry"], matching, dry_run)["runs"]

    def put_throttle(
        self,
        name: str,
        *,
        max_in_flight: int | None = None,
        max_starts_per_second: float | None = None,
        dry_run: bool = False,
    ) -> Throttle:
        """Create or replace a throttle. None is no limit, and 0 holds every run."""
        body = {"max_in_flight": max_in_flight, "max_starts_per_second": max_starts_per_second}
        query = {"dry_run": dry_run}
        return self._send(
            "PUT", ["throttles", name], Throttle, body, query, headers=_idempotency_header()
        )

    def get_throttle(self, name: str) -> Throttle:
        return self._send("GET", ["throttles", name], Throttle)

    def list_throttles(self, *, limit: int | None = None) -> Iterator[Throttle]:
        """By name."""
        return self._list(["throttles"], _Page[Throttle], {}, limit, fresh=False)

    def delete_throttle(self, name: str, *, dry_run: bool = False) -> None:
        """Refused while a job names it. Harmless if there is no such throttle."""
        query = {"dry_run": dry_run}
        self._send(
            "DELETE", ["throttles", name], object, query=query, headers=_idempotency_header()
        )

    def put_calendar(
        self,
        name: str,
        *,
        closed_weekdays: Iterable[str] = (),
        closed_dates: Iterable[date | str] = (),
        dry_run: bool = False,
    ) -> Calendar:
        """Create or replace a calendar. A change applies to every run that is not yet due."""
        body = {"closed_weekdays": [*closed_weekdays], "closed_dates": [*map(str, closed_dates)]}
        query = {"dry_run": dry_run}
        return self._send(
            "PUT", ["calendars", name], Calendar, body, query, headers=_idempotency_header()
        )

    def get_calendar(self, name: str) -> Calendar:
        return self._send("GET", ["calendars", name], Calendar)

    def list_calendars(self, *, limit: int | None = None) -> Iterator[Calendar]:
        """By name."""
        return self._list(["calendars"], _Page[Calendar], {}, limit, fresh=False)

    def delete_calendar(self, name: str, *, dry_run: bool = False) -> None:
        """Refused while a job names it. Harmless if there is no such calendar."""
        query = {"dry_run": dry_run}
        self._send(
            "DELETE", ["calendars", name], object, query=query, headers=_idempotency_header()
        )

    def preview_schedule(
        self, schedule: Mapping[str, Any], *, after: datetime | None = None, count: int = 5
    ) -> Preview:
        """Describe a schedule and give its next times. It may name a calendar."""
        body = {"schedule": schedule, "after": after, "count": count}
        return self._send("POST", ["schedules", "preview"], Preview, body)

    def list_tenants(
        self, *, limit: int | None = None, fresh: bool = False
    ) -> Iterator[ListedTenant]:
        """All tenants by name, whichever tenant this client has. It needs the operator's token."""
        return self._pages("/v1/tenants", _Page[ListedTenant], {}, limit, fresh)

    def erase_tenant(self, name: str, *, dry_run: bool = False) -> Erasure:
        """Begins to erase all that the tenant has stored. It needs the operator's token."""
        path, query = self._path([], name), {"dry_run": dry_run}
        return self._transport.request("DELETE", path, Erasure, None, query, _idempotency_header())

    def get_erasure(self, name: str) -> Erasure:
        """How far the tenant's latest erasure has come. It needs the operator's token."""
        return self._transport.request("GET", self._path(["erasure"], name), Erasure)

    def report(
        self,
        token: str,
        outcome: Literal["succeeded", "failed", "cancelled"],
        *,
        error: str | None = None,
        output: str | None = None,
        retry: bool = True,
        retry_after_seconds: float | None = None,
    ) -> bool:
        """End an attempt of a target with `await_report`. False if the token is stale."""
        report = serialize_report(token, outcome, error, output, retry, retry_after_seconds)
        body = {"reports": [report]}
        response = self._send("POST", ["reports"], dict[str, Any], body)
        return bool(response["results"][0]["result"] == "recorded")

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, object] | None = None,
        repeatable: bool | None = None,
    ) -> Any:
        """Any other route. `path` follows /v1/tenants/{tenant}, unless it starts with /v1/.

        By default a POST is not sent again once a node may have acted on it. A write that may be
        sent again gets an idempotency key.
        """
        if not path.startswith("/v1/"):
            path = f"{self._path([])}/{path.lstrip('/')}"
        if repeatable is None:
            repeatable = method.upper() != "POST"
        # A lease request takes no key: runs in a lost answer go again when their lease ends.
        takes_key = method.upper() not in ("GET", "HEAD") and not _LEASES.search(path)
        has_key = isinstance(body, Mapping) and body.get("idempotency_key")
        headers = _idempotency_header() if repeatable and takes_key and not has_key else {}
        return self._transport.request(
            method.upper(), path, object, body, query, headers, repeatable=repeatable
        )

    def _send(
        self,
        method: str,
        path: Sequence[str],
        response_type: type[T],
        body: object = None,
        query: Mapping[str, object] | None = None,
        **options: Any,
    ) -> T:
        return self._transport.request(
            method, self._path(path), response_type, body, query, **options
        )

    def _path(self, parts: Sequence[str], tenant: str | None = None) -> str:
        parts = [self.tenant if tenant is None else tenant, *parts]
        for part in parts:
            # Even when quoted, these would lead to another route.
            if "/" in part or not part.strip("."):
                raise ValueError(f"{part!r} is not an id or a name: it has a slash, or no letter")
        return "/v1/tenants/" + "/".join(quote(part, safe="") for part in parts)

    def _bulk_action(
        self, path: list[str], given: Mapping[str, object], dry_run: bool, key: str | None = None
    ) -> dict[str, int]:
        # None is sent, and refused: a filter that is unset by mistake must not match more.
        body = {name.rstrip("_"): value for name, value in given.items()}
        query = {"dry_run": dry_run}
        return self._send(
            "POST", path, dict[str, Any], body, query, headers=_idempotency_header(key)
        )

    def _list(
        self,
        path: list[str],
        page_type: type[_Page[T]],
        filters: Mapping[str, object],
        limit: int | None,
        fresh: bool,
    ) -> Iterator[T]:
        yield from self._pages(self._path(path), page_type, filters, limit, fresh)

    def _pages(
        self,
        path: str,
        page_type: type[_Page[T]],
        filters: Mapping[str, object],
        limit: int | None,
        fresh: bool,
    ) -> Iterator[T]:
        cursor, given = None, 0
        while limit is None or given < limit:
            size = _MAX_PAGE if limit is None else min(limit - given, _MAX_PAGE)
            paging = {"limit": size, "cursor": cursor, "fresh": fresh and cursor is None}
            page = self._transport.request("GET", path, page_type, query={**filters, **paging})
            yield from page.items
            cursor, given = page.next_cursor, given + len(page.items)
            if cursor is None:
                return


def _precondition(version: int | None) -> dict[str, str]:
    if version is None:
        return {}
    return {"If-Match": f'"{version}"'} if version else {"If-None-Match": "*"}


def _idempotency_header(given: str | None = None) -> dict[str, str]:
    """The header that makes every try of one call count as the same request."""
    # Nodes read it as UTF-8, and http.client writes Latin-1.
    return {"Idempotency-Key": (given or str(uuid4())).encode().decode("latin-1")}


def _trace(traceparent: str | None) -> dict[str, str]:
    """Leaves out what a header cannot carry, since a bad trace context must not fail the call."""
    if traceparent and traceparent.isascii() and traceparent.isprintable():
        return {"traceparent": traceparent}
    return {}


def _pause_terms(until: datetime | None, note: str | None) -> dict[str, object]:
    terms = {"until": until, "note": note}
    return {name: value for name, value in terms.items() if value is not None}


def _tenant_of(token: str) -> str:
    """Only a default: it is the node that checks the token."""
    try:
        claim = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["tenant"]
    except (ValueError, LookupError, TypeError):
        claim = None
    return claim if isinstance(claim, str) and claim not in ("", "*") else "default"
