"""Recurrence rules as people paste them: what is taken, what is refused, and how it is worded."""

import re

import pytest

from domain.errors import Invalid
from domain.schedule.instants import parse_instant
from domain.schedule.preview import clock_changes, preview
from domain.schedule.reading import read_schedule
from domain.schedule.timetable import Timetable
from domain.schedule.wording.description import describe

NOW = parse_instant("2027-01-01T00:00Z", "now")
BERLIN = {"timezone": "Europe/Berlin", "starts_at": "2027-01-05 09:00"}
RULE = "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU"
START = "DTSTART;TZID=Europe/Berlin:20270105T090000"


def times(rule, count, after=NOW, **more):
    schedule = read_schedule(rrule=rule, **BERLIN | more)
    timetable = Timetable(schedule, after, 0)
    return [timetable.local_time(at)[:19] for at in preview(schedule, after, count)]


@pytest.mark.parametrize(
    ("text", "others"),
    [
        (RULE.lower(), BERLIN),
        (f" RRULE:{RULE};\n", BERLIN),
        ("FREQ=WEEKLY; INTERVAL=2; BYDAY=TU", BERLIN),
        (f"{START}\r\nRRULE:{RULE}\r\n", {}),
        (f"{START}\nRRULE:{RULE}".lower(), {}),
        (f"{START} RRULE:{RULE}", {}),
        (f"\n    RRULE:{RULE}\n    {START}\n  ", {}),
        (f"{START}\n{RULE}", BERLIN),
        (f"{START[:20]}\r\n {START[20:]}\r\nRRULE:{RULE[:8]}\r\n\t{RULE[8:]}", {}),
        (f'DTSTART;VALUE=DATE-TIME;TZID="Europe/Berlin":20270105T090000\nRRULE:{RULE}', {}),
        (f"DTSTART:20270105T090000\nRRULE:{RULE}", {"timezone": "Europe/Berlin"}),
        (f"DTSTART:20270105T080000Z\nRRULE:{RULE}", {"timezone": "Europe/Berlin"}),
    ],
)
def test_every_spelling_gives_the_same_schedule(text, others):
    schedule = read_schedule(rrule=text, **others)
    assert schedule == read_schedule(rrule=RULE, **BERLIN)
    assert schedule.rrule == RULE


def test_exdate_lines_join_the_exceptions():
    lines = [
        START,
        f"RRULE:{RULE}",
        "EXDATE;TZID=Asia/Tokyo:20270119T170000,20270202T170000",
        "EXDATE:20270216T080000Z",
        "EXDATE;VALUE=DATE:20270302",
    ]
    assert times("\n".join(lines), 2, exceptions=["2027-03-16"]) == [
        "2027-01-05T09:00:00",
        "2027-03-30T09:00:00",
    ]


@pytest.mark.parametrize(
    ("until", "runs"),
    [
        ("20270107", 3),
        ("20270107T080000Z", 3),
        ("20270107T075959Z", 2),
        ("20270107T090000", 3),
        ("20270107T085959", 2),
    ],
)
def test_until_is_inclusive(until, runs):
    assert len(times(f"FREQ=DAILY;UNTIL={until}", 9)) == runs


def test_a_rules_own_count_includes_what_is_excepted_and_the_schedules_does_not():
    assert len(times("FREQ=DAILY;COUNT=3", 9, exceptions=["2027-01-06"])) == 2
    schedule = read_schedule(rrule="FREQ=DAILY", count=3, exceptions=["2027-01-06"], **BERLIN)
    assert len(preview(schedule, NOW, 9)) == 3


def test_a_start_that_the_clocks_skip_keeps_its_time_of_day():
    expected = ["2027-03-28T03:00:00", "2027-03-29T02:30:00"]
    assert times("FREQ=DAILY", 2, starts_at="2027-03-28 02:30") == expected
    stored = read_schedule(rrule="DTSTART;TZID=Europe/Berlin:20270328T023000\nRRULE:FREQ=DAILY")
    assert times(stored.rrule, 2, starts_at="2027-03-28T01:00Z") == expected
    remarks = clock_changes(stored, preview(stored, NOW, 1))
    assert list(remarks.values()) == ["the clocks skip its time, so it runs as they go forward"]


