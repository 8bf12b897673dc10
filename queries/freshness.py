"""How recent the read models are."""

from domain.times import Instant
from projections import shown
from queries.reading import Source


def freshness(source: Source) -> tuple[Instant, Instant]:
    """`as_of`, and the time by ClickHouse's clock: a node's own may be minutes off."""
    (row,) = source.rows(
        f"SELECT instant, toUnixTimestamp64Milli({shown.NOW}) AS now FROM ({shown.as_of()})"
    )
    return row["instant"], row["now"]
