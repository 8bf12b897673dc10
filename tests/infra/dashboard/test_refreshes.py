"""Pages update while the user points, tabs, selects and types, and disturb none of that."""

from playwright.sync_api import expect

from tests.infra.dashboard.records import put_jobs, run_ids, run_once, wait_for_history
from tests.infra.dashboard.steps import (
    button,
    field,
    refresh_until,
    refresh_until_shown,
    row_of,
    rows,
)


def test_rows_hold_still_under_the_pointer_and_the_header_says_so(page, visit, api):
    put_jobs(api, ["first", "second"])
    first = run_once(api, "first")
    visit("/dead-letters")
    button(page, "Retry").hover()
    place = button(page, "Retry").bounding_box()

    second = run_once(api, "second")
    wait_for_history(api)
    refresh_until_shown(page, "1 new row once the pointer leaves")
    expect(rows(page)).to_have_count(1)
    page.mouse.down()
    page.mouse.up()
    expect(button(page, "Retried")).to_be_visible()
    assert run_ids(api, status="failed") == {second}
    refresh_until(page, page.locator("tr.departed").is_visible)
    assert row_of(page, first).get_by_role("button").bounding_box()["y"] == place["y"]

    page.mouse.move(0, 0)
    expect(rows(page).locator(".name")).to_have_text(["second"])


def test_the_focus_stays_with_its_row_while_the_user_tabs(page, visit, api):
    put_jobs(api, ["older", "old", "new"])
    older, old = run_once(api, "older"), run_once(api, "old")
    visit("/dead-letters")
    expect(button(page, "Retry")).to_have_count(2)
    row_of(page, old).locator(".name").focus()

    new = run_once(api, "new")
    wait_for_history(api)
    refresh_until(page, lambda: rows(page).count() == 3)
    page.keyboard.press("Tab")
    expect(row_of(page, old).get_by_role("button")).to_be_focused()
    page.keyboard.press("Enter")
    expect(button(page, "Retried")).to_be_focused()
    assert run_ids(api, status="failed") == {older, new}

    refresh_until(page, page.locator("tr.departed").is_visible)
    page.keyboard.press("Tab")
    expect(row_of(page, older).get_by_role("link").first).to_be_focused()
    expect(rows(page).locator(".name")).to_have_text(["new", "older"])


def test_typing_goes_on_at_the_caret_through_a_refresh(page, visit, api):
    put_jobs(api, ["sync-a"])
    visit("/jobs")
    field(page, "Search").press_sequentially("snc")
    expect(page.get_by_text("No job matches")).to_be_visible()
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")

    put_jobs(api, ["snc", "sync-b"])
    wait_for_history(api)
    refresh_until(page, lambda: rows(page).count() == 1)
    page.keyboard.type("y")
    expect(field(page, "Search")).to_have_value("sync")
    expect(rows(page).locator(".name")).to_have_text(["sync-a", "sync-b"])


def test_tiles_update_while_a_chart_is_read_and_text_is_selected(page, visit, api):
    put_jobs(api, ["job"])
    run_once(api, "job", "succeeded")
    visit()
    page.get_by_text("Lateness, 99th").select_text()
    page.get_by_role("group", name="Runs by status").hover()
    expect(page.locator(".reading")).to_be_visible()
    expect(page.get_by_text("100%")).to_be_visible()

    run_once(api, "job")
    wait_for_history(api)
    refresh_until_shown(page, "50%")
    expect(page.locator(".reading")).to_be_visible()
    assert page.evaluate("getSelection().toString()") == "Lateness, 99th"
