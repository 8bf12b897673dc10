"""The form saves what it shows, and nothing else."""

import json
import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.infra.dashboard.records import put_job
from tests.infra.dashboard.steps import (
    field,
    fill,
    follow,
    press,
    refresh_until_shown,
    rows,
)
from tests.support.topics import records_of
from tests.support.waiting import wait_until

PAYLOAD = '{"id": 12345678901234567890123,\r\n "price":1.10, "payload": ["}\\",", "\\u0000"]}'
MORE = "Retries, overlap, outages and failures"


def save(page):
    press(page, "Save changes")
    expect(page.get_by_role("button", name="Run now")).to_be_visible()


def test_a_new_user_creates_a_job_with_a_kafka_target_and_sees_its_record(page, kafka_cluster):
    node = kafka_cluster.start()
    page.goto(node.url)
    follow(page, "New job")
    page.locator("main").get_by_label("Tenant").fill("acme")
    field(page, "Type").select_option("kafka")
    fill(page, {"Id": "nightly", "Topic": "events", "Payload": '{"price": 1.10}'})
    fill(page, {"Cron expression": "0 2 1 1 *", "Time zone": "Asia/Tokyo"})
    expect(field(page, "Preview").get_by_text("02:00 GMT+9")).to_have_count(5)
    page.keyboard.press("Enter")
    press(page, "Run now")
    rows(page).filter(has_text="Succeeded").get_by_role("link").click()
    expect(field(page, "Output of attempt 1")).to_contain_text("offset 0")

    [record] = records_of(kafka_cluster, "out.acme.events")
    assert record.value == b'{"price": 1.10}'
    stored = node.api.of("acme").get("/jobs/nightly").json
    assert stored["schedule"] == {"cron": "0 2 1 1 *", "timezone": "Asia/Tokyo"}


def test_an_edit_changes_only_what_was_edited(page, visit, api, receiver):
    headers = {"X-Kept": "secret", "X-Replaced": "old", "X-Tried": "same"}
    job = {
        "schedule": {"every_seconds": 86400.5, "except": ["2099-01-01"], "jitter_seconds": 5},
        "target": {"type": "http", "url": receiver.url, "headers": headers},
        "retry": {"max_attempts": 2, "give_up_on": [404]},
        "on_failure": {"notify": {"type": "queue", "queue": "alerts"}, "pause_after": 3},
        "labels": {"constructor": "two\nlines", "old": "x"},
        "description": ' "payload": 1,\r\n',
        "throttle": "partner",
    }
    api.put("/throttles/partner", {"max_in_flight": 1}).expect(201)
    body = f'{json.dumps(job)[:-1]}, "payload": {PAYLOAD}}}'
    before = api.put("/jobs/job", body=body.encode()).expect(201)
    visit("/jobs/job/edit")
    expect(field(page, "Payload")).to_have_value(PAYLOAD.replace("\r", ""))
    press(page, "Remove Label old")

    value = field(page, "Header value")
    expect(value).to_have_count(0)
    press(page, "Replace the value of X-Tried")
    press(page, "Save changes")
    expect(value).to_have_accessible_description("Enter a value, or remove the header.")
    press(page, "Keep the stored value of X-Tried")
    press(page, "Replace the value of X-Replaced")
    page.keyboard.type("new")
    expect(value).to_have_attribute("type", "password")
    press(page, "Add a header")
    page.keyboard.type("X-New")
    value.last.fill("added")
    save(page)
    press(page, "Run now")

    [request] = wait_until(lambda: receiver.requests)
    assert request.body == PAYLOAD.encode()
    expected = headers | {"X-Replaced": "new", "X-New": "added"}
    assert {name: request.headers[name] for name in expected} == expected
    after = api.get("/jobs/job").json
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {"labels", "target", "version", "updated_at"}
    assert after["labels"] == {"constructor": "two\nlines"}


