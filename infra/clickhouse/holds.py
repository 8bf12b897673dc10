"""Holds `as_of` back while ClickHouse lacks rows that only `tickwell rebuild` can bring back."""

import logging
from collections.abc import Iterable, Sequence

from msgspec import Struct

from domain.times import Instant, format_instant
from infra.clickhouse.client import ClickHouse
from projections.batch import Checkpoint
from queries.freshness import freshness

log = logging.getLogger(__name__)


class _Hold(Struct):
    cell: str
    as_of: Instant


def hold(clickhouse: ClickHouse, cells: Iterable[str], as_of: Instant) -> None:
    clickhouse.insert("holds", [_Hold(cell, as_of) for cell in cells])


def hold_if_behind(clickhouse: ClickHouse, checkpoints: Sequence[Checkpoint]) -> bool:
    """Returns whether ClickHouse has lost a checkpoint. Call it before writing new ones."""
    if not any(checkpoint.confirmed for checkpoint in checkpoints):
        return False
    rows = clickhouse.rows("SELECT cell, max(as_of) AS reached FROM marks GROUP BY cell")
    reached = {row["cell"]: row["reached"] for row in rows}
    behind = set()
    for checkpoint in checkpoints:
        if reached.get(checkpoint.cell, 0) < checkpoint.confirmed:
            behind.add(checkpoint.cell)
        reached[checkpoint.cell] = max(reached.get(checkpoint.cell, 0), checkpoint.as_of)
    if behind:
        as_of = freshness(clickhouse)[0]
        hold(clickhouse, behind, as_of)
        log.error(
            "ClickHouse has lost history of %s. `as_of` stays at %s until `tickwell rebuild` ends",
            ", ".join(sorted(behind)),
            format_instant(as_of),
        )
    return bool(behind)


def begin_rebuild(clickhouse: ClickHouse, cell: str) -> None:
    """A rebuild releases only the holds that were there when it began, even if it is resumed."""
    _alter(clickhouse, cell, "UPDATE rebuilding = true WHERE")


def end_rebuild(clickhouse: ClickHouse, cell: str) -> None:
    _alter(clickhouse, cell, "DELETE WHERE rebuilding AND")


def _alter(clickhouse: ClickHouse, cell: str, change: str) -> None:
    layout = clickhouse.layout
    if clickhouse.rows("SELECT 1 FROM holds WHERE cell = %(cell)s LIMIT 1", {"cell": cell}):
        clickhouse.execute(
            f"ALTER TABLE {layout.stored('holds')} {layout.everywhere}"
            f" {change} cell = {cell!r} SETTINGS mutations_sync = 2"
        )
