"""Any version of a job can be read and restored, also after the job was deleted."""

from playwright.sync_api import expect

from tests.infra.dashboard.records import put_job
from tests.infra.dashboard.steps import button, field, follow, press, refresh_until_shown


def test_an_earlier_version_and_a_deleted_job_are_restored(page, visit, api):
    put_job(api, "job", payload="first")
    api.patch("/jobs/job", {"payload": "second"}).expect(200)
    visit("/jobs/job?tab=changes")
    follow(page, "Version 1")
    expect(field(page, "Payload")).to_have_text('"first"')

    press(page, "Restore this version")
    api.patch("/jobs/job", {"payload": "made while the question is open"}).expect(200)
    press(page, "Restore it")
    expect(page.locator(".notice")).to_contain_text("It has changed meanwhile")
    refresh_until_shown(page, "The present one is 3")
    press(page, "Restore this version")
    press(page, "Restore it")
    expect(button(page, "Run now")).to_be_visible()
    assert api.get("/jobs/job").json["payload"] == "first"

    api.delete("/jobs/job").expect(204)
    visit("/jobs/job")
    refresh_until_shown(page, "This job was deleted")
    press(page, "Restore")
    press(page, "Restore it")
    expect(button(page, "Resume")).to_be_visible()
    assert api.get("/jobs/job").json["payload"] == "first"
