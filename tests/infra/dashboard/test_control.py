"""Running a job with another payload, pausing it until a time, and why its runs wait."""

from playwright.sync_api import expect

from tests.infra.dashboard.records import backfill, lease, put_job, put_minutely_job, run_ids
from tests.infra.dashboard.steps import (
    button,
    field,
    fill,
    follow,
    lose_next_answer,
    press,
    refresh_until,
    row_of,
    rows,
)


def test_a_run_gets_another_payload_once_and_waits_for_a_worker(page, visit, api):
    put_job(api, "job", payload="usual")
    visit("/jobs/job")
    press(page, "With a payload…")
    expect(field(page, "Payload")).to_have_value('"usual"')
    field(page, "Payload").fill('{"price": 1.10')
    press(page, "Run it")
    expect(field(page, "Payload")).to_have_attribute("aria-invalid", "true")
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    press(page, "With a payload…")
    field(page, "Payload").press("End")
    page.keyboard.type("}")
    lose_next_answer(page, "**/trigger")
    press(page, "Run it")
    expect(page.get_by_role("dialog")).to_contain_text("It may have been started")
    press(page, "Run it")
    expect(button(page, "With a payload…")).to_be_focused()

    [run_id] = run_ids(api)
    visit(f"/runs/{run_id}")
    expect(field(page, "The run's payload")).to_have_text('{"price": 1.10}')
    expect(page.locator(".waits")).to_contain_text("Waits for a worker")
    follow(page, "See the queue")
    workers = rows(page).filter(has_text="work").get_by_role("cell").nth(1)
    expect(workers).to_have_text("None")

    def is_counted():
        api.post("/queues/work/leases", {"worker": "one", "wait_seconds": 0}).expect(200)
        return workers.inner_text() == "1"

    refresh_until(page, is_counted)
    assert api.get("/jobs/job").json["payload"] == "usual"


def test_a_job_is_paused_until_a_time_and_its_runs_say_what_they_wait_for(page, visit, api):
    put_minutely_job(api, "job", overlap="queue")
    backfill(api, "job", 2)
    [running] = [run["run_id"] for run in lease(api)]
    [waiting] = run_ids(api) - {running}
    visit(f"/runs/{waiting}")
    follow(page, "See the job's open runs")
    expect(row_of(page, waiting)).to_contain_text("Waits for an earlier run")
    expect(row_of(page, running)).to_contain_text("Running")

    press(page, "Pause until…")
    until = "At (Europe/Berlin)"
    fill(page, {until: "2020-01-04T09:00", "Note": "The partner is moving"})
    press(page, "Pause the job")
    expect(field(page, until)).to_have_attribute("aria-invalid", "true")
    year = int(api.get("/jobs/job").json["created_at"][:4]) + 1
    field(page, until).fill(f"{year}-01-04T09:00")
    press(page, "Pause the job")
    expect(page.locator(".summary")).to_contain_text("The partner is moving")
    assert api.get("/jobs/job").json["paused_until"] == f"{year}-01-04T08:00:00.000Z"

    visit(f"/runs/{waiting}")
    follow(page, "Go to the job")
    expect(button(page, "Resume")).to_be_visible()
