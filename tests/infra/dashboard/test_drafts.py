"""What is typed into a form is not lost, and is not saved twice."""

import pytest
from playwright.sync_api import expect

from tests.infra.dashboard.records import wait_for_history
from tests.infra.dashboard.steps import (
    field,
    fill,
    follow,
    lose_next_answer,
    press,
    switch_tenant,
    wait_in_browser,
)

TYPED = {"Id": "job", "URL": "https://example.com/?key=s3cret", "Payload": '"s3cret"'}


def expect_typed(page, values):
    for label, value in values.items():
        expect(field(page, label)).to_have_value(value)


def test_a_draft_outlasts_moves_and_is_stored_nowhere(page, visit, api):
    visit("/jobs")
    follow(page, "New job")
    press(page, "Add a header")
    typed = TYPED | {"Header name": "X-Key", "Header value": "s3cret"}
    fill(page, typed)

    press(page, "Use UTC")
    expect_typed(page, typed)
    page.go_back()
    follow(page, "New job")
    expect_typed(page, typed)
    switch_tenant(page, "another")
    expect(page.locator(".title")).to_contain_text("another")
    expect_typed(page, typed)
    kept = "JSON.stringify([location.href, history.state, localStorage, sessionStorage])"
    assert "s3cret" not in page.evaluate(kept)

    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.type), dialog.dismiss()))
    page.evaluate("setTimeout(() => location.reload())")
    wait_in_browser(page, lambda: questions == ["beforeunload"])
    expect_typed(page, typed)

    follow(page, "Discard")
    follow(page, "New job")
    expect(field(page, "URL")).to_have_value("")


@pytest.mark.parametrize("job_id", ["job", ""])
def test_create_finds_its_own_job_after_a_lost_answer(page, visit, api, job_id):
    visit("/new-job")
    fill(page, TYPED | {"Id": job_id, "Cron expression": "@yearly"})
    lose_next_answer(page, "**/v1/tenants/**")
    press(page, "Create the job")
    expect(page.get_by_role("alert")).to_contain_text("It may have been saved")
    press(page, "Create the job")
    expect(page.get_by_role("button", name="Run now")).to_be_visible()
    wait_for_history(api)
    [job] = api.get("/jobs").json["items"]
    assert page.url.endswith(f"/jobs/{job['id']}")


def test_a_change_after_a_lost_answer_makes_no_second_job_unasked(page, visit, api):
    visit("/new-job")
    fill(page, TYPED | {"Id": "", "Cron expression": "@yearly"})
    lose_next_answer(page, "**/v1/tenants/**")
    press(page, "Create the job")
    expect(page.get_by_role("alert")).to_contain_text("It may have been saved")
    field(page, "Description").fill("changed")
    press(page, "Create the job")
    expect(page.get_by_role("alert")).to_contain_text("Your earlier try did create the job")
    assert api.post("/batch/jobs/delete", {"all": True}, dry_run=True).json == {"jobs": 1}
