"""The unit of work of every transaction that changes jobs or their runs."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Self

from commands.pending_writes import PendingWrites
from commands.ports import Recall, Session, Sweep, SweepPosition
from domain.errors import Unavailable
from domain.job import calendar_changes
from domain.job.definition import Payload
from domain.job.events import JobEvent
from domain.job.job import Job
from domain.job_runs import changing, overlap, reconciling, replanning
from domain.job_runs.locked_job import Cursor, LockedJob
from domain.request_key import RequestKey
from domain.run import attempting
from domain.run.run import Run
from domain.run.token import token_of
from domain.times import MINUTE, Instant

log = logging.getLogger(__name__)

# A change of jobs loads at most this many of their oldest open runs. The sweeper does the rest.
_MAX_RUNS_PER_JOB = 200
_MAX_RUNS_IN_ALL = 500


def unreadable_job() -> Unavailable:
    """Returns the error for a request about a job whose stored state cannot be decoded."""
    return Unavailable(
        "the stored job cannot be read, and can only be deleted; the node's log has the cause"
    )


def undispatched(session: Session, runs: Iterable[Run], *, lock: bool = False) -> list[Run]:
    """Returns those of the runs whose claims are beyond their lease's dispatch watermark.

    With `lock`, none of them can be dispatched until the transaction ends.
    """
    claims = [(run, run.claim.lease) for run in runs if run.claim and run.claim.lease is not None]
    watermarks = session.leases.watermarks({lease for _, lease in claims}, lock=lock)
    return [
        run
        for run, lease in claims
        if lease in watermarks and attempting.is_undispatched(run, watermarks[lease])
    ]


class LockedJobs:
    """The jobs that one transaction has locked.

    A command locks its jobs, loads the runs that it needs, records its events in each `LockedJob`,
    and calls `save`. That reconciles every job and stores the results.
    """

    def __init__(
        self, session: Session, cursors: dict[str, Cursor], *, for_a_duty: bool = False
    ) -> None:
        """Loads the jobs that the transaction has just locked. `cursors` has theirs by stream id.

        A job whose pause is over is resumed at once, and one whose calendar has changed is
        replanned, so that no rule acts on a former plan.
        With `for_a_duty`, an error in one job's rules postpones that job and spares the others.
        """
        self._session = session
        self._stored_cursors = cursors
        self._for_a_duty = for_a_duty
        # These are read after locking, so they include the previous transaction's work.
        jobs = session.jobs.read(cursors)
        self.present = session.present()
        self.now = self.present.now
        self._locked_jobs = {
            stream: LockedJob(job, cursors[stream]) for stream, job in jobs.items()
        }
        # The locked jobs that cannot be read, or whose rules raised an error in a duty.
        self._faulty = cursors.keys() - jobs.keys()
        # The jobs of which every open run is loaded.
        self._fully_loaded: set[str] = set()
        # The changed jobs of which not every open run was locked.
        self.partly_locked: list[Job] = []
        # The runs passed to `lock_runs`. Those of faulty jobs are postponed with their jobs.
        self._asked_for: list[Run] = []
        self._pending = PendingWrites(session)
        if over := [each for each in self if each.job.pause_terms.is_over(self.now)]:
            self._end_pauses(over)
        if behind := {
            locked_job: states
            for locked_job in self
            if locked_job.job.calendar and (states := calendar_changes.later_states(locked_job.job))
        }:
            self._replan(behind)

    @classmethod
    def lock(cls, session: Session, streams: Collection[str]) -> Self:
        """Locks and loads those jobs, and waits for any that another transaction has locked."""
        return cls(session, session.jobs.lock(streams))

    @classmethod
    def lock_available(cls, session: Session, streams: Collection[str]) -> Self:
        """Locks and loads the jobs that nobody else has locked. A duty retries the others later."""
        return cls(session, session.jobs.lock(streams, wait=False), for_a_duty=True)

    def has_locked(self, stream: str) -> bool:
        return stream in self._stored_cursors

    def __iter__(self) -> Iterator[LockedJob]:
        return iter(self._locked_jobs.values())

    def get(self, stream: str) -> LockedJob | None:
        return self._locked_jobs.get(stream)

    def get_for_request(self, stream: str) -> LockedJob | None:
        """Like `get`, but raises Unavailable for an unreadable job, which must not look deleted."""
        if stream in self._faulty:
            raise unreadable_job()
        return self.get(stream)

    def is_unreadable(self, stream: str) -> bool:
        return stream in self._faulty

    def salvage(self, job: Job) -> None:
        """Uses `job` in place of a locked job whose stored state cannot be read."""
        self._faulty.remove(job.stream)
        self._locked_jobs[job.stream] = LockedJob(job, self._stored_cursors[job.stream])

    def attach_key(self, key: RequestKey | None, streams: Iterable[str]) -> None:
        """Has `save` store the request's idempotency key in the events of those jobs or runs."""
        if key:
            self._pending.keys |= dict.fromkeys(streams, key.used(self.now))

    def attach_payload(self, run: Run, payload: Payload) -> None:
        """Has `save` store a new run's own payload in its first event."""
        self._pending.payloads[run.id] = payload

    def add(self, job: Job) -> LockedJob:
        """Adds a job that is not stored yet. Appending its first event serves as its lock."""
        stream = job.stream
        self._locked_jobs[stream] = locked_job = LockedJob(job)
        self._fully_loaded.add(stream)
        return locked_job

    def lock_runs(
        self, runs: Iterable[Run], *, review_by: Instant | None = None
    ) -> dict[str, LockedJob]:
        """Locks and loads the current state of those runs that are open and whose jobs are locked.

        With `review_by`, it takes only runs whose `review_at` is no later than that. Returns the
        locked job of each loaded run, by the run's id.
        """
        runs = [run for run in runs if self.has_locked(run.job_stream)]
        self._asked_for += runs
        return self.load(self._session.runs.lock([run.id for run in runs], review_by=review_by))

    def load(self, runs: Iterable[Run]) -> dict[str, LockedJob]:
        """Adds locked runs to their jobs. Returns the locked job of each, by the run's id."""
        by_run = {}
        for run in runs:
            if locked_job := self._locked_jobs.get(run.job_stream):
                locked_job.runs.setdefault(run.id, run)
                by_run[run.id] = locked_job
        return by_run

    def load_and_revoke_claims(self, locked_jobs: Collection[LockedJob]) -> None:
        """Revokes every undispatched claim of those jobs, even of runs that are not loaded."""
        claimed = self._session.runs.claimed_of([locked_job.job for locked_job in locked_jobs])
        self.lock_runs(undispatched(self._session, claimed))
        self.revoke_undispatched(locked_jobs)

    def revoke_undispatched(self, locked_jobs: Iterable[LockedJob]) -> None:
        """Revokes the undispatched claims of those jobs' loaded runs, and recalls them."""
        self._revoke(run for locked_job in locked_jobs for run in locked_job.runs.values())

    def _revoke(self, loaded: Iterable[Run]) -> None:
        # Locking a lease holds up its process's dispatches. Watermarks only rise, so a first read
        # without locks rules out the leases that have nothing to revoke.
        for run in undispatched(self._session, undispatched(self._session, loaded), lock=True):
            assert run.claim and run.claim.lease is not None
            self._pending.recalls.append(Recall(run.claim.lease, token_of(run), "taken_back"))
            self._locked_jobs[run.job_stream].record(attempting.revoke(run, self.now))

    def change(self, changes: Sequence[tuple[LockedJob, JobEvent]]) -> None:
        """Applies each event to its job, and revokes the job's undispatched claims.

        After the commit, the caller must pass `partly_locked` to `revocation.revoke_job_claims`.
        """
        events = dict(changes)
        self._load_for_change(events)

        def apply(locked_job: LockedJob) -> None:
            event = events[locked_job]
            if changing.affects_waiting_runs(locked_job.job, event.job):
                self._pending.sweep_all.add(locked_job.job.stream)
            changing.change(locked_job, event, self.now)

        self.for_each(apply, events)

    def note_swept(self, job: Job, place: SweepPosition | None, checked_version: int) -> None:
        """Has `save` store that the job's sweep has reached `place`, or with None its last run.

        `checked_version` is the job's version when its undispatched claims were last revoked.
        """
        is_done = place is None and job.version == checked_version
        self._pending.swept[job.stream] = Sweep(checked_version, place, is_done)

    def _end_pauses(self, over: list[LockedJob]) -> None:
        """Resumes those jobs. The sweeper finishes any that have many runs."""
        if not self._for_a_duty:
            # A stored schedule that no longer works must not keep its job from being deleted.
            over = [each for each in over if replanning.can_be_planned(each.job, self.now)]
        self._load_for_change(over)
        self._pending.sweep_all.update(each.job.stream for each in over)
        self.for_each(lambda each: replanning.end_pause(each, self.now), over)
        self._stage_now()

    def _replan(self, behind: dict[LockedJob, list[Job]]) -> None:
        """Takes each job through those later states, which are due to changes of its calendar."""
        runs = self._session.runs
        busy = runs.with_open_runs([locked_job.job.stream for locked_job in behind])
        ids = [
            id
            for locked_job, states in behind.items()
            if locked_job.job.stream in busy
            for id in changing.latest_run_ids(locked_job, states[0].planned_at)
        ]
        self.load(runs.lock(ids))
        self._revoke(
            run
            for locked_job in behind
            for run in locked_job.runs.values()
            if run.claim and calendar_changes.is_dropped(run, locked_job.job)
        )
        self.for_each(lambda each: replanning.replan(each, behind[each], self.now), behind)
        self._stage_now()

    def _stage_now(self) -> None:
        """Stages the new runs, so that a change later in this transaction finds them."""
        stored = self._session.repository.runs([run.id for each in self for run in each.to_stage])
        self.for_each(lambda each: reconciling.stage_new_runs(each, stored))

    def _load_for_change(self, locked_jobs: Collection[LockedJob]) -> None:
        """Loads each job's oldest runs and those not yet due, and revokes undispatched claims."""
        runs = self._session.runs
        streams = {locked_job.job.stream for locked_job in locked_jobs} - self._fully_loaded
        limit = min(_MAX_RUNS_PER_JOB, max(_MAX_RUNS_IN_ALL // max(len(streams), 1), 2))
        oldest, longer = runs.lock_oldest_of(streams, limit)
        self.load(oldest)
        self._fully_loaded |= streams - longer
        for stream in streams - longer:
            locked_job = self._locked_jobs[stream]
            locked_job.has_more_runs = locked_job.has_unloaded_contenders = False
        partial = [self._locked_jobs[stream] for stream in longer]
        self.load(
            runs.lock([id for each in partial for id in changing.latest_run_ids(each, self.now)])
        )
        self.lock_runs(undispatched(self._session, runs.claimed_of([each.job for each in partial])))
        self.revoke_undispatched(locked_jobs)
        self.partly_locked += [locked_job.job for locked_job in partial]
        self._pending.reconcile_again |= longer

    def for_each(
        self, rule: Callable[[LockedJob], None], among: Iterable[LockedJob] | None = None
    ) -> None:
        """Applies `rule` to each job. In a duty, a job for which it raises is postponed."""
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
        """Reconciles every job, pauses any that reached `pause_after`, and stores the results."""
        self._reconcile(list(self))
        if failing := [locked_job for locked_job in self if locked_job.pause_for]:
            self._load_for_change(failing)
            for locked_job in failing:
                changing.pause_for_failures(locked_job, self.now)
                self._pending.sweep_all.add(locked_job.job.stream)
            self._reconcile(failing)
        self._pending.reconcile_again.update(
            each.job.stream
            for each in self
            if each.has_more_runs and overlap.needs_more_runs_loaded(each)
        )
        self._pending.sweep_all -= self._fully_loaded
        self._pending.store(self._locked_jobs, self._stored_cursors, self.now)
        if faulty := self._faulty:
            stuck = [run.id for run in self._asked_for if run.job_stream in faulty]
            self._session.jobs.postpone(faulty, stuck, self.now + MINUTE)

    def _reconcile(self, locked_jobs: list[LockedJob]) -> None:
        """Loads the further runs that reconciling these jobs needs, and reconciles them."""
        runs = self._session.runs
        stored = self._session.repository.runs(
            [run.id for locked_job in locked_jobs for run in locked_job.to_stage]
        )
        needed = {
            each.job.stream: count
            for each in locked_jobs
            if (count := reconciling.open_runs_needed(each))
        }
        oldest, longer = runs.lock_oldest_per_standing(
            {s: n for s, n in needed.items() if s not in self._fully_loaded}
        )
        self.load(oldest)
        by_job: dict[str, list[Run]] = {}
        for stream in longer:
            self._locked_jobs[stream].has_more_runs = True
        for run in oldest if longer else ():
            if run.job_stream in longer:
                by_job.setdefault(run.job_stream, []).append(run)
        for stream, loaded in by_job.items():
            locked_job = self._locked_jobs[stream]
            locked_job.has_unloaded_contenders = overlap.may_have_unloaded_contenders(
                locked_job, loaded, needed[stream], self.now
            )

        def reconcile(locked_job: LockedJob) -> None:
            if locked_job.to_stage:
                reconciling.stage_new_runs(locked_job, stored)
            reconciling.reconcile(locked_job, self.present)

        self.for_each(reconcile, locked_jobs)