def test_an_old_rule_keeps_its_phase():
    minutes = (NOW - parse_instant("1971-02-03T04:05Z", "start")) // 60_000
    found = times("FREQ=MINUTELY;INTERVAL=7", 1, timezone="UTC", starts_at="1971-02-03T04:05:06Z")
    assert found == [f"2027-01-01T00:0{-minutes % 7}:06"]


def test_a_start_between_seconds_rounds_up():
    assert times("FREQ=SECONDLY;INTERVAL=7", 2, starts_at="2027-01-05 23:59:55.2") == [
        "2027-01-05T23:59:56",
        "2027-01-06T00:00:03",
    ]


def test_a_date_that_comes_once_in_decades_is_found():
    found = times("FREQ=DAILY;BYMONTH=2;BYMONTHDAY=29;BYDAY=MO", 3)
    assert [time[:4] for time in found] == ["2044", "2072", "2112"]


@pytest.mark.parametrize(
    "rule", ["FREQ=YEARLY", "FREQ=MONTHLY;INTERVAL=12", "FREQ=WEEKLY;INTERVAL=52"]
)
def test_a_rule_ends_with_the_last_year(rule):
    assert times(rule, 3, starts_at="9998-12-30 09:00") == ["9998-12-30T09:00:00"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no RRULE"),
        ("every tuesday", "has a space"),
        ("WEEKLY", "'WEEKLY' is not NAME=VALUE"),
        ("BYDAY=TU", "needs FREQ"),
        ("FREQ=FORTNIGHTLY", "FREQ cannot be 'FORTNIGHTLY'"),
        ("FREQ=YEARLY;BYEASTER=0", "'BYEASTER' is not supported"),
        ("RSCALE=HEBREW;FREQ=YEARLY", "'RSCALE' is not supported"),
        ("FREQ=DAILY;FREQ=WEEKLY", "FREQ twice"),
        ("FREQ=DAILY;INTERVAL=0", "INTERVAL cannot be '0'"),
        ("FREQ=DAILY;INTERVAL=\N{ARABIC-INDIC DIGIT TWO}", "INTERVAL cannot be"),
        ("FREQ=DAILY;BYHOUR=1 2", "has a space"),
        ("FREQ=DAILY;BYHOUR=", "BYHOUR cannot be ''"),
        ("FREQ=DAILY;BYSECOND=60", "BYSECOND cannot be '60'"),
        ("FREQ=MONTHLY;BYMONTHDAY=0", "BYMONTHDAY cannot be '0'"),
        ("FREQ=MONTHLY;BYDAY=TUE", "BYDAY cannot be 'TUE'"),
        ("FREQ=MONTHLY;BYDAY=6TU", "a month has 5 weeks"),
        ("FREQ=WEEKLY;BYDAY=2TU", "a number in BYDAY needs"),
        ("FREQ=WEEKLY;BYMONTHDAY=1", "BYMONTHDAY cannot be used with FREQ=WEEKLY"),
        ("FREQ=MONTHLY;BYWEEKNO=1", "BYWEEKNO cannot be used"),
        ("FREQ=MONTHLY;BYSETPOS=1", "BYSETPOS needs"),
        ("FREQ=WEEKLY;WKST=XX", "WKST cannot be"),
        ("FREQ=DAILY;COUNT=2;UNTIL=20280101", "both COUNT and UNTIL"),
        ("FREQ=DAILY;UNTIL=2028-01-01", "UNTIL cannot be"),
        ("FREQ=DAILY;UNTIL=20280230", "does not exist"),
        ("FREQ=DAILY;COUNT=100000", "COUNT is not reached"),
        ("FREQ=DAILY;BYHOUR=" + "1," * 64 + "1", "the limit is 64"),
        ("FREQ=DAILY;BYHOUR=" + "1," * 500, "the limit is 1,000"),
        pytest.param("x" * 64_001, "the limit is 64,000", id="long"),
        ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "never fires"),
        ("FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30;COUNT=2", "never fires"),
        ("FREQ=DAILY;INTERVAL=7;BYDAY=WE", "never fires"),
        ("FREQ=HOURLY;INTERVAL=2;BYHOUR=10", "never fires"),
        ("FREQ=DAILY;UNTIL=20260101", "never fires"),
        ("RRULE:FREQ=DAILY\nRRULE:FREQ=WEEKLY", "second RRULE"),
        ("RRULE;X-A=1:FREQ=DAILY", "'X-A=1'"),
        ("RRULE:FREQ=DAILY\nRDATE:20270109T090000Z", "'RDATE' is not supported"),
        ("RRULE:FREQ=DAILY\nEXRULE:FREQ=WEEKLY", "'EXRULE' is not supported"),
        ("RRULE:FREQ=DAILY\nEXDATE;VALUE=PERIOD:20270109T090000Z/PT1H", "'VALUE=PERIOD' in EXDATE"),
        (f"{START}\n{START}\n{RULE}", "DTSTART twice"),
        (f"{START.replace('0900', '1000')}\n{RULE}", "but starts_at is not"),
        (f"{START.replace('Berlin', 'London')}\n{RULE}", "but timezone is 'Europe/Berlin'"),
        (f"DTSTART;TZID=Eastern Standard Time:20270105T090000\n{RULE}", "'America/New_York'"),
    ],
)
def test_a_bad_rule_is_refused_by_name(text, words):
    with pytest.raises(Invalid, match=re.escape(words)) as error:
        times(text, 1)
    assert error.value.field == "schedule.rrule"


