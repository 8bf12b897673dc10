"""Recurrence rules and counts on the command line."""

from pathlib import Path

FILE = """\
jobs:
  a:
    schedule:
      rrule: |
        DTSTART;TZID=Europe/Berlin:20490316T090000
        RRULE:FREQ=WEEKLY;INTERVAL=2
      count: 3
    target: {type: queue, queue: q}
"""


def test_the_flags_set_a_rule_and_a_count(cli):
    cli("jobs add a --rrule freq=daily --starts-at 2049-01-05T09:00Z --count 3 --queue q")
    assert "FREQ=DAILY (UTC)" in cli("jobs show a").stdout
    schedule = cli.json("jobs edit a --cron @daily --count 4")["schedule"]
    assert (schedule.get("rrule"), schedule["count"]) == (None, 4)


def test_pasted_lines_apply_once(cli):
    assert "1 created" in cli("apply -", input=FILE).stdout
    assert "1 unchanged" in cli("apply -", input=FILE).stdout
    changed = cli("apply - --dry-run", input=FILE.replace("count: 3", "count: 4")).stdout
    assert "schedule.count: 3 -> 4" in changed


def test_preview_takes_a_rule_and_warns(offline):
    rule = "FREQ=MONTHLY --starts-at 2027-01-05T09:00Z --after 2027-01-01"
    found = offline.json(f"preview {rule} --count 2 --except 2027-02-05")
    assert found["times"] == ["2027-01-05T09:00:00.000Z", "2027-03-05T09:00:00.000Z"]
    assert "February 2027" in found["warnings"][0]


def test_the_documented_file_applies_once_and_exports_with_no_change(cli):
    page = (Path(__file__).parents[3] / "docs/schedules.md").read_text()
    file = page.partition("```yaml\n")[2].partition("```")[0]
    assert "6 created" in cli("apply -", input=file).stdout
    for again in (file, cli("export").stdout):
        assert "6 unchanged" in cli("apply -", input=again).stdout


def test_the_flags_name_a_calendar(cli, api):
    api.put("/calendars/office", {"closed_weekdays": ["SUN"]}).expect(201)
    added = cli.json("jobs add a --cron @yearly --calendar office --on-closed-day NEXT --queue q")
    assert (added["schedule"]["calendar"], added["schedule"]["on_closed_day"]) == ("office", "next")
    assert "on_closed_day" not in cli.json("jobs edit a --unset schedule.calendar")["schedule"]
