"""The ports for what the store remembers: events, idempotency keys, and ended runs and jobs."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from domain.events import Aggregate, Event
from domain.job.definition import Payload
from domain.job.job import Job
from domain.request_key import RequestKey
from domain.run.run import Run
from domain.times import Duration, Instant


class Repository(Protocol):
    """Loads aggregates from their events, so it also finds ended runs and earlier versions.

    An aggregate is named by its stream id. A run's stream id is the run's id.
    """

    def load(self, stream: str, version: int | None = None) -> Aggregate | None:
        """Returns the aggregate as of its last event up to `version`, or None if there is none."""

    def job_version(self, stream: str, version: int) -> tuple[Job, Payload] | None:
        """Returns a job at exactly that version with its payload, or None if it is not stored.

        Raises Unavailable if the version's events cannot be decoded.
        """

    def history(self, stream: str) -> list[Event]:
        """Returns the aggregate's events, oldest first."""

    def histories(self, streams: Collection[str]) -> dict[str, list[Event]]:
        """Returns the `history` of each of the streams, with one statement."""

    def version(self, stream: str) -> int:
        """Returns the latest version, even of a deleted aggregate, or 0 if it has no events."""

    def runs(self, ids: Collection[str]) -> dict[str, Run]:
        """Returns the latest version of each of the runs that exists, by id."""

    def own_payloads(self, ids: Collection[str]) -> dict[str, Payload]:
        """Returns the readable payloads that triggers gave those runs, by run id."""

    def runs_between(self, after: str, before: str, limit: int) -> list[Run]:
        """Returns the runs whose ids lie between two ids, in order. It skips unreadable ones."""

    def salvage_job(self, stream: str) -> tuple[Job | None, int]:
        """Returns the job as of its latest readable event, and the stream's latest version."""


class Keys(Protocol):
    """The idempotency keys of earlier requests."""

    def owners(self, keys: Collection[str]) -> dict[str, str]:
        """Returns, for each known key id, the stream id of the job or run that the key created."""

    def uses(self, keys: Collection[RequestKey]) -> dict[bytes, tuple[bytes, int]]:
        """Returns, by the id of each known key, its request's fingerprint and count of changes."""

    def delete_uses(self, before: Instant, limit: int) -> int:
        """Deletes up to `limit` records of keys used before that time, and returns how many."""


class Versions(Protocol):
    """Lets the pruner delete the earlier versions of the jobs that it keeps."""

    def retention(self) -> Duration:
        """Returns how long history is kept, as the last migration stored it in this cell."""

    def delete_expired(
        self, superseded_before: Instant, deleted_before: Instant, limit: int
    ) -> int:
        """Deletes the versions that were superseded before the first time.

        It also deletes all versions of jobs that were deleted before the second time and whose ids
        are in use again. Returns how many changes it dealt with, up to `limit` of either kind.
        """


class Archive(Protocol):
    """Lets the pruner find and delete the runs and jobs that have ended."""

    def jobs_ended_before(self, time: Instant, limit: int) -> list[str]:
        """Returns the stream ids of jobs that were completed or deleted before that time."""

    def unrelayed_since(self) -> Instant | None:
        """Returns when the oldest event that the read side lacks was stored, if there is one."""

    def delete_runs(self, runs: Sequence[Run]) -> None:
        """Deletes the runs' events and rows. A run that has changed since it was read is kept."""

    def delete_own_payloads(self, runs: Sequence[Run]) -> None:
        """Deletes the payloads that triggers gave the runs, unless a run has changed since."""

    def without_own_payloads(self, runs: Iterable[Run]) -> set[str]:
        """Returns the ids of those runs whose own payloads have been deleted."""

    def delete_jobs(self, streams: Collection[str]) -> None:
        """Deletes the jobs' events and rows."""
