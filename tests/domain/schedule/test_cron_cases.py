import json
from pathlib import Path

import pytest

from domain.errors import Invalid
from domain.schedule.instants import parse_instant
from domain.schedule.preview import preview
from domain.schedule.reading import read_schedule
from domain.schedule.timetable import Timetable

LINES = Path(__file__).with_name("cron-cases.jsonl").read_text().splitlines()
CASES = [json.loads(line) for line in LINES]
NOW = parse_instant("2027-01-01T00:00Z", "now")

MESSAGE_BY_CAUSE = {
    "never fires": "never fires",
    "needs 5, 6 or 7 fields": "needs 5, 6 or 7 fields",
    "text after the schedule": "'/usr/bin/backup' is text after the schedule",
    "hour out of range": "hour '24' is out of range; write 0 to 23",
    "minute step out of range": "does not fit the minute field; write 1 to 60",
    "step larger than the field": "use every_seconds",
    "weekday occurrence out of range": "write #1 to #5",
    "malformed minute": "set jitter_seconds",
    "numeric weekday in a Quartz-style expression; use names": "write names",
    "L in the weekday field needs a weekday": "write 'FRIL'",
    "weekday step needs an explicit range": "give it a range",
    "AWS syntax": "is AWS syntax",
    "? outside the two day fields (AWS field order)": "for an AWS expression",
    "zone prefix that is invalid or contradicts timezone": "keep one of them|not an IANA",
    "unsupported macro": "use (every|delay)_seconds",
    "zone abbreviation that ignores daylight saving": "daylight saving.*America/New_York",
    "not an IANA time zone": "not an IANA time zone.*(America/Chicago|Etc/GMT-2)",
}


def cases_with(key):
    return [pytest.param(case, id=case["name"]) for case in CASES if key in case]


@pytest.mark.parametrize("case", cases_with("next"))
def test_an_expression_gives_its_occurrences(case):
    schedule = read_schedule(cron=case["cron"], timezone=case["timezone"])
    after = parse_instant(case["after"], "after")
    expected = [parse_instant(text, "next") for text in case["next"]]
    timetable = Timetable(schedule, after, 0)

    assert preview(schedule, after, len(expected)) == expected
    assert [timetable.next_after(instant) for instant in [after, *expected[:-1]]] == expected
    assert timetable.count(after, expected[-1]) == len(expected)
    assert timetable.last(after, expected[-1] - 1) == expected[-2]


@pytest.mark.parametrize("case", cases_with("refused"))
def test_an_expression_is_refused_for_its_cause(case):
    message = MESSAGE_BY_CAUSE[case["refused"]]
    written = {"cron": case["cron"], "timezone": case["timezone"]}

    with pytest.raises(Invalid, match=message) as error:
        Timetable(read_schedule(**written), NOW, 0).require_occurrence_ahead(NOW)
    with pytest.raises(Invalid, match=message):
        preview(read_schedule(**written), NOW, 5)

    at_fault = "timezone" if case["name"].startswith("zone-") else "cron"
    assert error.value.field == f"schedule.{at_fault}"
