"""A session: the event store and the working tables, all on one connection."""

from collections import Counter
from collections.abc import Iterable, Sequence

from commands.moves.ports import Stage
from commands.transactions import chunks
from domain.events import Event
from domain.job.events import JobEvent
from domain.job_runs.catch_up import Present
from domain.named_calendar import CalendarEvent
from domain.run.attempt import Outcome
from domain.run.events import AttemptEnded, RunEvent
from domain.tenant import TenantEvent
from domain.throttle import ThrottleEvent
from domain.times import Duration
from infra.postgres.driver.connection import Connection
from infra.postgres.driver.sql import Sql
from infra.postgres.event_store.application import Aggregates
from infra.postgres.moves.erasures import Erasures
from infra.postgres.moves.fence import Fence
from infra.postgres.moves.handover import Handover
from infra.postgres.moves.moves import Moves
from infra.postgres.moves.placements import Placements
from infra.postgres.moves.tenant_rows import TenantRows
from infra.postgres.moves.unrelayed import Unrelayed
from infra.postgres.tables.archive import Archive
from infra.postgres.tables.calendars import Calendars
from infra.postgres.tables.heads import Heads
from infra.postgres.tables.jobs import Jobs
from infra.postgres.tables.keys import Keys
from infra.postgres.tables.leases import Leases
from infra.postgres.tables.limiters import Limiters
from infra.postgres.tables.run_rows import store_runs
from infra.postgres.tables.runs import Runs
from infra.postgres.tables.sweeps import Sweeps
from infra.postgres.tables.tenants import Tenants
from infra.postgres.tables.throttles import Throttles
from infra.postgres.tables.versions import Versions

# Events are appended in batches of at most this size, so that no statement nears its timeout.
_MAX_EVENTS = 5000


class PostgresSession:
    """Implements the port `Session`. An append also updates the working tables."""

    def __init__(
        self,
        connection: Connection,
        aggregates: Aggregates,
        lease: Duration,
        moves: Iterable[tuple[str, Stage, str]] = (),
        mover_of: str | None = None,
    ) -> None:
        self.connection = connection
        self.sql = sql = Sql(connection)
        self.fence = Fence(sql, moves, mover_of)
        self._aggregates = aggregates
        self.repository = aggregates.repository
        self.jobs = Jobs(sql, self.fence.shut, self.repository)
        self._lease = lease
        self.runs = Runs(sql, self.fence.shut)
        self.sweeps = Sweeps(sql, self.runs)
        self.heads = Heads(sql)
        self.tenants = Tenants(sql)
        self.throttles = Throttles(sql)
        self.calendars = Calendars(sql)
        self.limiters = Limiters(sql)
        self.keys = Keys(sql)
        self.leases = Leases(sql, lease)
        self.archive = Archive(sql)
        self.versions = Versions(sql)
        # The attempts that ended in this session, by their outcome and whether they carried a
        # notice. They go into the metrics after the commit.
        self.outcomes: Counter[tuple[Outcome | None, bool]] = Counter()

    # Few sessions use the next ones, so they are built on demand.

    @property
    def moves(self) -> Moves:
        return Moves(self.sql, self.set_statement_timeout)

    @property
    def tenant_rows(self) -> TenantRows:
        return TenantRows(self.sql, self.connection, self.set_statement_timeout)

    @property
    def unrelayed(self) -> Unrelayed:
        return Unrelayed(self.sql)

    @property
    def handover(self) -> Handover:
        return Handover(self.sql, self.heads, self._lease)

    @property
    def placements(self) -> Placements:
        return Placements(self.sql)

    @property
    def erasures(self) -> Erasures:
        return Erasures(self.sql)

    def set_statement_timeout(self, time: Duration | None) -> None:
        """Sets the timeout for the rest of this transaction's statements. None means no timeout."""
        self.sql(f"SET LOCAL statement_timeout = {time or 0}")
        self.connection.statement_timeout = time

    def present(self) -> Present:
        return self.leases.present()

    def append_all(self, events: Sequence[Event]) -> None:
        self.fence.note(events)
        for chunk in chunks(events, _MAX_EVENTS):
            self._aggregates.append_all(chunk)
            self.apply(chunk)
        self._count_outcomes(events)

    def append(self, events: Sequence[Event]) -> list[Event]:
        self.fence.note(events)
        stored: list[Event] = []
        for chunk in chunks(events, _MAX_EVENTS):
            winners = self._aggregates.append_each(chunk)
            self.apply(winners)
            stored += winners
        self._count_outcomes(stored)
        return stored

    def _count_outcomes(self, events: Sequence[Event]) -> None:
        self.outcomes.update(
            (e.run.attempt.outcome, e.run.notice is not None)
            for e in events
            if type(e) is AttemptEnded and e.run.attempt
        )

    def apply(self, events: Sequence[Event]) -> None:
        """Updates the working tables from events. It does not set cursors, which no event holds."""
        runs = [event for event in events if isinstance(event, RunEvent)]
        jobs = [event for event in events if isinstance(event, JobEvent)]
        if tenants := [event for event in events if isinstance(event, TenantEvent)]:
            self.tenants.store(tenants)
        if throttles := [event for event in events if isinstance(event, ThrottleEvent)]:
            self.throttles.store(throttles)
        if calendars := [event for event in events if isinstance(event, CalendarEvent)]:
            self.calendars.store(calendars)
        if jobs:
            self.versions.store(jobs)
            self.jobs.store(jobs)
            self.throttles.store_jobs(jobs)
            self.calendars.store_jobs(jobs)
        store_runs(self.sql, runs)
        self.keys.store(jobs, runs)
        self.keys.store_uses(events)
