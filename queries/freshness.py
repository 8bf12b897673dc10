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
    """The least checkpoint of the cells that hold the tenant, or 0 if none is known to."""
    # The checkpoints first: a move that they have passed is then among the homes.
    checkpoints = source.rows(
        "SELECT cell, partition, max(as_of) AS reached, argMax(partitions, as_of) AS width"
        " FROM marks GROUP BY cell, partition"
    )
    if not checkpoints:
        return 0
    homes = source.rows(
        "SELECT cell FROM homes WHERE tenant = %(tenant)s"
        " GROUP BY cell HAVING NOT argMax(gone, rank)",
        {"tenant": tenant},
    )
    width = max(checkpoints, key=lambda row: row["reached"])["width"]
    reached = {(row["cell"], row["partition"]): row["reached"] for row in checkpoints}
    earliest: Instant = min(
        (reached.get((home["cell"], n), 0) for home in homes for n in range(width)), default=0
    )
    # After the checkpoints, since a hold is written before the checkpoints that it holds back.
    holds: list[Instant] = [row["as_of"] for row in source.rows("SELECT as_of FROM holds")]
    return min([earliest, *holds])
