"""The port for open runs and dead letters. Runs that ended otherwise exist only as events."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from commands.ports.lanes import Share
from domain.job.job import Job
from domain.run.run import Run
from domain.times import Instant


class Runs(Protocol):
    """Reads and locks runs. A parameter named `streams` holds the stream ids of jobs."""

    def postpone_unreadable(self, ids: Collection[str]) -> None:
        """Puts off locked runs whose payloads cannot be read, so that claims reach the others."""

    def pick(self, shares: Sequence[Share], limit: int, *, lock: bool) -> list[Run]:
        """Returns up to `limit` runs in the order of the shares, and in each by rank and time.

        With `lock` it locks them, and skips those that another transaction has locked.
        """

    def read(self, ids: Collection[str]) -> list[Run]:
        """Returns the open runs with those ids, without locking them."""

    def lock(self, ids: Collection[str], *, review_by: Instant | None = None) -> list[Run]:
        """Locks the open runs with those ids, or only those due for review by `review_by`."""

    def lock_oldest_of(self, streams: Collection[str], limit: int) -> tuple[list[Run], set[str]]:
        """Locks up to `limit` open runs of each job. Also returns the jobs that may have more."""

    def lock_oldest_per_standing(self, limits: Mapping[str, int]) -> tuple[list[Run], set[str]]:
        """Locks each job's oldest open runs of every standing, up to the job's limit for each.

        `limits` is keyed by stream id. Also returns the jobs that may have more runs.
        """

    def claimed_of(self, jobs: Collection[Job]) -> list[Run]:
        """Returns the jobs' claimed runs, without locking them or reading the waiting ones."""

    def with_open_runs(self, streams: Collection[str]) -> set[str]:
        """Returns the stream ids of those jobs that have at least one open run."""

    def stretch_ids(self, tenant: str | None) -> dict[str, list[str]]:
        """Returns the run ids of a tenant's stretches, or of all, by their jobs' stream ids."""

    def defer_stretches(self, times: Mapping[str, Instant]) -> None:
        """Hides each locked stretch from the expander until that time, or until it changes."""

    def wake_stretches(self, streams: Collection[str]) -> None:
        """Makes the deferred stretches of those locked jobs ready for the expander at once."""

    def count_by_second(self, start: Instant, end: Instant, limit: int) -> dict[Instant, int]:
        """Counts the open runs scheduled for each second of a span, up to `limit` runs in all."""

    def to_review(self, limit: int, *, running_too: bool) -> list[Run]:
        """Returns open runs whose `review_at` has passed, and claimed ones only if asked to."""

    def claimed_under(self, lease: int) -> list[Run]:
        """Returns the runs that are claimed under a process's lease."""

    def starting_after(self, tenant: str, after: Instant) -> list[Run]:
        """Returns the tenant's claimed runs whose attempts are to start after that time."""

    def renew(self, expiries: Mapping[str, Instant]) -> None:
        """Stores when each run's claim expires after a heartbeat. No event records this."""

    def open_page(self, tenant: str | None, after: str, limit: int) -> list[Run]:
        """Returns the open runs whose ids follow `after`, of one tenant or with None of all."""

    def dead_letter_page(self, tenant: str | None, after: str, limit: int) -> list[Run]:
        """Returns the failed runs whose ids follow `after`, of one tenant or with None of all."""
