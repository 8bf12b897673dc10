"""How long the hardest schedules take to evaluate or refuse. None may take over 20 ms.

Run: python -m benchmarks.cron
"""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from typing import Any

from benchmarks.rig.build import python_build
from domain.errors import Invalid
from domain.schedule.instants import parse_instant
from domain.schedule.reading import read_schedule
from domain.schedule.timetable import Timetable
from domain.schedule.wording.description import describe
from domain.times import DAY, HOUR, SECOND, format_instant

LIMIT_MS = 20
NOW = parse_instant("2027-03-01T00:00Z", "now")
CHICAGO = "America/Chicago"
EVERY_SECOND = "* * * * * *"


def dates(apart: int) -> list[str]:
    return [str(date(2027, 2, 28) + timedelta(days=apart * n)) for n in range(1000)]


def instants(apart: int) -> list[str]:
    return [format_instant(NOW + apart * n) for n in range(1, 1001)]


SIXTY = ",".join(map(str, range(59)))
ODD_DAYS = ",".join(f"{n}W,L-{n}" for n in range(1, 31))
NTH_DAYS = ",".join(f"{day}#{n}" for day in range(7) for n in range(1, 6))

SCHEDULES: dict[str, dict[str, Any]] = {
    "daily": {"cron": "0 2 * * *", "timezone": CHICAGO},
    "rare day": {"cron": "0 0 */31 * 1#5"},
    "February 29 on a Sunday": {"cron": "0 0 29 2 */7"},
    "no such date": {"cron": "* * 31 2 *"},
    "only in the gap": {"cron": "*/15 2 * 3 SUN#2", "timezone": CHICAGO},
    "only in the gap, to 2099": {"cron": "* * 2 * 3 SUN#2 1970-2099", "timezone": CHICAGO},
    "far year": {"cron": "59 59 23 31 12 ? 2099"},
    "long lists": {"cron": f"{SIXTY} {SIXTY} 1-23 {ODD_DAYS} * {NTH_DAYS} 1970-2099"},
    "1,000 characters of stars": {"cron": "0 0 0 * * * " + ",".join("*" * 494)},
    "1,000 digits": {"cron": "9" * 992 + " * * * *"},
    "mistyped zone": {"cron": "@daily", "timezone": "America/Argentina/Buenos_Airs"},
    "a megabyte of zone": {"cron": "@daily", "timezone": "ab" * 500_000},
    "NaN": {"every": float("nan")},
    "year 9998": {"cron": "0 0 29 2 *", "starts_at": "9998-01-01T00:00Z"},
    "1,000 dates, cron": {"cron": EVERY_SECOND, "timezone": CHICAGO, "exceptions": dates(1)},
    "1,000 dates, fixed rate": {"every": SECOND, "timezone": CHICAGO, "exceptions": dates(1)},
    "1,000 Sundays": {"cron": "0 9 * * SUN", "timezone": CHICAGO, "exceptions": dates(7)},
    "1,000 New Years": {
        "cron": "@yearly",
        "timezone": CHICAGO,
        "exceptions": [f"{year}-01-01" for year in range(2028, 3028)],
    },
    "1,000 seconds": {"cron": EVERY_SECOND, "exceptions": instants(SECOND)},
    "1,000 minutes": {"cron": "* * * * *", "exceptions": instants(60 * SECOND)},
    "1,000 midnights": {"cron": "@daily", "exceptions": instants(DAY)},
}


def accept(written: dict[str, Any]) -> None:
    with suppress(Invalid):
        schedule = read_schedule(**written)
        Timetable(schedule, NOW, 0).require_occurrence_ahead(NOW)
        describe(schedule)


def catch_up(outage: int) -> None:
    timetable = Timetable(read_schedule(cron=EVERY_SECOND, timezone=CHICAGO), NOW, 0)
    timetable.count(NOW, NOW + outage)
    timetable.last(NOW, NOW + outage)


def forget_results() -> None:
    for name, module in list(sys.modules.items()):
        if name.startswith("domain.schedule."):
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()


def cold_ms(work: Callable[[], None]) -> float:
    """The median of five tries with empty caches, in CPU time."""
    tries = []
    for _ in range(5):
        forget_results()
        started = time.process_time()
        work()
        tries.append((time.process_time() - started) * 1000)
    return sorted(tries)[2]


def main() -> int:
    print(python_build())
    results = {name: cold_ms(partial(accept, written)) for name, written in SCHEDULES.items()}
    results["two-hour outage"] = cold_ms(partial(catch_up, 2 * HOUR))
    results["30-day outage"] = cold_ms(partial(catch_up, 30 * DAY))
    for name, cost in results.items():
        print(f"{name:<28}{cost:7.2f} ms{'  too slow' if cost > LIMIT_MS else ''}")
    return int(max(results.values()) > LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main())