def test_the_form_takes_in_a_newer_version_and_shows_what_will_be_saved(page, visit, api):
    put_job(api, "job", on_failure={"pause_after": 3})
    visit("/jobs/job/edit")
    page.get_by_text(MORE).click()
    fill(page, {"Cron expression": "0 9 2 2 *", "Queue": "mine", "Payload": "[1.10]"})
    field(page, "Pause after failures in a row").clear()
    press(page, "Add a label")
    fill(page, {"Label name": "mine", "Label value": "1"})

    alerts = {"type": "queue", "queue": "alerts"}
    theirs = {
        "schedule": {"timezone": "Asia/Tokyo"},
        "target": {"type": "kafka", "topic": "theirs"},
        "on_failure": {"notify": alerts},
        "labels": {"theirs": "2"},
    }
    api.patch("/jobs/job", theirs).expect(200)
    refresh_until_shown(page, "Changed meanwhile")
    press(page, "Save changes")
    expect(page.get_by_role("alert")).to_contain_text("now shows version 2 with your changes")
    assert api.get("/jobs/job").json["version"] == 2
    expect(field(page, "Preview").get_by_text("09:00 GMT+9")).to_have_count(5)
    expect(field(page, "On failure, notify")).to_have_value("queue")
    expect(field(page, "Type")).to_have_accessible_description(re.compile("has “Kafka topic” here"))

    save(page)
    stored = api.get("/jobs/job")
    assert stored.json["schedule"] == {"cron": "0 9 2 2 *", "timezone": "Asia/Tokyo"}
    assert stored.json["target"] == {"type": "queue", "queue": "mine"}
    assert stored.json["on_failure"]["notify"] == alerts
    assert stored.json["on_failure"]["pause_after"] is None
    assert stored.json["labels"] == {"mine": "1", "theirs": "2"}
    assert b"[1.10]" in stored.body


def test_times_are_edited_on_the_clocks_of_the_jobs_zone(page, visit, api):
    # The clocks show this end twice, and it is the second time.
    schedule = {"at": "2090-01-04 09:00", "ends_at": "2090-10-29T01:30:00.000Z"}
    put_job(api, "job", schedule=schedule | {"timezone": "Europe/Berlin"})
    visit("/jobs/job/edit")
    expect(field(page, "At")).to_have_value("2090-01-04 09:00")
    expect(field(page, "Ends at")).to_have_value("2090-10-29 02:30")
    field(page, "At").fill("2090-07-04 09:00")
    save(page)
    stored = api.get("/jobs/job").json["schedule"]
    assert (stored["at"], stored["ends_at"]) == ("2090-07-04T07:00:00.000Z", schedule["ends_at"])

    follow(page, "Edit")
    field(page, "Time zone").fill("Asia/Tokyo")
    expect(field(page, "Preview")).to_contain_text("4 Jul 2090, 09:00 GMT+9")
    save(page)
    assert api.get("/jobs/job").json["schedule"]["at"] == "2090-07-04T00:00:00.000Z"


def test_the_preview_says_what_will_happen(page, visit, api):
    preview = field(page, "Preview")
    page.route("**/preview", lambda route: route.abort())
    visit("/new-job")
    expect(preview).to_contain_text("The node does not answer")
    page.unroute("**/preview")
    refresh_until_shown(page, "At 09:00 every day")

    fill(page, {"Time zone": "", "Cron expression": "CRON_TZ=Asia/Tokyo 0 2 * * *"})
    expect(preview.get_by_text("02:00 GMT+9")).to_have_count(5)
    field(page, "Kind").select_option("at")
    field(page, "At").fill((datetime.now(UTC) - timedelta(hours=1)).isoformat())
    expect(preview).to_contain_text("It will run now")
    field(page, "Kind").select_option("delay_seconds")
    field(page, "Delay (seconds)").fill("0")
    expect(preview).to_contain_text("straight away")
    expect(preview).to_contain_text("It will run now")

    job = put_job(api, "job", schedule={"every_seconds": 86400})
    visit("/jobs/job/edit")
    page.get_by_text("Start, end, jitter and exceptions").click()
    field(page, "Ends at").fill("2090-01-01 00:00")
    expect(preview).to_contain_text("until 2090")
    expect(preview.locator("time").first).to_have_attribute("datetime", job["next_run_at"])
