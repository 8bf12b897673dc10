"""Stores what a transaction decided about its locked jobs."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from commands.ports import Recall, Session, Sweep
from domain.events import Event
from domain.job.definition import Payload
from domain.job.events import JobDeleted, JobPaused, JobResumed
from domain.job_runs import backlog
from domain.job_runs.locked_job import Cursor, LockedJob
from domain.request_key import RequestKey
from domain.run.events import CancelRequested, RunStaged
from domain.run.token import token_of
from domain.times import Instant

_SWITCHES = frozenset({JobPaused, JobResumed, JobDeleted})


class PendingWrites:
    """What a transaction has to store besides the events and cursors in its `LockedJob`s."""

    def __init__(self, session: Session) -> None:
        self._session = session
        # The idempotency key to store with the change to each stream.
        self.keys: dict[str, RequestKey] = {}
        # The payload to store with each new run that has one of its own.
        self.payloads: dict[str, Payload] = {}
        self.recalls: list[Recall] = []
        # The sweeper must go through every open run of these jobs.
        self.sweep_all: set[str] = set()
        # The sweeper must revoke these jobs' undispatched claims, and reconcile them once more.
        self.reconcile_again: set[str] = set()
        # How far the sweep of each job has got.
        self.swept: dict[str, Sweep] = {}

    def store(
        self, locked_jobs: Mapping[str, LockedJob], stored: Mapping[str, Cursor], now: Instant
    ) -> None:
        """Writes everything. `stored` has the cursors as they were when the jobs were locked."""
        session = self._session
        events: list[Event] = [event for each in locked_jobs.values() for event in each.events]
        if self.keys:
            # A key is stored in the last event of its stream that has a field for one.
            events = [self._with_key(event) for event in reversed(events)][::-1]
        if self.payloads:
            events = [self._with_payload(event) for event in events]
        session.append_all(events)
        # The planner's next visit may move while the cursor does not: a timed pause begins or ends,
        # or a new schedule begins with the same occurrence at another due time.
        switched = {event.originator_id for event in events if type(event) in _SWITCHES}
        session.jobs.set_cursors(
            [
                (locked_job.job, locked_job.cursor)
                for stream, locked_job in locked_jobs.items()
                if locked_job.cursor != stored.get(stream)
                or locked_job.job.planned_at == now
                or stream in switched
            ]
        )
        self._schedule_backlogs(locked_jobs.values(), now)
        session.sweeps.store({s: sweep for s, sweep in self.swept.items() if s in locked_jobs})
        session.sweeps.request(self.sweep_all, restart=True)
        session.sweeps.request(self.reconcile_again - self.sweep_all, restart=False)
        for event in events:
            if type(event) is CancelRequested and (claim := event.run.claim) and claim.lease:
                self.recalls.append(Recall(claim.lease, token_of(event.run), "cancel"))
        session.leases.recall(self.recalls)

    def _with_key(self, event: Event) -> Event:
        if hasattr(event, "key") and (key := self.keys.pop(event.originator_id, None)):
            return replace(event, key=key)
        return event

    def _with_payload(self, event: Event) -> Event:
        if type(event) is RunStaged:
            return replace(event, payload=self.payloads.get(event.run.id))
        return event

    def _schedule_backlogs(self, locked_jobs: Collection[LockedJob], now: Instant) -> None:
        """Sets when the planner and the expander next visit the jobs that have a backlog."""
        drained = [each for each in locked_jobs if each.events and backlog.has_drained(each)]
        for locked_job in drained:
            if locked_job.plan_again_at is None and backlog.is_behind(locked_job, now):
                locked_job.plan_again_at = now
        self._session.runs.wake_stretches([locked_job.job.stream for locked_job in drained])
        self._session.jobs.plan_again(
            [(each.job, each.plan_again_at) for each in locked_jobs if each.plan_again_at]
        )
