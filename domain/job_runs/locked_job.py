"""A job with its cursor and the runs in hand, and the events that a transaction adds to them."""

from msgspec import Struct
from msgspec.structs import replace

from domain.job.definition import Definition
from domain.job.events import JobEvent
from domain.job.job import Job
from domain.run.events import RunEvent, RunRevised
from domain.run.run import Run, Status
from domain.times import Instant


class Cursor(Struct, frozen=True, gc=False):
    """What moves with each run, and so is kept out of the job's events."""

    # The first occurrence that has no run yet.
    next_at: Instant | None = None
    # Failed runs in a row, since the job was last resumed.
    streak: int = 0
    # The streak that a resume ended, until another run is counted.
    former_streak: int = 0

    @property
    def last_streak(self) -> int:
        """The streak as the latest counted run left it. Above 0, the job is failing."""
        return self.streak or self.former_streak

    def resumed(self) -> "Cursor":
        return Cursor(self.next_at, 0, self.last_streak)


_UNPLANNED = Cursor()


class LockedJob:
    __slots__ = (
        "_unsaved",
        "cursor",
        "ended",
        "events",
        "has_more_runs",
        "is_line_unknown",
        "job",
        "last_status",
        "pause_for",
        "plan_again_at",
        "runs",
        "to_stage",
    )

    def __init__(self, job: Job, cursor: Cursor = _UNPLANNED) -> None:
        self.job = job
        self.cursor = cursor
        self.runs: dict[str, Run] = {}
        # Whether open runs were left out because there were too many.
        self.has_more_runs = False
        # Whether one of those may be running or have a better right to the turn.
        self.is_line_unknown = False
        # New runs, to be staged unless a run of the same id stands.
        self.to_stage: list[Run] = []
        self.events: list[JobEvent | RunEvent] = []
        # The runs that ended here, until the job's health has taken them in.
        self.ended: list[Run] = []
        self.last_status: Status | None = None
        # The failed run that calls for a pause.
        self.pause_for: Run | None = None
        # When the planner is to come back, if a backlog and not the cursor decides that.
        self.plan_again_at: Instant | None = None
        self._unsaved: dict[str, int] = {}

    def owns(self, run: Run) -> bool:
        """False once the run's job is deleted, even if its id has been used again."""
        return self.job.created_at == run.job_created_at and self.job.status != "deleted"

    def definition_for(self, run: Run) -> Definition | None:
        return self.job.definition if self.owns(run) else None

    def record(self, event: RunEvent | None) -> None:
        if event is None:
            return
        run = event.run
        self.runs[run.id] = run
        self._unsaved[run.id] = len(self.events)
        self.events.append(event)
        if run.ended_at is not None and run.status != "withdrawn":
            self.ended.append(run)

    def record_job(self, event: JobEvent) -> None:
        self.job = event.job
        self.events.append(event)

    def revise(self, run: Run) -> None:
        """Keep a changed run. An event that is not yet stored takes the change in."""
        position = self._unsaved.get(run.id)
        if position is None:
            self.record(RunRevised(replace(run, version=run.version + 1)))
        else:
            self.runs[run.id] = run
            self.events[position] = replace(self.events[position], run=run)
