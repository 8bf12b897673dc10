"""The ports for jobs, their cursors and their sweeps. A job is named by its stream id."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from commands.ports.lanes import Lane, Share
from domain.job.definition import Payload
from domain.job.job import Job
from domain.job_runs.locked_job import Cursor
from domain.run.run import Run
from domain.times import Instant


class Jobs(Protocol):
    """The present state and the cursor of each job. A job is read with its calendar attached."""

    def lock(self, streams: Collection[str], *, wait: bool = True) -> dict[str, Cursor]:
        """Locks the jobs and returns their cursors. Without `wait` it skips locked jobs."""

    def lock_to_plan(self, shares: Sequence[Share], limit: int) -> list[tuple[Lane, str, Cursor]]:
        """Locks up to `limit` jobs that are due to be planned, and skips those already locked.

        Returns each job's lane, stream id and cursor, in the order of the shares.
        """

    def read(self, streams: Collection[str]) -> dict[str, Job]:
        """Returns the jobs by stream id. A job whose row cannot be decoded is left out."""

    def read_with_payloads(
        self, streams: Collection[str], budget: int
    ) -> dict[str, tuple[Job, Payload | None]]:
        """Returns the jobs with their payloads. Large payloads beyond `budget` bytes are None."""

    def page(
        self, tenant: str | None, after: str, limit: int, *, salvage: bool = False
    ) -> list[Job]:
        """Returns the jobs that follow the stream id `after`, of one tenant or with None of all.

        A job whose row cannot be decoded is left out, or with `salvage` loaded from its events.
        """

    def existing(self, streams: Collection[str]) -> list[str]:
        """Returns the stream ids that have a row, whether or not the row can be decoded."""

    def cursors(self, streams: Collection[str]) -> dict[str, Cursor]:
        """Returns the jobs' cursors without locking them."""

    def behind(self, tenant: str | None) -> list[str]:
        """Returns the stream ids of the jobs that may have a due occurrence with no run yet."""

    def plan_again(self, times: Sequence[tuple[Job, Instant]]) -> None:
        """Sets when the planner next visits each job. Setting the job's cursor overrides it."""

    def set_cursors(self, cursors: Sequence[tuple[Job, Cursor]]) -> None: ...

    def postpone(self, streams: Collection[str], runs: Collection[str], until: Instant) -> None:
        """Hides the jobs, and the runs with those ids, from claims and duties until that time."""


class SweepPosition(NamedTuple):
    """The last run that a sweep has read, as its sort key among its job's open runs."""

    standing: int
    scheduled_at: Instant
    run: str


class Sweep(NamedTuple):
    """The progress of applying a job's change to the open runs that the change did not lock."""

    # The job's version when its undispatched claims were last revoked.
    job_version: int | None
    # None once every run has been read.
    position: SweepPosition | None = None
    is_done: bool = False


class Sweeps(Protocol):
    """The jobs whose open runs must be reconciled page by page. Writing needs the job's lock."""

    def request(self, streams: Collection[str], *, restart: bool) -> None:
        """Asks the sweeper to reconcile the jobs, and with `restart` each of their open runs."""

    def next_tenant(self, after: str) -> str | None:
        """Returns the first tenant whose name sorts after `after` and that has a sweep to do."""

    def due(self, tenant: str, limit: int) -> dict[str, Sweep]:
        """Returns the tenant's sweeps that have waited longest, by their jobs' stream ids."""

    def lock_pages(
        self, streams: Collection[str], limit: int
    ) -> tuple[list[Run], dict[str, SweepPosition]]:
        """Locks the next page of each job's open runs, up to `limit` runs in all.

        Returns the runs and, for each job whose page is full, the position where the page ends.
        """

    def store(self, sweeps: Mapping[str, Sweep]) -> None: ...
