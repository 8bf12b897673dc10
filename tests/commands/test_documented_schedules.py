"""The jobs of docs/schedules.md, run on a stepped cell from 15 January 2027 on."""

import re
from pathlib import Path

import pytest
import yaml

from domain.schedule.instants import parse_instant
from infra.web.schemas.schedules import ScheduleSchema
from tests.support.stepped import SUCCEEDED

PAGE = (Path(__file__).parents[2] / "docs/schedules.md").read_text()
FILE = yaml.load(re.findall("```yaml\n(.*?)```", PAGE, re.DOTALL)[0], yaml.BaseLoader)

# Each job's runs in UTC, from a time on. Berlin's clocks go forward on 28 March.
RUNS = {
    "fortnightly-review": ("03-10", ["03-16T08", "03-30T07", "04-13T07"]),
    "every-three-days": ("03-25", ["03-26T07", "03-29T06", "04-01T06"]),
    "month-end-close": ("04-01", ["04-30T21", "05-28T21", "06-30T21", "07-30T21"]),
    "morning-report": ("05-28", ["05-28T11", "06-01T11", "06-02T11"]),
    "three-reminders": ("01-15", ["01-15T09", "01-16T09", "01-17T09"]),
    "customer-meeting": ("01-15", ["02-09T20", "04-13T19", "05-11T19"]),
}


def test_every_job_on_the_page_is_run():
    assert FILE["jobs"].keys() == RUNS.keys()


@pytest.mark.parametrize("job_id", RUNS)
def test_a_documented_job_runs_when_the_page_says(cell, job_id):
    for name, days in FILE["calendars"].items():
        cell.put_calendar(*days["closed_dates"], weekdays=days["closed_weekdays"], name=name)
    since, hours = RUNS[job_id]
    cell.advance(parse_instant(f"2027-{since}T00:00Z", "since") - cell.now)
    written = FILE["jobs"][job_id]["schedule"]
    written = written | {key: int(written[key]) for key in written.keys() & {"count"}}
    cell.put(ScheduleSchema().load(written))
    for hour in hours:
        at = parse_instant(f"2027-{hour}:00Z", "hour")
        assert cell.deliver(at - 1 - cell.now) == []
        (attempt,) = cell.deliver(1)
        assert attempt.scheduled_at == at
        cell.report([attempt], SUCCEEDED)
    assert cell.job().status == ("completed" if "count" in written else "active")
