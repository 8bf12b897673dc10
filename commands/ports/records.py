"""The ports for what the store remembers of the past: idempotency keys, and ended runs and jobs."""

from collections.abc import Collection, Sequence
from typing import Protocol

from domain.request_key import RequestKey
from domain.run.run import Run
from domain.times import Instant


class Keys(Protocol):
    """The idempotency keys of earlier requests."""

    def owners(self, keys: Collection[str]) -> dict[str, str]:
        """Returns, for each known key id, the stream id of the job or run that the key created."""

    def uses(self, keys: Collection[RequestKey]) -> dict[bytes, tuple[bytes, int]]:
        """Returns, by the id of each known key, its request's fingerprint and count of changes."""

    def delete_uses(self, before: Instant, limit: int) -> int:
        """Deletes up to `limit` records of keys used before that time, and returns how many."""


class Archive(Protocol):
    """Lets the pruner find and delete the runs and jobs that have ended."""

    def runs_between(self, after: str, before: str, limit: int) -> list[Run]:
        """Returns the runs, open or ended, whose ids lie between two ids, in the order of ids."""

    def jobs_ended_before(self, time: Instant, limit: int) -> list[str]:
        """Returns the stream ids of jobs that were completed or deleted before that time."""

    def unrelayed_since(self) -> Instant | None:
        """Returns when the oldest event that the read side lacks was stored, if there is one."""

    def delete_runs(self, runs: Sequence[Run]) -> None:
        """Deletes the runs' events and rows. A run that has changed since it was read is kept."""

    def delete_jobs(self, streams: Collection[str]) -> None:
        """Deletes the jobs' events and rows."""
