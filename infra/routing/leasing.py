"""Takes workers' lease requests to the dispatch engine of each cell that may have their runs."""

import asyncio
from contextlib import ExitStack

from commands.dispatch.claim_loop import ClaimLoop
from commands.dispatch.dispatch import Dispatch
from commands.dispatch.lanes.lane_watcher import Subscription
from commands.dispatch.queues.lease_requests import LeaseRequest, LeaseRequests
from commands.dispatch.queues.queue_delivery import QueueDelivery
from commands.requests import Leased
from commands.runs.worker_reports import leeway_seconds
from domain.errors import Unavailable
from domain.run.token import stamped
from domain.times import SECOND, Duration, Instant
from infra.node.engine_ports import open_cell, this_process
from infra.node.pass_monitor import PassMonitor
from infra.routing.cells import Cells
from infra.routing.forwarder import Forwarder
from infra.routing.poll_recorder import PollRecorder
from infra.settings import Settings

# Once a request's wait is over, the engine has this long to answer before it is answered empty.
_OVERTIME_SECONDS = 10
_CLOSE_SECONDS = 3
_PLACEMENT_CHECK_SECONDS = 0.5


class Leasing:
    """A web process's waiting lease requests, and a claim loop for each cell that serves them."""

    def __init__(self, settings: Settings, cells: Cells) -> None:
        self._cells = cells
        self._process = process = this_process(settings)
        self._requests = LeaseRequests()
        self._connections = ExitStack()
        self._deliveries: dict[str, QueueDelivery] = {}
        self._loops: dict[str, ClaimLoop] = {}
        forwarder = Forwarder(cells)
        for name in settings.cells:
            cell = self._connections.enter_context(open_cell(settings, name, forwarder))
            self._deliveries[name] = QueueDelivery(cell, process, self._requests)
            self._loops[name] = ClaimLoop(
                name, process.clock, self._deliveries[name], PassMonitor(name)
            )
        self._polls = {
            name: PollRecorder(name, threads, self._requests, process.clock)
            for name, threads in cells.threads.items()
        }
        self._running = [asyncio.create_task(loop.run()) for loop in self._loops.values()]
        self._recent_tenants: set[str] = set()
        self._following = asyncio.create_task(self._follow_tenants())
        self._is_draining = False

    def now(self) -> Instant | None:
        """Returns Postgres's time by any cell in which this process has a lease, or else None."""
        leases = (delivery.held.lease for delivery in self._deliveries.values())
        return next((lease.now() for lease in leases if lease.id is not None), None)

    def is_serving_a_herd(self) -> bool:
        return any(delivery.is_serving_a_herd() for delivery in self._deliveries.values())

    def begin_drain(self) -> None:
        """Answers the waiting requests with no runs, refuses new ones, and stops claiming."""
        self._is_draining = True
        for request in self._requests:
            request.end_empty()
        for cell, loop in self._loops.items():
            self._deliveries[cell].held.stop_claiming()
            loop.stop()

    async def close(self) -> None:
        self.begin_drain()
        self._following.cancel()
        for recorder in self._polls.values():
            recorder.close()
        await asyncio.wait(self._running, timeout=_CLOSE_SECONDS)
        self._connections.close()

    async def lease(
        self,
        tenant: str | None,
        queue: str,
        worker: str,
        max_runs: int,
        wait: Duration,
        lease_for: Duration,
        hung_up: "asyncio.Future[None]",
    ) -> list[Leased]:
        """Waits up to `wait` for runs of the queue, and leases them to the worker.

        With no tenant it takes any tenant's runs, from any cell. `hung_up` completes if the worker
        disconnects.
        """
        cells = list(self._deliveries)
        if tenant:
            cells = [await self._cells.directory.cell_of(tenant)]
            self._recent_tenants.add(tenant)
        if self._is_draining:
            raise Unavailable("this node is shutting down; ask another")
        wait_ends = self._process.clock() + wait / SECOND
        request = LeaseRequest(
            Subscription(queue, tenant), worker, max_runs, wait_ends, lease_for, cells
        )
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def expire() -> None:
            nonlocal timer
            request.expire()
            timer = loop.call_later(_OVERTIME_SECONDS, request.end_empty)

        def on_hang_up(_: object) -> None:
            request.end_empty()

        timer = loop.call_later(wait / SECOND, expire)
        request.is_expired = not wait
        hung_up.add_done_callback(on_hang_up)
        self._requests.add(request)
        self._admit(request)
        is_wanted = False
        try:
            dispatches, now = await request.response
            is_wanted = not hung_up.done()
        finally:
            timer.cancel()
            hung_up.remove_done_callback(on_hang_up)
            self._dismiss(request, is_wanted)
        return [_leased(dispatch, lease_for, now) for dispatch in dispatches] if is_wanted else []

    def _admit(self, request: LeaseRequest) -> None:
        for cell in request.cells:
            self._polls[cell].note(request)
            if self._deliveries[cell].admit(request):
                self._loops[cell].wake()

    def _dismiss(self, request: LeaseRequest, is_wanted: bool) -> None:
        """Removes a request, and relinquishes its runs if the worker has disconnected."""
        self._requests.remove(request)
        for delivery in self._deliveries.values():
            delivery.dismiss(request)
        response = request.response
        if request.cell and not (is_wanted or response.cancelled() or response.exception()):
            self._deliveries[request.cell].held.relinquish(response.result()[0])

    async def _follow_tenants(self) -> None:
        """Redirects the waiting requests of tenants that have been placed or moved.

        It polls the placements, because a cell that a tenant has left merely seems to have no runs
        for it.
        """
        version, checked = None, set[str]()
        while True:
            await asyncio.sleep(_PLACEMENT_CHECK_SECONDS)
            tenants, self._recent_tenants = self._recent_tenants, set()
            if not (tenants or self._requests):
                continue
            former, version = version, await self._cells.directory.version()
            if version is None or version != former:
                checked.clear()
                tenants.update(s.tenant for s in self._requests.subscriptions() if s.tenant)
            if tenants := tenants - checked:
                if await self._cells.directory.refresh(tenants):
                    version = None
                checked |= tenants
                for request in self._requests:
                    if (tenant := request.subscription.tenant) in tenants:
                        self._redirect(request, tenant)

    def _redirect(self, request: LeaseRequest, tenant: str) -> None:
        try:
            cell = self._cells.directory.cached_cell_of(tenant)
        except Unavailable as error:
            request.fail(error)
            return
        if cell not in request.cells:
            request.cells, request.unpolled_cells = [cell], {cell}
            self._admit(request)


def _leased(dispatch: Dispatch, lease_for: Duration, now: Instant) -> Leased:
    """Describes a dispatched attempt as its worker receives it."""
    deadline = dispatch.starts_at + dispatch.timeout
    return Leased(
        dispatch.tenant,
        dispatch.run_id,
        dispatch.job_id,
        dispatch.attempt,
        dispatch.scheduled_at,
        deadline,
        min(now + lease_for, deadline),
        dispatch.payload,
        stamped(dispatch.token, now, leeway_seconds(dispatch, lease_for)),
        max(deadline - now, 0),
        dispatch.delivery,
        dispatch.overlap,
        dispatch.trigger,
        dispatch.labels,
        dispatch.traceparent,
    )
