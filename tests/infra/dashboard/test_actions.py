"""A button does what was asked, once, to the job that is shown."""

from playwright.sync_api import expect

from tests.infra.dashboard.records import put_job, run_ids
from tests.infra.dashboard.steps import (
    button,
    field,
    follow,
    holding,
    lose_next_answer,
    press,
    refresh_until,
    rows,
    switch_tenant,
    wait_in_browser,
)


def slow_double_click(page, name, becomes):
    """The second click comes when the button takes presses again, as with a very quick node."""
    press(page, name)
    expect(button(page, becomes)).to_be_enabled()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def test_a_double_click_or_a_press_after_a_lost_answer_acts_once(page, visit, api):
    put_job(api, "job")
    visit("/jobs/job")
    button(page, "Run now").dblclick()
    expect(rows(page)).to_have_count(1)

    lose_next_answer(page, "**/trigger")
    press(page, "Run now")
    expect(page.locator(".notice")).to_contain_text("It may have been done")
    refresh_until(page, lambda: rows(page).count() == 2)
    with page.expect_response("**/trigger"):
        press(page, "Run now")

    slow_double_click(page, "Pause", becomes="Resume")
    assert len(run_ids(api)) == 2
    assert api.get("/jobs/job").json["status"] == "paused"


def test_a_late_answer_does_not_pull_the_page_back(page, visit, api):
    put_job(api, "job")
    visit("/jobs/job")
    press(page, "Delete")
    with (
        page.expect_response(lambda response: response.request.method == "DELETE"),
        holding(page, "**/jobs/job") as held,
    ):
        press(page, "Delete the job")
        wait_in_browser(page, lambda: any(each.request.method == "DELETE" for each in held))
        follow(page, "Jobs")
        follow(page, "New job")
    field(page, "Id").fill("next")
    expect(field(page, "Preview")).to_contain_text("At 09:00")
    assert page.url.endswith("/new-job")

    visit("/jobs/job?tab=definition")
    expect(page.get_by_text("This job was deleted.")).to_be_visible()
    expect(page.get_by_text("No definition")).to_be_visible()


def test_the_header_names_the_tenant_shown_and_notices_end_with_it(page, node, api):
    put_job(api, "job")
    page.goto(f"{node.url}/#/another/jobs")
    switch_tenant(page, "no good")
    expect(page.locator(".notice")).to_contain_text("“no good” is not a tenant's name")
    expect(field(page, "Tenant")).to_have_value("another")

    switch_tenant(page, f"{api.tenant} ")
    expect(field(page, "Tenant")).to_have_value(api.tenant)
    expect(page.locator(".notice")).to_have_count(0)
    refresh_until(page, lambda: rows(page).count() == 1)
    follow(page, "job")
    press(page, "Delete")
    expect(page.get_by_role("dialog")).to_contain_text(f"Delete job of the tenant {api.tenant}?")


def test_a_job_is_paused_resumed_and_deleted_by_keyboard(page, visit, api):
    put_job(api, "job")
    visit("/jobs")
    page.get_by_role("link", name="job", exact=True).press("Enter")
    button(page, "Pause").focus()
    page.keyboard.down("Enter")
    expect(button(page, "Resume")).to_be_focused()
    expect(button(page, "Resume")).to_be_enabled()
    page.keyboard.down("Enter")  # The key is still held, so this is a repeat.
    page.keyboard.up("Enter")
    assert button(page, "Resume").is_enabled()
    assert api.get("/jobs/job").json["status"] == "paused"
    page.keyboard.press("Enter")
    expect(button(page, "Pause")).to_be_focused()

    button(page, "Delete").press("Enter")
    expect(button(page, "Go back")).to_be_focused()
    page.keyboard.press("Escape")
    expect(button(page, "Delete")).to_be_focused()
    expect(button(page, "Delete")).to_be_enabled()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Jobs", exact=True)).to_be_visible()
    assert api.get("/jobs/job").status == 404


def test_a_run_is_cancelled_and_retried(page, visit, api):
    put_job(api, "job")
    run = api.post("/jobs/job/trigger").expect(202)
    visit(f"/runs/{run['id']}")
    press(page, "Cancel")
    press(page, "Cancel the run")
    expect(page.locator(".title")).to_contain_text("Cancelled")
    press(page, "Retry")
    expect(page.locator(".title")).to_contain_text("Waiting")
