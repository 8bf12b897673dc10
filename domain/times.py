"""Instants and durations. Both are whole milliseconds; an instant counts from the Unix epoch."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import TypeAlias

Instant: TypeAlias = int
Duration: TypeAlias = int

SECOND: Duration = 1000
MINUTE: Duration = 60 * SECOND
HOUR: Duration = 60 * MINUTE
DAY: Duration = 24 * HOUR

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_seconds(duration: Duration) -> float:
    """Returns a duration as the API writes it: in seconds, with no fraction if it is whole."""
    return duration / SECOND if duration % SECOND else duration // SECOND


# Cached because thousands of runs are often due at the same instant.
@lru_cache(maxsize=4096)
def format_instant(instant: Instant) -> str:
    """Returns an instant in the API's format, such as `2027-01-04T08:00:00.000Z`."""
    moment = EPOCH + timedelta(milliseconds=instant)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
