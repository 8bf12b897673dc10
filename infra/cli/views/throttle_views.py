"""Throttles, as people read them."""

from collections.abc import Sequence

from infra.cli import terminal
from tickwell_client import Throttle


def print_throttles(throttles: Sequence[Throttle]) -> None:
    rows = (
        (each.name, _number(each.max_in_flight), _number(each.max_starts_per_second))
        for each in throttles
    )
    terminal.table(("NAME", "IN FLIGHT", "STARTS A SECOND"), rows)


def describe_limits(throttle: Throttle) -> str:
    limits = {"a second": throttle.max_starts_per_second, "at once": throttle.max_in_flight}
    words = [f"{_number(limit)} {unit}" for unit, limit in limits.items() if limit is not None]
    return ", ".join(words) or "no limit"


def _number(limit: float | None) -> str:
    return "-" if limit is None else f"{limit:.10g}"
