"""How long the hardest schedules take to evaluate or refuse. None may take over 20 ms.

Run: python -m benchmarks.schedules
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
from domain.schedule.calendar import Calendar, read_calendar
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


def rule(text: str, starts_at: str = "2027-03-01 09:00", **more: Any) -> dict[str, Any]:
    return {"rrule": text, "starts_at": starts_at, "timezone": CHICAGO, **more}


def under(days: Calendar, on_closed_day: str, **kind: Any) -> dict[str, Any]:
    return {
        "timezone": CHICAGO,
        "calendar": "c",
        "on_closed_day": on_closed_day,
        "days": days,
        **kind,
    }


OLD = "1970-01-02 09:00"
YEAR_DAYS = ",".join(map(str, range(1, 320, 5)))
POSITIONS = ",".join(map(str, range(1, 65)))
EXDATES = "".join(f"\nEXDATE;TZID={CHICAGO}:{day.replace('-', '')}T090000" for day in dates(1))
WEEKENDS = read_calendar(["SAT", "SUN"])
CLOSED_FOR_A_YEAR = read_calendar([], ["2027-02-01/2028-01-31"])
CLOSED_5000_DAYS = read_calendar([], [str(date(2027, 1, 1) + timedelta(n)) for n in range(5000)])

SCHEDULES |= {
    "rule: every other Tuesday": rule("FREQ=WEEKLY;INTERVAL=2;BYDAY=TU"),
    "rule: 7 minutes since 1970": rule("FREQ=MINUTELY;INTERVAL=7", OLD),
    "rule: 7 seconds since 1970": rule("FREQ=SECONDLY;INTERVAL=7;BYHOUR=9;BYMINUTE=0", OLD),
    "rule: February 30": rule("FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30"),
    "rule: February 29, Monday": rule("FREQ=DAILY;BYMONTH=2;BYMONTHDAY=29;BYDAY=MO"),
    "rule: day out of step": rule("FREQ=DAILY;INTERVAL=7;BYDAY=TU"),
    "rule: second out of step": rule("FREQ=SECONDLY;INTERVAL=86398;BYSECOND=1"),
    "rule: no such position": rule("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=30"),
    "rule: none in a year": rule("FREQ=YEARLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=366"),
    "rule: long lists": rule(f"FREQ=YEARLY;BYYEARDAY={YEAR_DAYS};BYWEEKNO=53;BYDAY=MO;BYMONTH=6"),
    "rule: 64 positions": rule(f"FREQ=MONTHLY;BYDAY=MO;BYMINUTE={SIXTY};BYSETPOS={POSITIONS}"),
    "rule: COUNT of 2,000": rule("FREQ=DAILY;COUNT=2000", "2022-01-01 09:00"),
    "rule: COUNT too large": rule("FREQ=SECONDLY;INTERVAL=1001;COUNT=1000000000", OLD),
    "rule: 1,000 EXDATE lines": rule(f"RRULE:FREQ=DAILY{EXDATES}"),
    "count: 3": {"cron": "0 9 * * *", "timezone": CHICAGO, "count": 3},
    "count: 1,000 days, at 990": rule("FREQ=DAILY", "2024-06-14 09:00", count=1000),
    "count: 1,000 years": {"cron": "@yearly", "timezone": CHICAGO, "count": 1000},
    "count: too large": {"cron": EVERY_SECOND, "timezone": CHICAGO, "count": 10**9},
    "count: 1,000 open days": under(WEEKENDS, "next", cron="0 9 * * *", count=1000),
    "calendar: month's end": under(WEEKENDS, "previous", cron="0 17 L * *"),
    "calendar: always closed": under(WEEKENDS, "skip", cron="0 9 * * SAT"),
    "calendar: closed, fixed rate": under(
        WEEKENDS, "skip", every=7 * DAY, starts_at="2027-03-06 09:00"
    ),
    "calendar: a year of seconds": under(CLOSED_FOR_A_YEAR, "next", cron=EVERY_SECOND),
    "calendar: a year of a rate": under(CLOSED_FOR_A_YEAR, "next", every=1001 * SECOND),
    "calendar: 5,000 closed days": under(CLOSED_5000_DAYS, "next", cron="@daily"),
}


def accept(written: dict[str, Any]) -> None:
    with suppress(Invalid):
        schedule = read_schedule(**{key: written[key] for key in written.keys() - {"days"}})
        timetable = Timetable(schedule, NOW, 0, written.get("days"))
        timetable.require_occurrence_ahead(NOW)
        assert timetable.spacing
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
        print(f"{name:<32}{cost:7.2f} ms{'  too slow' if cost > LIMIT_MS else ''}")
    return int(max(results.values()) > LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main())
