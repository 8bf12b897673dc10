from datetime import UTC, date, datetime

import pytest

from tickwell_client import Client

FILE = """\
calendars:
  2027: {closed_weekdays: [SAT, SUN], closed_dates: [2090-12-24, 2090-12-27/2090-12-31]}
jobs:
  a:
    schedule: {cron: "@yearly", calendar: 2027, on_closed_day: next}
    target: {type: queue, queue: q}
"""


def actions(plan):
    return [each["action"] for section in ("calendars", "jobs") for each in plan[section]]


def test_a_calendar_is_filled_with_holidays_named_shown_and_deleted(cli):
    cli("calendars set office --closed-weekdays sat,sun --dry-run")
    cli("calendars show office", 3)
    said = cli("calendars set office --closed-weekdays sat,sun").stdout
    assert said == "Saved office: closed on SAT, SUN and on no date.\n"
    made = cli.json(
        "calendars set office --holidays us --years 2027-2036 --closed-dates 2027-03-01"
    )
    assert made["closed_weekdays"] == ["SAT", "SUN"]
    assert {"2027-03-01", "2027-07-05", "2036-12-25"} < set(made["closed_dates"])
    assert "from 2027-01-01 to 2036-12-25" in cli("calendars list").stdout
    assert "2027-07-04 2027-07-05" in cli("calendars show office").stdout
    assert cli.json("calendars set office --closed-weekdays ''") == {**made, "closed_weekdays": []}
    cli("jobs add a --every 1h --queue q --calendar office")
    assert "the job a names" in cli("calendars delete office", 1).stderr
    cli("jobs delete a")
    cli("calendars delete office")
    assert cli.json("calendars list") == []


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--holidays US", "together"),
        ("--holidays US --years 2036-2027", "not a year or a range"),
        ("--holidays XX --years 2027", "'XX' is not known"),
        ("--holidays DE-XX --years 2027", "its parts are: BB"),
        ("--holidays US --years 2099-2200", "narrow --years"),
    ],
)
def test_holidays_that_are_not_known_are_refused(offline, options, complaint):
    assert complaint in offline(f"calendars set office {options}", 2).stderr


def test_apply_makes_a_calendar_before_its_jobs_and_export_gives_both_back(cli):
    shown = cli("apply - --dry-run", input=FILE).stdout
    assert "+ calendar 2027  closed on SAT, SUN and on 2090-12-24, 2090-12-27/2090-12-31" in shown
    assert cli.json("calendars list") == []
    cli("apply -", input=FILE)
    assert cli.json("jobs show a")["schedule"]["on_closed_day"] == "next"
    assert actions(cli.json("apply -", input=FILE.replace("SAT, ", ""))) == ["update", "keep"]
    assert actions(cli.json("apply - --prune", input=cli("export").stdout)) == ["keep", "keep"]
    assert actions(cli.json("apply - --prune", input="jobs: []\ncalendars: []")) == ["delete"] * 2
    assert cli.json("calendars list") == []


def test_a_faulty_file_makes_no_calendar(cli):
    assert "<stdin>:2: 2027: closed_weekdays" in cli("apply -", 1, FILE.replace("SAT", "S")).stderr
    errors = cli("apply -", 1, FILE.replace("next", "later")).stderr
    assert "<stdin>:5: a: schedule.on_closed_day" in errors
    assert cli.json("calendars list") == []


def test_the_client_takes_dates_and_previews_a_schedule_under_them(node, tenant):
    with Client(node.url, tenant=tenant) as client:
        client.put_calendar("office", closed_dates=[date(2090, 1, 2), "2090-01-03/2090-01-04"])
        schedule, after = {"cron": "@daily", "calendar": "office"}, datetime(2090, 1, 1, tzinfo=UTC)
        assert client.preview_schedule(schedule, after=after, count=1).times == [
            after.replace(day=5)
        ]
