"""One save marks every fault at its own control, and a correction clears its mark."""

import re

from playwright.sync_api import expect

from tests.infra.dashboard.records import put_job
from tests.infra.dashboard.steps import field, fill, press


def expect_marked(page, faults):
    """`faults` has a part of the message for each label."""
    for label, message in faults.items():
        expect(field(page, label).last).to_have_attribute("aria-invalid", "true")
        expect(field(page, label).last).to_have_accessible_description(re.compile(message))
    expect(page.locator(".fault")).to_have_count(len(faults))


def test_the_forms_own_faults_and_the_apis_are_marked_together(page, visit, api):
    visit("/new-job")
    for add, label, names in (
        ("Add a label", "Label", ["team", "team "]),
        ("Add a header", "Header", ["X-Key", "x-key"]),
    ):
        for name in names:
            press(page, add)
            page.keyboard.type(name)
            field(page, f"{label} value").last.fill("value")
    more = page.get_by_text("Retries, overlap, outages and failures")
    more.click()
    fill(page, {"Id": "no good", "Payload": '1, "priority": "high"'})
    fill(page, {"Timeout (seconds)": "soon", "Most attempts": "101"})
    more.click()
    press(page, "Create the job")

    faults = {
        "Id": "letters, digits",
        "Label name": "already a label named “team”",
        "URL": "Fill this in",
        "Header name": "already a header named “x-key”",
        "Payload": "not JSON",
        "Timeout (seconds)": '"soon" is not allowed',
        "Most attempts": "101 is not allowed",
    }
    expect_marked(page, faults)
    expect(field(page, "Id")).to_be_focused()
    corrections = ["job", "env", "https://example.com/", "X-Other", "1", "60", "3"]
    for label, correction in zip(list(faults), corrections, strict=True):
        field(page, label).last.fill(correction)
        del faults[label]
        expect_marked(page, faults)
    expect(page.get_by_role("alert")).to_have_count(0)
    press(page, "Create the job")
    expect(page.get_by_role("heading", name="job", exact=True)).to_be_visible()
    assert api.get("/jobs/job").json["labels"] == {"team": "value", "env": "value"}


def test_a_wrong_cron_zone_url_and_payload_are_marked_at_once(page, visit):
    visit("/new-job")
    typed = {"Cron expression": "0 25 * * *", "Time zone": "Mars", "URL": "ftp://x", "Payload": "{"}
    fill(page, typed)
    press(page, "Create the job")
    expect_marked(page, dict(zip(typed, ["25", "Mars", "https://", "not JSON"], strict=True)))


def test_messages_use_the_forms_words_and_go_when_another_field_mends_them(page, visit, api):
    put_job(api, "taken")
    visit("/new-job")
    field(page, "Cron expression").fill("@every 5m")
    expect(field(page, "Preview")).to_contain_text("use “Every (seconds)” for a fixed rate")
    page.get_by_text("Start, end, jitter and exceptions").click()
    fill(page, {"Id": "taken", "Cron expression": "@daily", "URL": "https://example.com/"})
    fill(page, {"Starts at": "2090-02-01 00:00", "Ends at": "2090-01-01 00:00"})
    press(page, "Create the job")
    expect_marked(page, {"Ends at": "is before “Starts at”"})
    field(page, "Starts at").clear()
    expect_marked(page, {"Id": "A job with this id exists"})
