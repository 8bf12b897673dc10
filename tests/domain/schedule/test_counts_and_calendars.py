"""`count`, calendars, and the warnings of a preview."""

import re

import pytest

from domain.errors import Invalid
from domain.schedule.calendar import read_calendar
from domain.schedule.instants import parse_instant
from domain.schedule.preview import preview
from domain.schedule.reading import read_schedule
from domain.schedule.timetable import Timetable, set_at_after_edit
from domain.schedule.warnings import warnings_about
from domain.schedule.wording.description import describe
from domain.times import DAY, HOUR, SECOND

# A Friday.
NOW = parse_instant("2027-01-01T12:00Z", "now")
OFFICE = read_calendar(["SAT", "SUN"], ["2027-01-06", "2027-05-31"])


def times(limit=9, days=OFFICE, now=NOW, **written):
    schedule = read_schedule(**written)
    timetable = Timetable(schedule, now, 0)
    return [timetable.local_time(at)[5:16] for at in preview(schedule, now, limit, days)]


def under(on_closed_day):
    return {"calendar": "office", "on_closed_day": on_closed_day}


def test_a_calendar_reads_back_in_one_form():
    dates = ["2027-12-28/2027-12-31", " 2027-12-24", "2027-12-27/2027-12-29", "2027-12-24"]
    calendar = read_calendar(["sunday", "Sat", "SUN"], dates)
    assert calendar.weekday_names == ["SAT", "SUN"]
    assert calendar.date_texts == ["2027-12-24", "2027-12-27/2027-12-31"]


