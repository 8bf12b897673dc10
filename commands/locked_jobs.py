"""The locked jobs of one transaction: fetches what their rules need, stores what they decide."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Self

from msgspec.structs import replace

from commands.ports import Recall, Session, Sweep, SweepPlace
from domain.errors import Unavailable
from domain.events import Event
from domain.job.events import JobEvent
from domain.job.job import Job
from domain.job_runs import backlog, changing, overlap, reconciling
from domain.job_runs.locked_job import Cursor, LockedJob
from domain.request_key import RequestKey
from domain.run import attempting
from domain.run.events import CancelRequested
from domain.run.run import Run
from domain.run.token import token_of
from domain.times import MINUTE, Instant

log = logging.getLogger(__name__)

# The oldest open runs that a change rewrites itself: of one job, and of all in a transaction.
_RUNS_OF_A_JOB = 200
_RUNS_IN_ALL = 500


def unreadable_job() -> Unavailable:
    return Unavailable(
        "the stored job cannot be read, and can only be deleted; the node's log has the cause"
    )


def undispatched(session: Session, runs: Iterable[Run], *, lock: bool = False) -> list[Run]:
    """Those whose claims no node has released. With `lock` that holds until the commit."""
    claims = [(run, run.claim.lease) for run in runs if run.claim and run.claim.lease is not None]
    watermarks = session.leases.marks({lease for _, lease in claims}, lock=lock)
    return [
        run
        for run, lease in claims
        if lease in watermarks and attempting.is_undispatched(run, watermarks[lease])
    ]


class LockedJobs:
    def __init__(
        self, session: Session, cursors: dict[str, Cursor], *, for_a_duty: bool = False
    ) -> None:
        """`cursors` are those of the jobs that the transaction has just locked."""
        self._session = session
        self._stored = cursors
        self._for_a_duty = for_a_duty
        # Read after the locks, so that these are no older than what the last holder left.
        jobs = session.jobs.read(cursors)
        self.present = session.present()
        self.now = self.present.now
        self._locked_jobs = {
            stream: LockedJob(job, cursors[stream]) for stream, job in jobs.items()
        }
        self._faulty = cursors.keys() - jobs.keys()
        self._whole: set[str] = set()
        # The changed jobs of which not every open run was locked.
        self.partly_locked: list[Job] = []
        self._sweep_all: set[str] = set()
        self._reconcile_again: set[str] = set()
        self._swept: dict[str, Sweep] = {}
        self._asked_for: list[Run] = []
        self._recalls: list[Recall] = []
        self._keys: dict[str, RequestKey] = {}

    @classmethod
    def lock(cls, session: Session, streams: Collection[str]) -> Self:
        return cls(session, session.jobs.lock(streams))

    @classmethod
    def lock_available(cls, session: Session, streams: Collection[str]) -> Self:
        """For a duty, which leaves a job that someone else has locked to its next pass."""
        return cls(session, session.jobs.lock(streams, wait=False), for_a_duty=True)

    def has_locked(self, stream: str) -> bool:
        return stream in self._stored

    def __iter__(self) -> Iterator[LockedJob]:
        return iter(self._locked_jobs.values())

    def get(self, stream: str) -> LockedJob | None:
        return self._locked_jobs.get(stream)

    def to_change(self, stream: str) -> LockedJob | None:
        """For a request, which must not take a job that it cannot read for one that is gone."""
        if stream in self._faulty:
            raise unreadable_job()
        return self.get(stream)

    def is_unreadable(self, stream: str) -> bool:
        return stream in self._faulty

    def salvage(self, job: Job) -> None:
        """Let `job` stand for a locked one that cannot be read."""
        self._faulty.remove(job.stream)
        self._locked_jobs[job.stream] = LockedJob(job, self._stored[job.stream])

    def changed_under(self, key: RequestKey | None, streams: Iterable[str]) -> None:
        """Store the request's key with its changes to those jobs or runs."""
        if key:
            self._keys |= dict.fromkeys(streams, key.used(self.now))

    def add(self, job: Job) -> LockedJob:
        """For a job that is not stored yet. Its first version is its lock."""
        stream = job.stream
        self._locked_jobs[stream] = locked_job = LockedJob(job)
        self._whole.add(stream)
        return locked_job

    def lock_runs(
        self, runs: Iterable[Run], *, review_by: Instant | None = None
    ) -> dict[str, LockedJob]:
        """Put in hand, as they are now, those that are still open and whose jobs are locked."""
        runs = [run for run in runs if self.has_locked(run.job_stream)]
        self._asked_for += runs
        return self.load(self._session.runs.lock([run.id for run in runs], review_by=review_by))

    def load(self, runs: Iterable[Run]) -> dict[str, LockedJob]:
        """Put locked runs in hand. Gives the agenda of each, by the run's id."""
        taken = {}
        for run in runs:
            if locked_job := self._locked_jobs.get(run.job_stream):
                locked_job.runs.setdefault(run.id, run)
                taken[run.id] = locked_job
        return taken

    def load_and_revoke_claims(self, locked_jobs: Collection[LockedJob]) -> None:
        """Undo those jobs' claims that no node has released, whether or not they are in hand."""
        claimed = self._session.runs.claimed_of([locked_job.job for locked_job in locked_jobs])
        self.lock_runs(undispatched(self._session, claimed))
        self.revoke_undispatched(locked_jobs)

    def revoke_undispatched(self, locked_jobs: Iterable[LockedJob]) -> None:
        """Undo the claims in hand that their nodes have not released, and now cannot."""
        in_hand = (run for locked_job in locked_jobs for run in locked_job.runs.values())
        # A locked lease holds up its process's dispatches. Marks only rise, so the first reading
        # spares every lease that has nothing to take back.
        for run in undispatched(self._session, undispatched(self._session, in_hand), lock=True):
            assert run.claim and run.claim.lease is not None
            self._recalls.append(Recall(run.claim.lease, token_of(run), "taken_back"))
            self._locked_jobs[run.job_stream].record(attempting.revoke(run, self.now))

    def change(self, changes: Sequence[tuple[LockedJob, JobEvent]]) -> None:
        """After the commit, pass `partly_locked` to `revocation.revoke_job_claims`."""
        self._take_for_a_change([locked_job for locked_job, _ in changes])
        for locked_job, event in changes:
            if changing.affects_waiting_runs(locked_job.job, event.job):
                self._sweep_all.add(locked_job.job.stream)
            changing.change(locked_job, event, self.now)

    def note_swept(self, job: Job, place: SweepPlace | None, checked_version: int) -> None:
        """The page in hand ends at `place`, or with None is the job's last."""
        is_done = place is None and job.version == checked_version
        self._swept[job.stream] = Sweep(checked_version, place, is_done)

    def _take_for_a_change(self, locked_jobs: Collection[LockedJob]) -> None:
        """Put in hand each job's oldest runs and those not yet due, with none claimed ahead."""
        runs = self._session.runs
        streams = {locked_job.job.stream for locked_job in locked_jobs} - self._whole
        limit = min(_RUNS_OF_A_JOB, max(_RUNS_IN_ALL // max(len(streams), 1), 2))
        oldest, longer = runs.lock_oldest_of(streams, limit)
        self.load(oldest)
        self._whole |= streams - longer
        for stream in streams - longer:
            self._locked_jobs[stream].has_more_runs = self._locked_jobs[stream].is_line_unknown = (
                False
            )
        partial = [self._locked_jobs[stream] for stream in longer]
        self.load(runs.lock([id for a in partial for id in changing.latest_run_ids(a, self.now)]))
        self.lock_runs(undispatched(self._session, runs.claimed_of([a.job for a in partial])))
        self.revoke_undispatched(locked_jobs)
        self.partly_locked += [locked_job.job for locked_job in partial]
        self._reconcile_again |= longer

    def for_each(
        self, rule: Callable[[LockedJob], None], among: Iterable[LockedJob] | None = None
    ) -> None:
        """In a duty's pass, a job whose rule breaks is set aside and the others go on."""
        for locked_job in list(self if among is None else among):
            try:
                rule(locked_job)
            except Exception:
                if not self._for_a_duty:
                    raise
                extra = {"tenant": locked_job.job.tenant, "job": locked_job.job.id}
                log.exception("set a job aside for a minute", extra=extra)
                self._faulty.add(locked_job.job.stream)
                del self._locked_jobs[locked_job.job.stream]

    def save(self) -> None:
        self._reconcile(list(self))
        if failing := [locked_job for locked_job in self if locked_job.pause_for]:
            self._take_for_a_change(failing)
            for locked_job in failing:
                changing.pause_for_failures(locked_job, self.now)
                self._sweep_all.add(locked_job.job.stream)
            self._reconcile(failing)
        self._reconcile_again.update(
            a.job.stream for a in self if a.has_more_runs and overlap.must_look_further(a)
        )
        self._store()

    def _reconcile(self, locked_jobs: list[LockedJob]) -> None:
        runs = self._session.runs
        stored = runs.latest([run.id for locked_job in locked_jobs for run in locked_job.to_stage])
        needed = {a.job.stream: most for a in locked_jobs if (most := reconciling.line_needed(a))}
        lines, longer = runs.lock_lines_of(
            {s: n for s, n in needed.items() if s not in self._whole}
        )
        self.load(lines)
        fronts: dict[str, list[Run]] = {}
        for stream in longer:
            self._locked_jobs[stream].has_more_runs = True
        for run in lines if longer else ():
            if run.job_stream in longer:
                fronts.setdefault(run.job_stream, []).append(run)
        for stream, front in fronts.items():
            locked_job = self._locked_jobs[stream]
            locked_job.is_line_unknown = overlap.is_cut_short(
                locked_job, front, needed[stream], self.now
            )

        def reconcile(locked_job: LockedJob) -> None:
            if locked_job.to_stage:
                reconciling.stage_new_runs(locked_job, stored)
            reconciling.reconcile(locked_job, self.present)

        self.for_each(reconcile, locked_jobs)

    def _wake_backlogs(self) -> None:
        """Have the planner and the expander go on with the jobs whose backlogs have shrunk."""
        drained = [
            locked_job
            for locked_job in self
            if locked_job.events and backlog.has_drained(locked_job)
        ]
        for locked_job in drained:
            if locked_job.plan_again_at is None and backlog.is_behind(locked_job, self.now):
                locked_job.plan_again_at = self.now
        self._session.runs.wake_stretches([locked_job.job.stream for locked_job in drained])
        self._session.jobs.plan_again([(a.job, a.plan_again_at) for a in self if a.plan_again_at])

    def _with_key(self, event: Event) -> Event:
        if hasattr(event, "key") and (key := self._keys.pop(event.originator_id, None)):
            return replace(event, key=key)
        return event

    def _store(self) -> None:
        session = self._session
        events: list[Event] = [event for locked_job in self for event in locked_job.events]
        if self._keys:
            # A key goes with the last event of its stream that can bear one.
            events = [self._with_key(event) for event in reversed(events)][::-1]
        session.append_all(events)
        session.jobs.set_cursors(
            [
                (locked_job.job, locked_job.cursor)
                for stream, locked_job in self._locked_jobs.items()
                # A new schedule may begin with the same occurrence, at another due time.
                if locked_job.cursor != self._stored.get(stream)
                or locked_job.job.planned_at == self.now
            ]
        )
        self._wake_backlogs()
        session.sweeps.store(
            {s: sweep for s, sweep in self._swept.items() if s in self._locked_jobs}
        )
        sweep_all = self._sweep_all - self._whole
        session.sweeps.request(sweep_all, restart=True)
        session.sweeps.request(self._reconcile_again - sweep_all, restart=False)
        if faulty := self._faulty:
            stuck = [run.id for run in self._asked_for if run.job_stream in faulty]
            session.jobs.postpone(faulty, stuck, self.now + MINUTE)
        for event in events:
            if type(event) is CancelRequested and (claim := event.run.claim) and claim.lease:
                self._recalls.append(Recall(claim.lease, token_of(event.run), "cancel"))
        session.leases.recall(self._recalls)
