"""A list keeps its place, and its filters take what people type."""

from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.infra.dashboard.records import (
    backfill,
    put_job,
    put_jobs,
    put_minutely_job,
    wait_for_history,
)
from tests.infra.dashboard.steps import (
    button,
    field,
    follow,
    holding,
    press,
    refresh_until_shown,
    rows,
)


def names(page):
    return rows(page).locator(".name")


def test_a_list_is_paged_by_keyboard_and_keeps_its_place(page, visit, api):
    ids = [f"job-{number:03}" for number in range(200)]
    put_jobs(api, [*ids, "other"])
    visit("/jobs?q=job")
    button(page, "Next").focus()
    with holding(page, "**/jobs?*cursor*"):
        for _ in range(3):
            page.keyboard.press("Enter")
    expect(names(page)).to_have_text(ids[150:])
    expect(button(page, "Next")).to_be_focused()

    for come_back in (page.go_back, lambda: follow(page, "Jobs")):
        follow(page, "job-199")
        expect(page.get_by_role("heading", name="job-199")).to_be_visible()
        come_back()
        expect(page.get_by_role("table", name="Jobs").get_by_text("job-199")).to_be_in_viewport()
    page.reload()
    expect(field(page, "Search")).to_have_value("job")
    expect(page.get_by_text("Page 4")).to_be_visible()
    expect(names(page)).to_have_text(ids[150:])

    api.post("/batch/jobs/delete", {"ids": ids[150:]}).expect(202)
    wait_for_history(api)
    page.mouse.move(0, 0)
    refresh_until_shown(page, "Page 3")
    expect(names(page)).to_have_text(ids[100:150])
    press(page, "Previous")
    expect(names(page)).to_have_text(ids[50:100])
    page.keyboard.press("/")
    page.keyboard.press("Control+A")
    page.keyboard.type("b-007")
    expect(names(page)).to_have_text(["job-007"])


def test_the_label_filter_takes_what_people_type(page, visit, api):
    put_job(api, "both", labels={"team": "sales", "env": "prod"})
    put_job(api, "odd", labels={"note": "a, b: c"})
    put_job(api, "one", labels={"team": "sales", "cost centre": "north sea"})
    visit("/jobs")
    for typed, found in {
        "team: sales": ["both", "one"],
        "team:sales env:prod": ["both"],
        "cost centre:north sea": ["one"],
        "team : sales, env:prod": ["both"],
        "team": ["both", "odd", "one"],
    }.items():
        field(page, "Labels").fill(typed)
        page.keyboard.press("Enter")
        expect(names(page)).to_have_text(found)
    expect(page.get_by_role("search")).to_contain_text("A label needs a name and a value")

    follow(page, "odd")
    follow(page, "note:a, b: c")
    expect(names(page)).to_have_text(["odd"])
    press(page, "Clear the filters")
    expect(names(page)).to_have_count(3)


def test_runs_are_found_by_part_of_an_id_and_between_two_times(page, visit, api):
    put_minutely_job(api, "sync-inventory")
    backfill(api, "sync-inventory", 10)
    wait_for_history(api)
    newest = datetime.fromisoformat(api.get("/runs").json["items"][0]["scheduled_at"])
    visit("/runs")
    field(page, "Job id").fill("invent")
    press(page, "sync-inventory")
    expect(rows(page)).to_have_count(10)

    press(page, "Use UTC")
    field(page, "Scheduled").select_option(label="Between two times")
    for label, minutes, count in (("From", 5, 6), ("Until", 1, 4)):
        time = newest.astimezone(UTC) - timedelta(minutes=minutes)
        field(page, label).fill(f"{time:%Y-%m-%dT%H:%M}")
        expect(rows(page)).to_have_count(count)
    press(page, "Use Europe/Berlin")
    expect(field(page, "Until")).not_to_have_value(f"{time:%Y-%m-%dT%H:%M}")
    expect(rows(page)).to_have_count(4)
