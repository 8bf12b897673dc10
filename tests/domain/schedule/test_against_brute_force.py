"""Random schedules around clock changes, checked against a listing of every single occurrence."""

import random
from calendar import isleap, monthrange
from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import islice, product

import pytest

from domain.schedule.calendar import read_calendar
from domain.schedule.reading import read_schedule
from domain.schedule.timetable import Timetable
from domain.schedule.zones import load_zone
from domain.times import DAY, HOUR, MINUTE, format_instant

# Each zone's clocks change on that date or in the night after it.
CHANGES = [
    ("Europe/Berlin", "2027-03-28"),
    ("Europe/Berlin", "2027-10-31"),
    ("America/Chicago", "2028-03-12"),
    ("Australia/Lord_Howe", "2027-10-03"),  # by half an hour
    ("Australia/Lord_Howe", "2027-04-04"),
    ("America/Santiago", "2027-04-03"),  # back from midnight
    ("America/Santiago", "2027-09-05"),  # forward from midnight
    ("America/Nuuk", "2027-03-27"),  # forward to midnight
    ("America/St_Johns", "2006-10-28"),  # back across midnight
    ("Pacific/Apia", "2011-12-30"),  # over a whole day
]
SCHEDULES_PER_CHANGE = 25
WEEKDAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
DAY_NAMES = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"]
ONE_DAY, ONE_MINUTE = timedelta(days=1), timedelta(minutes=1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def wall_of(zone, instant):
    moment = EPOCH + timedelta(milliseconds=instant)
    return moment.astimezone(load_zone(zone)).replace(tzinfo=None)


@cache
def instant_of(zone, wall):
    """The first pass of a repeated time, and the end of the gap for a skipped one."""
    while True:
        instant = (wall.replace(tzinfo=load_zone(zone)) - EPOCH) // timedelta(milliseconds=1)
        if wall_of(zone, instant) == wall:
            return instant
        wall = wall.replace(second=0, microsecond=0) + ONE_MINUTE


def days_from(first, last):
    return [first + n * ONE_DAY for n in range((last - first).days + 1)]


def some(rng, values, most=3):
    return sorted(rng.sample(list(values), rng.randint(1, most)))


def random_rule(rng):
    frequency = rng.choice(["MINUTELY", "HOURLY", "DAILY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"])
    is_long = frequency in ("MONTHLY", "YEARLY")
    intervals = [25, 97, 1441] if frequency == "MINUTELY" else [1, 1, 2, 3, 5]
    rule = {"FREQ": frequency, "INTERVAL": rng.choice(intervals), "WKST": rng.choice(WEEKDAYS)}
    numbered = ["1SU", "-1SU", "2SA", "-2FR", "13MO"][: 4 + (frequency == "YEARLY")]
    parts = {
        "BYDAY": some(rng, WEEKDAYS + (numbered if is_long else []), 5),
        "BYHOUR": some(rng, [0, 1, 2, 3, 9, 23]),
        "BYMINUTE": some(rng, [0, 15, 30, 45]),
    }
    if frequency != "WEEKLY" and rng.random() < 0.4:
        parts["BYMONTHDAY"] = some(rng, [1, 3, 4, 12, 27, 28, 30, 31, -1, -2, -4], 6)
    rule |= {name: values for name, values in parts.items() if rng.random() < 0.6}
    if any(name.startswith("BY") for name in rule) and rng.random() < 0.25:
        rule["BYSETPOS"] = some(rng, [1, 2, 5, -1, -3], 2)
    # A COUNT that a rare rule takes centuries to reach would be refused.
    if rng.random() < 0.4 and "BYMONTHDAY" not in rule and frequency != "MINUTELY":
        rule["COUNT"] = rng.randint(1, 60)
    return rule


def period_of(rule, wall):
    hours = wall.toordinal() * 24 + wall.hour
    return {
        "MINUTELY": hours * 60 + wall.minute,
        "HOURLY": hours,
        "DAILY": wall.toordinal(),
        "WEEKLY": (wall.toordinal() - 1 - WEEKDAYS.index(rule["WKST"])) // 7,
        "MONTHLY": wall.year * 12 + wall.month,
        "YEARLY": wall.year,
    }[rule["FREQ"]]


def is_rule_day(rule, start, day):
    length = monthrange(day.year, day.month)[1]
    if "BYDAY" not in rule and "BYMONTHDAY" not in rule:
        return {
            "WEEKLY": day.weekday() == start.weekday(),
            "MONTHLY": day.day == start.day,
            "YEARLY": (day.month, day.day) == (start.month, start.day),
        }.get(rule["FREQ"], True)
    if not {day.day, day.day - length - 1} & set(rule.get("BYMONTHDAY", [day.day])):
        return False
    place, code = day.day, WEEKDAYS[day.weekday()]
    if rule["FREQ"] == "YEARLY":
        place, length = day.timetuple().tm_yday, 365 + isleap(day.year)
    names = {code, f"{(place + 6) // 7}{code}", f"-{(length - place + 7) // 7}{code}"}
    return bool(names & set(rule.get("BYDAY", [code])))


def walls_of_rule(rule, start, last):
    frequency = rule["FREQ"]
    hours = rule.get("BYHOUR", range(24) if frequency in ("MINUTELY", "HOURLY") else [start.hour])
    minutes = rule.get("BYMINUTE", range(60) if frequency == "MINUTELY" else [start.minute])
    clock = [time(hour, minute, start.second) for hour, minute in product(hours, minutes)]
    # BYSETPOS needs whole periods.
    margin = {"YEARLY": 366, "MONTHLY": 31, "WEEKLY": 7}.get(frequency, 0) * ONE_DAY
    periods, first = defaultdict(list), period_of(rule, start)
    for day in days_from(start.date() - margin, last + margin):
        for each in clock if is_rule_day(rule, start, day) else ():
            wall = datetime.combine(day, each)
            if ((period := period_of(rule, wall)) - first) % rule["INTERVAL"] == 0:
                periods[period].append(wall)
    walls = set()
    for found in periods.values():
        places = rule.get("BYSETPOS", range(1, len(found) + 1))
        walls |= {found[place - (place > 0)] for place in places if abs(place) <= len(found)}
    return sorted(wall for wall in walls if wall >= start)[: rule.get("COUNT")]


def random_kind(rng, zone, change, last):
    """Returns the fields of a schedule, and each of its occurrences as (wall time, instant)."""
    kind = rng.choice(["rrule", "rrule", "rrule", "cron", "every"])
    rule = random_rule(rng)
    age = 9 if kind != "rrule" or rule["FREQ"] in ("MINUTELY", "HOURLY") else rng.choice([9, 200])
    start = instant_of(zone, datetime.combine(change - age * ONE_DAY, time()))
    start += rng.choice([0, 1, 2, 23]) * HOUR + rng.choice([0, 15, 30]) * MINUTE
    written = {"starts_at": format_instant(start)}
    if kind == "every":
        start += rng.choice([0, 250])
        every = rng.choice([50 * MINUTE, HOUR, 7 * HOUR, DAY, 3 * DAY])
        instants = range(start, start + 40 * DAY, every)
        written = {"every": every, "starts_at": format_instant(start)}
        return written, [(wall_of(zone, instant), instant) for instant in instants]
    if kind == "cron":
        hours, minutes = some(rng, [0, 1, 2, 3, 23]), some(rng, [0, 15, 30])
        weekdays = some(rng, range(7), 6)
        fields = minutes, hours, "*", "*", [DAY_NAMES[weekday] for weekday in weekdays]
        written["cron"] = " ".join(",".join(map(str, field)) for field in fields)
        days = [day for day in days_from(change - 30 * ONE_DAY, last) if day.weekday() in weekdays]
        walls = [datetime.combine(d, time(h, m)) for d, h, m in product(days, hours, minutes)]
    else:
        written["rrule"] = ";".join(
            f"{name}={','.join(map(str, value)) if isinstance(value, list) else value}"
            for name, value in rule.items()
        )
        walls = walls_of_rule(rule, wall_of(zone, start), last)
    return written, [(wall, instant_of(zone, wall)) for wall in walls]


def listing(schedule, occurrences, is_closed):
    zone, step = schedule.timezone, {"skip": 0, "previous": -1, "next": 1}[schedule.on_closed_day]

    def is_excepted(instant):
        day = str(wall_of(zone, instant).date())
        return instant in schedule.except_instants or day in schedule.except_dates

    found = set()
    for wall, instant in occurrences:
        if is_closed(wall.date()):
            if not step or is_excepted(instant):
                continue
            while is_closed(wall.date()):
                wall += step * ONE_DAY
            lag = instant % 1000
            instant = instant_of(zone, wall.replace(microsecond=0)) + lag
        if instant >= schedule.starts_at and not is_excepted(instant):
            found.add(instant)
    return sorted(found)[: schedule.count]


def check_one(rng, zone, change):
    written, occurrences = random_kind(rng, zone, change, change + 30 * ONE_DAY)
    near = days_from(change - 5 * ONE_DAY, change + 5 * ONE_DAY)
    calendar, closed_weekdays, closed_dates = None, [], []
    if rng.random() < 0.6:
        closed_weekdays, closed_dates = some(rng, range(7)), some(rng, near, 4)
        names = [DAY_NAMES[weekday] for weekday in closed_weekdays]
        calendar = read_calendar(names, [str(day) for day in closed_dates])
        written |= {"calendar": "c", "on_closed_day": rng.choice(["skip", "previous", "next"])}
    if rng.random() < 0.4:
        instants = [instant for wall, instant in occurrences if wall.date() in near]
        chosen = rng.sample(instants, min(len(instants), 3))
        written["exceptions"] = [str(rng.choice(near)), *map(format_instant, chosen)]
    if rng.random() < 0.3:
        written["count"] = rng.randint(1, 80)
    schedule = read_schedule(timezone=zone, **written)
    listed = listing(
        schedule, occurrences, lambda day: day.weekday() in closed_weekdays or day in closed_dates
    )
    timetable, middle = Timetable(schedule, 0, 0, calendar), (change - EPOCH.date()).days * DAY
    after, until = middle - 10 * DAY, middle + 10 * DAY
    expected = [instant for instant in listed if after < instant <= until]
    story = (zone, written, closed_weekdays, closed_dates)
    assert list(islice(timetable.between(after, until), len(expected) + 1)) == expected, story
    for _ in range(4):
        start = middle + rng.randrange(-2 * DAY, 2 * DAY)
        end = start + rng.randrange(rng.choice([3 * HOUR, 8 * DAY]))
        inside = [instant for instant in expected if start < instant <= end]
        assert list(islice(timetable.between(start, end), 1)) == inside[:1], story
        assert timetable.count(start, end) == len(inside), story
        assert timetable.last(start, end) == max(inside, default=None), story
    return len(expected)


@pytest.mark.parametrize(("zone", "change"), CHANGES)
def test_a_timetable_agrees_with_a_listing_of_every_occurrence(zone, change):
    rng, day = random.Random(zone + change), date.fromisoformat(change)
    assert sum(check_one(rng, zone, day) for _ in range(SCHEDULES_PER_CHANGE)) > 100
