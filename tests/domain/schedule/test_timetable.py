import random
from datetime import date, timedelta

import msgspec
import pytest

from domain.errors import Invalid
from domain.schedule.instants import parse_instant
from domain.schedule.preview import preview
from domain.schedule.reading import read_schedule
from domain.schedule.timetable import Timetable, timetable_of
from domain.times import DAY, HOUR, MINUTE, SECOND, format_instant


def at(text):
    return parse_instant(text, "time")


NOW = at("2027-03-01T00:00Z")


def timetable(**written):
    return timetable_of(read_schedule(**written), NOW, "acme", "nightly")


def test_a_fixed_rate_starts_one_interval_after_it_was_set_and_does_not_drift():
    assert timetable(every=1500).next_after(NOW) == NOW + 1500
    assert timetable(every=1500).next_after(NOW + 3 * DAY + 7) == NOW + 3 * DAY + 1500


def test_a_fixed_rate_reaches_back_for_backfill_but_not_before_starts_at():
    started = timetable(every=HOUR, starts_at="2027-02-28T23:30Z")

    assert list(timetable(every=HOUR).between(NOW - 2 * HOUR, NOW)) == [NOW - HOUR, NOW]
    assert list(started.between(NOW - DAY, NOW)) == [NOW - 30 * MINUTE]


@pytest.mark.parametrize("kind", [{"cron": "@hourly"}, {"every": HOUR}])
def test_both_bounds_are_inclusive(kind):
    bounded = timetable(**kind, starts_at="2027-03-01T01:00Z", ends_at="2027-03-01T02:00Z")

    assert list(bounded.between(-1, NOW + DAY)) == [NOW + HOUR, NOW + 2 * HOUR]


@pytest.mark.parametrize("kind", [{"at": "2027-03-01T00:01Z"}, {"delay": MINUTE}])
def test_a_one_off_has_one_occurrence(kind):
    once = timetable(**kind)

    assert once.next_after(-1) == once.last(-1, NOW + DAY) == NOW + MINUTE
    assert once.next_after(NOW + MINUTE) is once.last(-1, NOW) is once.spacing is None
    assert once.count(-1, NOW + DAY) == 1


@pytest.mark.parametrize("kind", [{"cron": "* * * * * *"}, {"every": SECOND}])
def test_an_excepted_date_is_the_whole_day_in_the_zone(kind):
    table = timetable(**kind, timezone="America/Chicago", exceptions=["2027-03-14"])

    assert table.next_after(at("2027-03-13T23:59:59-06:00")) == at("2027-03-15T00:00-05:00")
    assert table.count(NOW, NOW + 30 * DAY) == (30 * DAY - 23 * HOUR) // SECOND
    assert table.last(NOW, at("2027-03-14T12:00-05:00")) == at("2027-03-13T23:59:59-06:00")


def test_a_thousand_exceptions_in_a_row_are_passed_over():
    dates = [str(date(2027, 3, 1) + timedelta(n)) for n in range(1000)]
    seconds = [format_instant(NOW + n * SECOND) for n in range(1, 1001)]
    years = [f"{year}-01-01" for year in range(2028, 3028)]

    assert timetable(cron="* * * * * *", exceptions=dates).next_after(NOW) == NOW + 1000 * DAY
    assert timetable(cron="* * * * * *", exceptions=seconds).next_after(NOW) == NOW + 1001 * SECOND
    assert timetable(cron="@yearly", exceptions=years).next_after(NOW) == at("3028-01-01T00:00Z")


