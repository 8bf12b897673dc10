"""Writes batches to the tables. It keeps no state, so any number may run, and repeat each other."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from msgspec import Struct

from projections.batch import Batch, SetAside, encode, without_superseded
from projections.hourly import changed_hours
from projections.masking import masked

Row = TypeVar("Row", bound=Struct)


class Rejected(Exception):
    """The store is there, but cannot take one of the rows. Sending them again would not help."""


class Tables(Protocol):
    def insert(self, table: str, rows: Sequence[Struct]) -> None:
        """Return once the rows can be read. Raises Rejected or Unavailable."""


def project(tables: Tables, batch: Batch) -> list[SetAside]:
    """Write the batch, and give what the tables rejected of it, which is now set aside."""
    batch = masked(batch)
    runs = without_superseded(batch.runs)
    rejected = [
        *_insert(tables, "calendar_versions", batch.calendars, lambda row: Batch(calendars=[row])),
        *_insert(tables, "job_versions", batch.jobs, lambda row: Batch(jobs=[row])),
        *_insert(tables, "runs_by_time", runs, lambda row: Batch(runs=[row])),
        *_insert(tables, "homes", batch.homes, lambda home: Batch(homes=[home])),
        *_insert(tables, "limits", batch.limits, lambda row: Batch(limits=[row])),
        *_insert(tables, "polls", batch.polls, lambda row: Batch(polls=[row])),
    ]
    if runs:
        tables.insert("changed_hours", changed_hours(runs))
    if set_aside := batch.set_aside + rejected:
        tables.insert("set_aside", set_aside)
    # Last, since a checkpoint says that everything before it can be read.
    if unwritten := _insert(tables, "marks", batch.checkpoints, lambda c: Batch(checkpoints=[c])):
        tables.insert("set_aside", unwritten)
    return rejected + unwritten


def _insert(
    tables: Tables, table: str, rows: list[Row], alone: Callable[[Row], Batch]
) -> list[SetAside]:
    """Halve the rows until those that are rejected stand alone."""
    try:
        if rows:
            tables.insert(table, rows)
        return []
    except Rejected as error:
        if len(rows) == 1:
            return [SetAside.record(encode(alone(rows[0])), error)]
    half = len(rows) // 2
    return _insert(tables, table, rows[:half], alone) + _insert(tables, table, rows[half:], alone)
