"""Throttles and calendars, and the jobs that name them."""

import re

from playwright.sync_api import expect

from tests.infra.dashboard.records import lease, put_job
from tests.infra.dashboard.steps import field, fill, follow, lose_next_answer, press, rows


def test_a_throttle_is_made_holds_a_run_and_is_raised_from_that_runs_page(page, visit, api):
    api.put("/throttles/taken", {"max_in_flight": 7}).expect(201)
    visit("/throttles")
    follow(page, "New throttle")
    fill(page, {"Name": "taken", "Most at a time": "0"})
    press(page, "Create the throttle")
    expect(field(page, "Name")).to_have_accessible_description(re.compile("this name exists"))
    field(page, "Name").fill("partner")
    press(page, "Create the throttle")
    expect(rows(page)).to_contain_text(["0, holds all", "7"])

    put_job(api, "job", throttle="partner")
    run = api.post("/jobs/job/trigger").expect(202)
    visit(f"/runs/{run['id']}")
    follow(page, "See partner")
    press(page, "Delete")
    press(page, "Delete the throttle")
    expect(page.locator(".notice")).to_contain_text("That cannot be done")

    field(page, "Most at a time").fill("2")
    api.put("/throttles/partner", {"max_in_flight": 0, "max_starts_per_second": 5}).expect(200)
    press(page, "Save changes")
    expect(field(page, "Most starts a second")).to_have_value("5")
    press(page, "Save changes")
    expect(page.get_by_role("table", name="Throttles")).to_be_visible()
    stored = api.get("/throttles/partner").json
    assert (stored["max_in_flight"], stored["max_starts_per_second"]) == (2, 5)
    assert [leased["run_id"] for leased in lease(api)] == [run["id"]]


def test_a_calendar_is_made_and_moves_a_rule_built_from_plain_controls(page, visit, api):
    visit("/new-calendar")
    fill(page, {"Name": "office", "Closed dates": "2090-01-17\n2090-01-18/2090-01-20\n"})
    for day in ("Sunday", "Saturday"):
        field(page, day).check()
    lose_next_answer(page, "**/calendars/office")
    press(page, "Create the calendar")
    expect(page.get_by_role("alert")).to_contain_text("It is safe to try again")
    press(page, "Create the calendar")
    expect(rows(page)).to_contain_text("Sat, Sun")

    api.put("/throttles/partner", {}).expect(201)
    visit("/new-job")
    field(page, "Kind").select_option("rrule")
    field(page, "Unit").select_option("MONTHLY")
    field(page, "Place in the month").select_option("-1")
    expect(field(page, "Rule")).to_have_value("FREQ=MONTHLY;BYMONTHDAY=-1")
    field(page, "Day").select_option("FRI")
    expect(field(page, "Rule")).to_have_value("FREQ=MONTHLY;BYDAY=-1FR")
    field(page, "Rule").fill("FREQ=MONTHLY;BYDAY=MO,TU;BYSETPOS=2")
    expect(field(page, "Unit")).to_have_count(0)
    field(page, "Rule").fill("FREQ=WEEKLY")
    field(page, "Interval").fill("2")
    field(page, "Tuesday").check()
    for folded in ("Start, end, jitter and exceptions", "Retries, overlap, outages and failures"):
        page.get_by_text(folded).click()
    fill(page, {"Starts at": "2090-01-03 09:00", "Ends after (occurrences)": "3"})
    fill(page, {"Calendar": "office", "Throttle": "partner"})
    expect(page.locator("#calendars option")).to_have_text(["office"])
    field(page, "On a closed day").select_option("next")
    days = ["Tue 3 Jan 2090, 09:00", "Mon 23 Jan 2090, 09:00", "Tue 31 Jan 2090, 09:00"]
    expect(field(page, "Preview").get_by_role("listitem")).to_contain_text(days)

    field(page, "On failure, notify").select_option("queue")
    fill(page, {"Id": "job", "URL": "https://example.com/", "Queue": "alerts"})
    field(page, "Notify when late by (seconds)").fill("300")
    press(page, "Create the job")
    follow(page, "Edit")
    expect(field(page, "Tuesday")).to_be_checked()
    expect(field(page, "Interval")).to_have_value("2")
    job = api.get("/jobs/job").json
    assert job["schedule"] == {
        "rrule": "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU",
        "timezone": "Europe/Berlin",
        "starts_at": "2090-01-03T08:00:00.000Z",
        "count": 3,
        "calendar": "office",
        "on_closed_day": "next",
    }
    assert (job["throttle"], job["on_failure"]["late_after_seconds"]) == ("partner", 300)
