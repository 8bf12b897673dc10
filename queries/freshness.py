"""How recent the read models are."""

from domain.times import Instant
from projections import expressions
from queries.context import RowSource


def freshness(source: RowSource) -> tuple[Instant, Instant]:
    """`as_of`, and the time by ClickHouse's clock: a node's own may be minutes off."""
    (row,) = source.rows(
        f"SELECT instant, toUnixTimestamp64Milli({expressions.NOW}) AS now"
        f" FROM ({expressions.as_of()})"
    )
    return row["instant"], row["now"]


def as_of_tenant(source: RowSource, tenant: str) -> Instant:
    """The least mark of the cells that hold the tenant, or 0 if none is known to."""
    # The marks first: a move that they have passed is then among the homes.
    marks = source.rows(
        "SELECT cell, partition, max(as_of) AS reached, argMax(partitions, as_of) AS width"
        " FROM marks GROUP BY cell, partition"
    )
    if not marks:
        return 0
    homes = source.rows(
        "SELECT cell FROM homes WHERE tenant = %(tenant)s"
        " GROUP BY cell HAVING NOT argMax(gone, rank)",
        {"tenant": tenant},
    )
    width = max(marks, key=lambda mark: mark["reached"])["width"]
    reached = {(mark["cell"], mark["partition"]): mark["reached"] for mark in marks}
    marked: Instant = min(
        (reached.get((home["cell"], n), 0) for home in homes for n in range(width)), default=0
    )
    # After the marks, since a hold is written before the marks that it holds back.
    holds: list[Instant] = [row["as_of"] for row in source.rows("SELECT as_of FROM holds")]
    return min([marked, *holds])
