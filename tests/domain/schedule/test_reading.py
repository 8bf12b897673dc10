import re

import pytest

from domain.errors import Invalid
from domain.schedule.instants import parse_instant
from domain.schedule.reading import read_schedule
from domain.times import format_instant

DAILY = {"cron": "@daily"}


def assert_refused(written, field, words):
    with pytest.raises(Invalid, match=re.escape(words)) as error:
        read_schedule(**written)
    assert error.value.field == field
    assert str(error.value).isprintable() and len(str(error.value)) < 300


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"cron": " 0\t9 * *  mon\n"}, {"cron": "0 9 * * MON", "timezone": "utc"}),
        ({"cron": "CRON_TZ=asia/tokyo @DAILY"}, {**DAILY, "timezone": "Asia/Tokyo"}),
        (
            {"cron": "TZ=US/Central @daily", "timezone": "America/Chicago"},
            {**DAILY, "timezone": "America/Chicago"},
        ),
        (
            {"at": "2027-01-04 09:00", "timezone": "Europe/Berlin"},
            {"at": "2027-01-04T08:00:00.000Z", "timezone": "Europe/Berlin"},
        ),
        (
            {**DAILY, "exceptions": ["2027-12-25", "2027-01-01", "2027-12-25"], "jitter": 0},
            {**DAILY, "exceptions": ["2027-01-01", "2027-12-25"]},
        ),
    ],
)
def test_spellings_of_one_schedule_compare_equal(one, other):
    assert read_schedule(**one) == read_schedule(**other)


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("0 9 * * MONN", "'MONN' cannot be read in the weekday field"),
        ("0 0 9 * * MONN", "'MONN' cannot be read in the weekday field"),
        ("0,,5 * * * *", "'' cannot be read in the minute field"),
        ("\u0663 * * * *", "cannot be read in the minute field"),
        ("\x00\ud800 * * * *", "cannot be read in the minute field"),
        ("9" * 992 + " * * * *", "is out of range; write 0 to 59"),
        ("*" * 1001, "1,001 characters long; the limit is 1,000"),
        ("0 0 32W * *", "day-of-month '32' is out of range"),
        ("0 0 L-31 * *", "write L-1 to L-30"),
        ("0 0 L-30 2 *", "never fires"),
        ("0 0 * * 8", "weekday '8' is out of range; write 0 to 7"),
        ("0 0 * * MON/2", "give it a range"),
        ("0 0 0 ? * 6L", "write names"),
        ("0 0 0 * * * 2100", "write 1970 to 2099"),
        ("0 0 0 * * * 2040-2030", "write 2030-2040"),
        ("R * * * *", "set jitter_seconds"),
        ("rate(5 minutes)", "use every_seconds"),
        ("@fortnightly", "write one of @hourly, @daily"),
        ("@daily backup", "'backup' is text after the schedule"),
        ("0 5 * * * root backup.sh", "'root backup.sh' is text after the schedule"),
        ("0 0 5 * * * * *", "'*' is text after the schedule"),
    ],
)
def test_a_bad_expression_is_told_what_to_write(cron, words):
    assert_refused({"cron": cron}, "schedule.cron", words)


@pytest.mark.parametrize(
    ("zone", "suggestion"),
    [
        ("America/Chicgo", "America/Chicago"),
        ("new york", "America/New_York"),
        ("Europe/Tokyo", "Asia/Tokyo"),
        ("MST", "America/Denver"),
        ("PST", "America/Los_Angeles"),
        ("W. Europe Standard Time", "Europe/Berlin"),
        ("-05:00", "Etc/GMT+5"),
        ("../../zones", "UTC"),
        ("", "UTC"),
    ],
)
def test_a_mistyped_zone_gets_a_suggestion(zone, suggestion):
    assert_refused({**DAILY, "timezone": zone}, "schedule.timezone", f"'{suggestion}'")


@pytest.mark.parametrize(
    ("written", "field", "words"),
    [
        ({}, "schedule", "needs one of cron, every_seconds"),
        ({**DAILY, "delay": 0}, "schedule", "has cron and delay_seconds"),
        ({"every": 999}, "schedule.every_seconds", "must be from 1 to"),
        ({"every": float("nan")}, "schedule.every_seconds", "must be from 1 to"),
        ({"every": 10**5000}, "schedule.every_seconds", "to 3,155,760,000 seconds"),
        ({"delay": -1}, "schedule.delay_seconds", "must be from 0 to"),
        ({**DAILY, "jitter": float("inf")}, "schedule.jitter_seconds", "to 2,678,400 seconds"),
        ({"at": "2027-01-04 09:00"}, "schedule.at", "or set the schedule's timezone"),
        ({"at": "tomorrow"}, "schedule.at", "write one like '2027-01-04T08:00:00Z'"),
        ({"at": "2027-02-30T00:00Z"}, "schedule.at", "does not exist"),
        ({"at": "9999-12-31T00:00Z"}, "schedule.at", "a year from 1970 to 9998"),
        ({**DAILY, "starts_at": "1969-01-01T00:00Z"}, "schedule.starts_at", "from 1970"),
        ({**DAILY, "ends_at": "9999-12-31T23:00-05:00"}, "schedule.ends_at", "years 1 to 9999"),
        (
            {**DAILY, "starts_at": "2027-02-01T00:00Z", "ends_at": "2027-01-01T00:00Z"},
            "schedule.ends_at",
            "is before starts_at",
        ),
        ({**DAILY, "exceptions": ["2027-02-30"]}, "schedule.except", "is not a date"),
        ({**DAILY, "exceptions": ["2027-W01-1"]}, "schedule.except", "is not a date"),
        ({**DAILY, "exceptions": ["2027-01-01"] * 1001}, "schedule.except", "limit is 1,000"),
    ],
)
def test_a_bad_schedule_names_the_field_at_fault(written, field, words):
    assert_refused(written, field, words)


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2027-01-04t08:00z", "2027-01-04T08:00:00.000Z"),
        ("2027-01-04 08:00:00.5+05:45", "2027-01-04T02:15:00.500Z"),
        ("2027-01-04T08:00:00.001000Z", "2027-01-04T08:00:00.001Z"),
        ("2027-01-04T08:00:59.999000001Z", "2027-01-04T08:01:00.000Z"),
        ("2016-12-31T23:59:60Z", "2017-01-01T00:00:00.000Z"),
        ("2027-07-01 09:00", "2027-07-01T14:00:00.000Z"),
        ("2027-03-14 02:30", "2027-03-14T08:00:00.000Z"),  # skipped: the end of the gap
        ("2027-11-07 01:30", "2027-11-07T06:30:00.000Z"),  # repeated: the first pass
        ("2027-11-07 02:00", "2027-11-07T08:00:00.000Z"),
    ],
)
def test_a_time_is_read_in_its_ordinary_spellings(text, utc):
    assert format_instant(parse_instant(text, "at", "America/Chicago")) == utc
