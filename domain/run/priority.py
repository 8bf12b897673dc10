"""The order in which one tenant's due runs are claimed: by rank, and then by time."""

from domain.job.definition import Priority

# Each priority has a rank for on-time runs, followed by one for background runs. Ranks are stored.
_ON_TIME_RANKS: dict[Priority, int] = {"high": 0, "medium": 2, "low": 4}


def rank_of(priority: Priority, background: bool) -> int:
    """Returns the rank of a run. Runs of a lower rank are claimed first."""
    return _ON_TIME_RANKS[priority] + background


RANKS = range(max(rank_of(priority, True) for priority in _ON_TIME_RANKS) + 1)