@pytest.mark.parametrize(
    ("field", "values", "words"),
    [
        ("closed_weekdays", ["SA"], "'SA' is not a weekday"),
        ("closed_weekdays", ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"], "leave at least"),
        ("closed_dates", ["2027-02-30"], "is not a date"),
        ("closed_dates", ["2027-01-01/"], "is not a date"),
        ("closed_dates", ["2027-01-02/2027-01-01"], "ends before it starts"),
        ("closed_dates", ["2027-01-01"] * 5001, "the limit is 5,000"),
    ],
)
def test_a_bad_calendar_names_the_field_at_fault(field, values, words):
    with pytest.raises(Invalid, match=words) as error:
        read_calendar(**{field: values})
    assert error.value.field == field


@pytest.mark.parametrize(
    ("on_closed_day", "days"),
    [
        ("skip", "03-31 04-30 06-30"),
        ("previous", "01-29 02-26 03-31 04-30 05-28"),
        ("next", "02-01 03-01 03-31 04-30 06-01"),
    ],
)
def test_the_end_of_the_month_on_a_closed_day(on_closed_day, days):
    expected = [f"{day}T17:00" for day in days.split()]
    assert times(len(expected), cron="0 17 L * *", **under(on_closed_day)) == expected


def test_a_time_that_the_clocks_skip_moves_as_it_was_written():
    now = parse_instant("2027-03-27T00:00Z", "now")
    found = times(2, now=now, cron="30 2 * * *", timezone="Europe/Berlin", **under("next"))
    assert found == ["03-29T02:30", "03-30T02:30"]


def test_dense_occurrences_that_land_on_one_instant_are_one():
    timetable = Timetable(read_schedule(cron="* * * * * *", **under("next")), NOW, 0, OFFICE)
    assert timetable.count(NOW + 12 * HOUR - 1, NOW + 84 * HOUR - 1) == 86_400


def test_a_one_off_moves_or_is_skipped():
    assert times(at="2027-01-02T09:00Z", **under("next")) == ["01-04T09:00"]
    assert times(delay=5 * DAY, **under("previous")) == ["01-05T12:00"]
    assert times(at="2027-01-02T09:00Z", **under("skip")) == []


def test_an_interval_set_on_a_closed_day_first_runs_an_interval_later():
    assert times(1, now=NOW + DAY, every=10 * DAY, **under("next")) == ["01-12T12:00"]


def test_the_bounds_apply_to_where_an_occurrence_lands():
    bounds = {"starts_at": "2027-02-01T00:00Z", "ends_at": "2027-02-28T23:00Z"}
    assert times(cron="0 17 L * *", **bounds, **under("next")) == ["02-01T17:00"]


@pytest.mark.parametrize(
    ("on_closed_day", "first"), [("skip", "2040-07"), ("previous", "2027-01"), ("next", "2040-01")]
)
def test_a_calendar_may_be_closed_for_years(on_closed_day, first):
    schedule = read_schedule(cron="0 9 1 7 *", **under(on_closed_day))
    timetable = Timetable(schedule, NOW, 0, read_calendar([], ["2027-01-10/2039-12-31"]))
    found = [timetable.local_time(at)[:7] for at in timetable.between(NOW, NOW + 5000 * DAY)]
    assert found == sorted({first, "2040-07"})


@pytest.mark.parametrize("on_closed_day", ["skip", "previous", "next"])
@pytest.mark.parametrize("kind", [{"cron": "@daily"}, {"every": HOUR}, {"delay": 0}])
def test_a_calendar_that_is_always_closed_leaves_nothing(on_closed_day, kind):
    always = read_calendar([], ["0001-01-01/9999-12-31"])
    assert times(days=always, **kind, **under(on_closed_day)) == []


def test_a_timetable_does_not_guess_a_calendar_that_was_not_loaded():
    with pytest.raises(LookupError, match="office"):
        Timetable(read_schedule(cron="@daily", calendar="office"), NOW, 0).next_after(NOW)


def test_a_count_starts_when_the_schedule_is_set_or_at_its_start():
    assert times(cron="0 12 * * *", count=2) == ["01-02T12:00", "01-03T12:00"]
    assert times(every=HOUR, count=2) == ["01-01T13:00", "01-01T14:00"]
    assert times(cron="0 13 * * *", count=2, starts_at="2026-12-31T13:00Z") == ["01-01T13:00"]


def test_what_is_left_out_does_not_count():
    found = times(cron="0 9 * * *", count=3, exceptions=["2027-01-05"], **under("skip"))
    assert found == ["01-04T09:00", "01-07T09:00", "01-08T09:00"]


@pytest.mark.parametrize("kind", [{"cron": "* * * * * *"}, {"every": SECOND}])
def test_a_count_leaves_nothing_to_catch_up_or_backfill_outside_it(kind):
    timetable = Timetable(read_schedule(count=1_000_000, **kind), NOW, 0)
    assert timetable.next_after(0) == NOW + SECOND
    assert timetable.count(0, NOW + 400 * DAY) == 1_000_000
    assert timetable.last(0, NOW + 400 * DAY) == NOW + 1_000_000 * SECOND


@pytest.mark.parametrize("cron", ["0 9 * * *", "0 9 * * SUN", "0 9 L * *", "@yearly"])
def test_a_count_of_a_thousand_is_in_reach(cron):
    written = {"cron": cron, "count": 1000, "timezone": "Europe/Berlin", **under("next")}
    assert len(times(1, **written)) == 1


@pytest.mark.parametrize("frequency", ["DAILY", "WEEKLY", "MONTHLY", "YEARLY"])
def test_a_rule_reaches_a_thousand_too(frequency):
    start = {"starts_at": "2027-01-15 09:00", "timezone": "Europe/Berlin"}
    assert times(1, rrule=f"FREQ={frequency}", count=1000, **start) == ["01-15T09:00"]


def test_an_added_count_starts_at_the_edit_and_a_changed_one_does_not():
    later = NOW + 10 * DAY + HOUR // 2
    for kind, counted_from in (({"cron": "@daily"}, later), ({"every": HOUR}, NOW + 10 * DAY)):
        endless, three, five = (read_schedule(count=count, **kind) for count in (None, 3, 5))
        assert set_at_after_edit(endless, three, NOW, later) == counted_from
        assert set_at_after_edit(three, five, NOW, later) == NOW


@pytest.mark.parametrize(
    ("written", "field", "words"),
    [
        ({"delay": 0, "count": 1}, "count", "a one-off runs once"),
        ({"cron": "@daily", "count": 0}, "count", "must be from 1"),
        ({"cron": "@daily", "count": 5000}, "count", "is not reached"),
        ({"every": DAY, "count": 2, "starts_at": "2026-01-01T00:00Z"}, "count", "is used up"),
        ({"cron": "@daily", "on_closed_day": "next"}, "on_closed_day", "needs a calendar"),
        ({"every": 1500, **under("skip")}, "every_seconds", "whole number"),
        ({"cron": "0 9 * * SAT", "count": 3, **under("skip")}, "calendar", "no occurrence ahead"),
    ],
)
def test_a_refusal_names_the_key_at_fault(written, field, words):
    with pytest.raises(Invalid, match=re.escape(words)) as error:
        Timetable(read_schedule(**written), NOW, 0, OFFICE).require_occurrence_ahead(NOW)
    assert error.value.field == f"schedule.{field}"


def test_both_in_words():
    assert describe(read_schedule(cron="0 9 * * *", count=3, **under("previous"))) == (
        "At 09:00 every day, moved to the previous open day if the calendar office is closed, "
        "only 3 times"
    )


@pytest.mark.parametrize(
    ("days", "rule"),
    [(1, "FREQ=DAILY"), (3, "FREQ=DAILY;INTERVAL=3"), (14, "FREQ=WEEKLY;INTERVAL=2")],
)
def test_whole_days_drift_where_the_clocks_change(days, rule):
    (warning,) = warnings_about(read_schedule(every=days * DAY, timezone="Europe/Berlin"), NOW)
    assert "will drift" in warning
    assert f'"rrule": "{rule}"' in warning


def test_an_exception_that_empties_a_month_is_pointed_out():
    exceptions = ["2026-12-31", "2027-04-29", "2027-05-31", "2027-12-31T17:00Z"]
    (warning,) = warnings_about(read_schedule(cron="0 17 LW * *", exceptions=exceptions), NOW)
    assert warning.startswith("except removes the only run of May 2027 and December 2027.")


@pytest.mark.parametrize(
    "written",
    [
        {"every": DAY, "timezone": "Asia/Tokyo"},
        {"every": 36 * HOUR, "timezone": "Europe/Berlin"},
        {"cron": "0 9 1,15 * *", "exceptions": ["2027-05-01"]},
        {"cron": "0 9 1 * *", "count": 2, "exceptions": ["2027-05-01"]},
    ],
)
def test_a_sound_schedule_has_no_warning(written):
    assert warnings_about(read_schedule(**written), NOW) == []
