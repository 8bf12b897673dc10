"""A job as one transaction sees it, with the events that the transaction adds."""

from msgspec import Struct
from msgspec.structs import replace

from domain.job.definition import Definition
from domain.job.events import JobEvent
from domain.job.job import Job
from domain.run.events import RunEvent, RunRevised
from domain.run.run import Run, Status
from domain.times import Instant


class Cursor(Struct, frozen=True, gc=False):
    """How far a job has been planned, its count of failed runs in a row, and whether it is late.

    These change with its runs, so they are kept in a working table and not in the job's events.
    """

    # The first occurrence that has no run yet.
    next_at: Instant | None = None
    # The number of failed runs in a row since the job was last resumed.
    streak: int = 0
    # The streak at the last resume. It is kept until the next run is counted, to notice a recovery.
    former_streak: int = 0
    # Whether the job is in a spell of lateness (see `lateness.py`).
    is_late: bool = False
    # The due time of the spell's latest late run or, after the spell, of the run that ended it.
    spell_due_at: Instant | None = None

    @property
    def last_streak(self) -> int:
        """The failures in a row up to the latest counted run, even if the job was resumed since."""
        return self.streak or self.former_streak

    def resumed(self) -> "Cursor":
        """Returns the cursor after a resume, which restarts the count towards `pause_after`."""
        return replace(self, streak=0, former_streak=self.last_streak)


_UNPLANNED = Cursor()


class LockedJob:
    """A job that a transaction has locked, with its cursor and those of its runs that are loaded.

    The rules change it in memory and collect their events in `events`, which
    `commands.locked_jobs.LockedJobs` then stores.
    """

    __slots__ = (
        "_unsaved",
        "cursor",
        "ended",
        "events",
        "has_more_runs",
        "has_unloaded_contenders",
        "job",
        "last_status",
        "pause_for",
        "plan_again_at",
        "runs",
        "stored",
        "to_stage",
    )

    def __init__(self, job: Job, cursor: Cursor = _UNPLANNED) -> None:
        self.job = job
        # The job before this transaction, which is what a request's sender can have read.
        self.stored = job
        self.cursor = cursor
        # The loaded runs by id, as this transaction has changed them so far.
        self.runs: dict[str, Run] = {}
        # Whether the job has open runs that were not loaded, because there were too many.
        self.has_more_runs = False
        # Whether a run that was not loaded may be running, or come first for the job's slot.
        self.has_unloaded_contenders = False
        # New runs, each of which will be staged unless a run with its id already exists.
        self.to_stage: list[Run] = []
        self.events: list[JobEvent | RunEvent] = []
        # The runs that ended in this transaction and that `health` has yet to count.
        self.ended: list[Run] = []
        # The status of the run that ended last, which becomes the outcome of a completed job.
        self.last_status: Status | None = None
        # The failed run with which the job reached its `pause_after`.
        self.pause_for: Run | None = None
        # When the planner should next visit a job with a backlog. With None, the cursor decides.
        self.plan_again_at: Instant | None = None
        # The position in `events` of each run's latest event.
        self._unsaved: dict[str, int] = {}

    def owns(self, run: Run) -> bool:
        """Whether the run is this job's. A deleted job's run is not, even if the id is reused."""
        return self.job.created_at == run.job_created_at and self.job.status != "deleted"

    def definition_for(self, run: Run) -> Definition | None:
        """Returns the definition that applies to the run, or None if its job was deleted."""
        return self.job.definition if self.owns(run) else None

    def record(self, event: RunEvent | None) -> None:
        """Adds a run's event, if there is one, and makes the run in it the loaded one."""
        if event is None:
            return
        run = event.run
        self.runs[run.id] = run
        self._unsaved[run.id] = len(self.events)
        self.events.append(event)
        if run.ended_at is not None and run.status != "withdrawn":
            self.ended.append(run)

    def record_job(self, event: JobEvent) -> None:
        """Adds a job's event, and makes the job in it the current one."""
        self.job = event.job
        self.events.append(event)

    def revise(self, run: Run) -> None:
        """Records a changed run in its latest unsaved event, or in a new one if it has none."""
        position = self._unsaved.get(run.id)
        if position is None:
            self.record(RunRevised(replace(run, version=run.version + 1)))
        else:
            self.runs[run.id] = run
            self.events[position] = replace(self.events[position], run=run)