@pytest.mark.parametrize(
    ("written", "field", "words"),
    [
        ({"rrule": RULE}, "schedule.starts_at", "is needed with rrule"),
        ({"rrule": RULE, "cron": "@daily"}, "schedule", "cron and rrule"),
        ({"rrule": f"DTSTART:20270105T090000\n{RULE}"}, "schedule.rrule", "has no zone"),
        ({"rrule": f"DTSTART:00010101T000000Z\n{RULE}"}, "schedule.rrule", "out of range"),
        ({"rrule": "DTSTART:20260101T000000Z\nFREQ=DAILY;COUNT=9"}, "schedule.rrule", "ahead"),
        (
            {**BERLIN, "rrule": "FREQ=HOURLY", "starts_at": "2027-03-28 02:30"},
            "schedule.rrule",
            "the clocks in Europe/Berlin skip",
        ),
    ],
)
def test_a_rule_needs_a_start_and_an_occurrence_ahead(written, field, words):
    with pytest.raises(Invalid, match=words) as error:
        Timetable(read_schedule(**written), NOW, 0).require_occurrence_ahead(NOW)
    assert error.value.field == field


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (RULE, "At 09:00 every 2 weeks on Tuesday"),
        ("FREQ=DAILY;INTERVAL=3;COUNT=4", "At 09:00 every 3 days, 4 times"),
        ("FREQ=DAILY;BYHOUR=8,20;UNTIL=20270301", "At 08:00 and 20:00 every day, until 2027-03-01"),
        ("FREQ=MONTHLY", "At 09:00 every month on the 5th day"),
        ("FREQ=MONTHLY;BYMONTHDAY=15,-1", "At 09:00 every month on the 15th and last day"),
        (
            "FREQ=MONTHLY;BYDAY=-1FR,1MO",
            "At 09:00 every month on the first Monday and the last Friday",
        ),
        (
            "FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13",
            "At 09:00 every month on the 13th day if that is Friday",
        ),
        (
            "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-2",
            "At 09:00 every month on Monday to Friday, "
            "but only the second-to-last of these in each month",
        ),
        ("FREQ=YEARLY", "At 09:00 every year on the 5th day in January"),
        ("FREQ=YEARLY;BYYEARDAY=111", "At 09:00 every year on the 111th day of the year"),
        ("FREQ=YEARLY;BYWEEKNO=20;BYDAY=MO", "At 09:00 every year on Monday in the 20th week"),
        ("FREQ=HOURLY;BYMINUTE=5,35", "Every hour at minutes 5 and 35"),
        (
            "FREQ=MINUTELY;INTERVAL=20;BYHOUR=9,10,11;UNTIL=20270301T120000Z",
            "Every 20 minutes during hours 9 to 11, until 2027-03-01 12:00 UTC",
        ),
    ],
)
def test_a_rule_in_words(rule, words):
    described = describe(read_schedule(rrule=rule, **BERLIN))
    assert described == f"{words}, starting 2027-01-05 09:00 Europe/Berlin"