@pytest.mark.parametrize(
    "kind",
    [
        {"cron": "*/7 */5 * * * *"},
        {"cron": "10,20 15 1-3 * * *"},
        {"cron": "0 9 LW * MON#2"},
        {"every": 47_111},
        {"every": DAY, "starts_at": "2027-03-10T00:00Z", "ends_at": "2027-03-20T00:00Z"},
    ],
)
def test_count_and_last_agree_with_between(kind):
    rng = random.Random(1)
    some = preview(read_schedule(**kind, timezone="America/Havana"), NOW + 12 * DAY, 3)
    exceptions = ["2027-03-12", "2027-03-16", *map(format_instant, some)]
    table = timetable(**kind, timezone="America/Havana", exceptions=exceptions)
    occurrences = list(table.between(NOW + 7 * DAY, NOW + 17 * DAY))
    assert occurrences and not set(some) & set(occurrences)
    edges = [*rng.choices(occurrences, k=20), *rng.sample(range(NOW + 7 * DAY, NOW + 17 * DAY), 20)]

    for _ in range(60):
        after, until = rng.choices(edges, k=2)
        inside = [t for t in occurrences if after < t <= until]
        assert table.count(after, until) == len(inside)
        assert table.last(after, until) == max(inside, default=None)


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Etc/GMT+12"])
@pytest.mark.parametrize("kind", [{"cron": "@daily"}, {"every": DAY}])
def test_the_ends_of_the_calendar_overflow_nothing(kind, zone):
    ends = ["0001-01-01", "9999-12-31", "9999-12-31T23:59:59Z"]
    table = timetable(**kind, timezone=zone, ends_at="9999-12-31T23:59:59Z", exceptions=ends)

    assert table.next_after(at("9999-12-31T23:59:59Z")) is None
    assert 0 <= table.next_after(at("0001-01-01T00:00Z")) < DAY
    assert table.local_time(table.last(NOW, at("9999-12-31T00:00Z"))) > "9998-12-30"


def test_jitter_is_steady_across_releases_and_spreads_jobs():
    schedule = read_schedule(cron="@hourly", jitter=MINUTE)
    offsets = [timetable_of(schedule, NOW, "acme", f"job-{n}").offset for n in range(1000)]

    assert timetable_of(schedule, 0, "acme", "nightly").offset == 32225
    assert {offset // SECOND for offset in offsets} == set(range(60))
    assert timetable(cron="@hourly").offset == 0


def test_a_stored_timetable_reads_back_equal():
    table = timetable(cron="@daily", exceptions=["2027-12-25", "2027-06-01T00:00Z"], jitter=SECOND)

    assert msgspec.json.decode(msgspec.json.encode(table), type=Timetable) == table


def test_spacing_is_the_average_gap():
    assert timetable(every=1500).spacing == 1500
    assert timetable(cron="*/5 * * * *").spacing == pytest.approx(5 * MINUTE, rel=0.01)
    assert timetable(cron="@weekly").spacing == pytest.approx(7 * DAY, rel=0.01)


def test_local_time_carries_the_offset():
    table = timetable(cron="@daily", timezone="America/Chicago")

    assert table.local_time(NOW) == "2027-02-28T18:00:00.000-06:00"


@pytest.mark.parametrize(
    ("written", "field", "message"),
    [
        ({"every": HOUR, "ends_at": "2027-01-01T00:00Z"}, "schedule.ends_at", "has passed"),
        ({"cron": "@yearly", "ends_at": "2027-06-01T00:00Z"}, "schedule", "no occurrence ahead"),
        ({"delay": 0, "exceptions": ["2027-03-01"]}, "schedule", "no occurrence ahead"),
        ({"cron": "0 0 0 * * * 2026"}, "schedule.cron", "never fires after 2027-03-01"),
    ],
)
def test_a_new_schedule_with_nothing_ahead_is_refused(written, field, message):
    with pytest.raises(Invalid, match=message) as error:
        timetable(**written).require_occurrence_ahead(NOW)

    assert error.value.field == field


def test_a_one_off_in_the_past_is_accepted_and_keeps_its_time():
    table = timetable(at="2027-02-28T00:00Z")

    table.require_occurrence_ahead(NOW)

    assert table.next_after(-1) == NOW - DAY
