"""The rule for clock changes, checked against a cron daemon that looks at the clock each minute."""

import random
from datetime import datetime, timedelta
from functools import cache

import pytest

from domain.schedule.instants import parse_instant
from domain.schedule.preview import clock_changes, preview
from domain.schedule.reading import read_schedule
from domain.schedule.timetable import Timetable
from domain.schedule.zones import load_zone
from domain.times import DAY, HOUR, MINUTE, format_instant

ZONE_YEARS = [
    ("Australia/Lord_Howe", 2027),  # by half an hour
    ("America/Santiago", 2027),  # back from midnight
    ("America/Havana", 2028),  # back to midnight
    ("Pacific/Chatham", 2027),  # at 02:45
    ("America/Nuuk", 2027),  # forward to midnight
    ("America/St_Johns", 2006),  # back across midnight
    ("Pacific/Apia", 2011),  # over a whole day
]
ONE_MINUTE = timedelta(minutes=1)


def local(zone, instant):
    return datetime.fromtimestamp(instant // 1000, load_zone(zone))


def changes(zone, year):
    start = parse_instant(f"{year}-01-01T00:00Z", "year")
    return [
        hour
        for hour in range(start, start + 366 * DAY, HOUR)
        if local(zone, hour).utcoffset() != local(zone, hour + HOUR).utcoffset()
    ]


@cache
def readings(zone, start, end):
    return [(t, local(zone, t).replace(tzinfo=None)) for t in range(start, end + 1, MINUTE)]


def daemon(zone, start, end, matches, fixed):
    """Yields each instant in (start, end] at which it fires, with the clock's reading."""
    (_, latest), *rest = readings(zone, start, end)
    for instant, wall in rest:
        fires = not fixed and matches(wall)
        while fixed and latest < wall:
            latest += ONE_MINUTE
            fires = fires or matches(latest)
        if fires:
            yield instant, wall


def random_field(rng, low, high, likely):
    """A field's text, and the values that it stands for."""
    step = rng.randint(2, high)
    first, last = sorted(rng.choices(likely, k=2))
    chosen = rng.sample(likely, rng.randint(1, 3))
    return rng.choice(
        [
            ("*", range(low, high + 1)),
            (f"*/{step}", range(low, high + 1, step)),
            (f"{first}-{last}", range(first, last + 1)),
            (",".join(map(str, chosen)), chosen),
            (str(first), [first]),
        ]
    )


def random_cron(rng, near):
    minute, minutes = random_field(rng, 0, 59, [0, 1, 15, 30, 44, 45, 59])
    hour, hours = random_field(rng, 0, 23, [0, 1, 2, 3, 4, 22, 23])
    day, days = random_field(rng, 1, 31, [(near + timedelta(n)).day for n in (-1, 0, 1)])
    weekday, weekdays = random_field(rng, 0, 6, [0, 1, 5, 6])
    combine = all if "*" in (day[0], weekday[0]) else any

    def matches(wall):
        on_day = (wall.day in days, wall.isoweekday() % 7 in weekdays)
        return wall.minute in minutes and wall.hour in hours and combine(on_day)

    return f"{minute} {hour} {day} * {weekday}", matches, "*" not in (minute[0], hour[0])


@pytest.mark.parametrize(("zone", "year"), ZONE_YEARS)
def test_occurrences_agree_with_a_daemon_that_watches_the_clock(zone, year):
    rng = random.Random(zone)
    found = changes(zone, year)
    assert len(found) >= 2
    for change in found * 35:
        start, end = change - 26 * HOUR, change + 26 * HOUR
        cron, matches, fixed = random_cron(rng, local(zone, change))
        fired = list(daemon(zone, start, end, matches, fixed))
        dates = {str(wall.date()) for _, wall in rng.sample(fired, min(len(fired), 1))}
        dates = rng.choice([dates, set(), set()])
        instants = {t for t, _ in rng.sample(fired, len(fired) // rng.choice([4, 1000]))}
        exceptions = [*dates, *map(format_instant, instants)]
        schedule = read_schedule(cron=cron, timezone=zone, exceptions=exceptions)
        timetable = Timetable(schedule, start, 0)
        expected = [t for t, wall in fired if t not in instants and str(wall.date()) not in dates]

        assert list(timetable.between(start, end)) == expected, schedule
        for _ in range(5):
            after = change + rng.randint(-120, 180) * MINUTE + rng.choice([-1, 0, 1])
            until = rng.choice([end, after + rng.randint(0, 3 * HOUR)])
            inside = [t for t in expected if after < t <= until]
            assert timetable.count(after, until) == len(inside), (schedule, after, until)
            assert timetable.last(after, until) == max(inside, default=None), (schedule, after)
            if inside:
                assert timetable.next_after(after) == inside[0], (schedule, after)


@pytest.mark.parametrize(
    ("cron", "after", "remarks"),
    [
        ("30 2 * * *", "2027-03-13T00:00Z", {1: "skip its time"}),
        ("0 3 * * *", "2027-03-13T00:00Z", {1: "gone forward 60 minutes"}),
        ("30 1 * * *", "2027-11-06T00:00Z", {1: "only the first time", 2: "gone back 60"}),
        ("@hourly", "2027-11-07T04:30Z", {1: "first pass", 2: "second pass"}),
        ("@daily", "2027-06-01T00:00Z", {}),
    ],
)
def test_a_preview_points_out_what_a_clock_change_affects(cron, after, remarks):
    schedule = read_schedule(cron=cron, timezone="America/Chicago")
    occurrences = preview(schedule, parse_instant(after, "after"), 4)

    found = clock_changes(schedule, occurrences)

    assert list(found) == [occurrences[index] for index in remarks]
    assert all(words in found[occurrences[index]] for index, words in remarks.items())
