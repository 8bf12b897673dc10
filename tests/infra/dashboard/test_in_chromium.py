import json
import re
from urllib.parse import quote

import jwt
from playwright.sync_api import expect

from tests.support.waiting import wait_until

YEARLY = {"schedule": {"cron": "0 0 1 1 *"}, "target": {"type": "queue", "queue": "work"}}
PAYLOAD = '{"id": 12345678901234567890123,\r\n "price":1.10, "payload": ["}\\",", "\\u0000"]}'
HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'&amp;"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def field(page, label):
    return page.get_by_label(label, exact=True)


def failed_run(api, job_id, worker="worker", **report):
    api.post(f"/jobs/{job_id}/trigger").expect(202)
    [run] = wait_until(lambda: api.post("/queues/work/leases", {"worker": worker}).json["runs"])
    failure = {"token": run["token"], "outcome": "failed", "retry": False, **report}
    api.post("/reports", {"reports": [failure]}).expect(200)
    return run["run_id"]


def test_a_new_user_creates_a_job_with_a_preview_and_is_told_of_mistakes(page, visit, api):
    visit()
    expect(page.get_by_text("No runs in the last 24 hours")).to_be_visible()
    page.get_by_role("link", name="New job").click()
    field(page, "Id").fill("nightly")
    field(page, "Cron expression").fill("0 25 * * *")
    expect(field(page, "Preview")).to_contain_text("25")
    field(page, "Type").select_option("queue")
    field(page, "Queue").fill("work")
    field(page, "Payload").fill('1, "priority": "high"')
    press(page, "Create the job")
    expect(field(page, "Payload")).to_have_accessible_description(re.compile("not JSON"))
    field(page, "Payload").fill('{"price": 1.10}')
    press(page, "Create the job")
    expect(field(page, "Cron expression")).to_be_focused()

    field(page, "Cron expression").fill("0 2 * * *")
    field(page, "Time zone").fill("Asia/Tokyo")
    expect(field(page, "Preview")).to_contain_text("At 02:00 every day")
    expect(field(page, "Preview").get_by_text("02:00 GMT+9")).to_have_count(5)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="nightly")).to_be_visible()
    stored = api.get("/jobs/nightly")
    assert stored.json["schedule"] == {"cron": "0 2 * * *", "timezone": "Asia/Tokyo"}
    assert b'{"price": 1.10}' in stored.body

    visit("/new-job")
    field(page, "Id").fill("nightly")
    field(page, "Type").select_option("queue")
    field(page, "Queue").fill("other")
    press(page, "Create the job")
    expect(page.get_by_role("alert")).to_contain_text("A job with this id exists")


def test_an_edit_changes_only_what_was_edited(page, visit, api, receiver):
    job = {
        "schedule": {"every_seconds": 86400.5, "except": ["2099-01-01"], "jitter_seconds": 5},
        "target": {"type": "http", "url": receiver.url, "headers": {"X-Key": "secret"}},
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
    press(page, "Add a header")
    field(page, "Header name").last.fill("X-New")
    field(page, "Header value").last.fill("added")
    press(page, "Save changes")
    press(page, "Run now")

    [request] = wait_until(lambda: receiver.requests)
    assert request.body == PAYLOAD.encode()
    assert (request.headers["X-Key"], request.headers["X-New"]) == ("secret", "added")
    after = api.get("/jobs/job").json
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {"labels", "target", "version", "updated_at"}
    assert after["labels"] == {"constructor": "two\nlines"}


def test_an_edit_does_not_overwrite_another_made_meanwhile(page, visit, api):
    api.put("/jobs/job", YEARLY).expect(201)
    visit("/jobs/job/edit")
    field(page, "Kind").select_option("every_seconds")
    field(page, "Every (seconds)").fill("7200")
    field(page, "Type").select_option("kafka")
    field(page, "Topic").fill("events")
    field(page, "Payload").fill("[1.10, 9007199254740993]")
    api.patch("/jobs/job", {"priority": "high"}).expect(200)
    press(page, "Save changes")
    expect(page.get_by_role("alert")).to_contain_text("has changed since you opened it")
    assert api.get("/jobs/job").json["version"] == 2

    press(page, "Apply my changes to version 2")
    page.get_by_role("link", name="Changes", exact=True).click()
    expect(page.get_by_text("schedule.every_seconds")).to_be_visible()
    stored = api.get("/jobs/job")
    assert (stored.json["priority"], stored.json["schedule"]["every_seconds"]) == ("high", 7200)
    assert stored.json["target"] == {"type": "kafka", "topic": "events", "await_report": False}
    assert b"[1.10, 9007199254740993]" in stored.body


def test_a_job_is_found_paused_and_deleted_by_keyboard(page, visit, api):
    jobs = [YEARLY | {"id": f"job-{number:02}"} for number in range(51)]
    api.post("/batch/jobs", {"jobs": jobs}).expect(200)
    visit("/jobs")
    page.get_by_role("button", name="Next").press("Enter")
    expect(page.locator("tbody .name")).to_have_text(["job-50"])
    page.keyboard.press("/")
    page.keyboard.type("b-07")
    expect(page.locator("tbody .name")).to_have_text(["job-07"])
    page.reload()
    expect(field(page, "Search")).to_have_value("b-07")

    page.get_by_role("link", name="job-07").press("Enter")
    page.get_by_role("button", name="Pause").press("Enter")
    expect(page.get_by_role("button", name="Resume")).to_be_focused()
    assert api.get("/jobs/job-07").json["status"] == "paused"
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Pause")).to_be_focused()
    page.get_by_role("button", name="Delete").press("Enter")
    expect(page.get_by_role("button", name="Go back")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    assert api.get("/jobs/job-07").status == 404


def test_a_run_is_cancelled_and_retried(page, visit, api):
    api.put("/jobs/job", YEARLY).expect(201)
    visit("/jobs/job")
    press(page, "Run now")
    page.locator("tbody a").click()
    press(page, "Cancel")
    press(page, "Cancel the run")
    expect(page.locator(".title")).to_contain_text("Cancelled")
    press(page, "Retry")
    expect(page.locator(".title")).to_contain_text("Waiting")


def test_dead_letters_are_counted_before_they_are_retried_by_filter(page, visit, api):
    for team in ("sales", "ops"):
        api.put(f"/jobs/{team}", YEARLY | {"labels": {"team": team}}).expect(201)
    sales = {failed_run(api, "sales"), failed_run(api, "sales")}
    failed_run(api, "ops")
    visit("/dead-letters")
    expect(page.locator("tbody tr")).to_have_count(3)
    field(page, "Label").fill("team:sales")
    expect(page.locator("tbody tr")).to_have_count(2)
    press(page, "Retry all that match…")
    expect(page.get_by_role("dialog")).to_contain_text("Retry 2 runs?")
    page.keyboard.press("Escape")
    assert api.post("/batch/runs/retry", {"all": True}, dry_run=True).json == {"runs": 3}

    press(page, "Retry all that match…")
    press(page, "Retry 2 runs")
    expect(page.get_by_text("No dead letter matches")).to_be_visible()
    assert api.post("/batch/runs/retry", {"all": True}, dry_run=True).json == {"runs": 1}
    leased = api.post("/queues/work/leases", {"max_runs": 3}).json["runs"]
    assert leased
    assert {run["run_id"] for run in leased} <= sales


def test_hostile_text_stays_text_and_every_page_fits_a_phone(page, visit, api):
    job_id, label = "j" * 128, {HOSTILE: HOSTILE}
    api.put(f"/jobs/{job_id}", YEARLY | {"labels": label, "payload": HOSTILE}).expect(201)
    api.patch(f"/jobs/{job_id}", {"description": HOSTILE + "w" * 500}).expect(200)
    run_id = failed_run(api, job_id, worker=HOSTILE, error=HOSTILE, output=HOSTILE)
    page.set_viewport_size({"width": 360, "height": 720})
    page.emulate_media(color_scheme="dark")
    for path, shown in {
        f"/runs/{run_id}": ".error",
        "/runs": "tbody",
        "/dead-letters": "tbody",
        f"/jobs?q={quote(HOSTILE)}": "tbody",
        f"/jobs/{job_id}?tab=changes": ".difference",
        f"/jobs/{job_id}?tab=definition": "pre",
        f"/jobs/{job_id}?tab=upcoming": ".labels",
        f"/jobs/{job_id}/edit": ".editor",
        "": "[aria-label='Failing jobs']",
    }.items():
        visit(path)
        expect(page.locator(shown)).to_contain_text("<img src=x onerror=alert(1)><script>")
        expect(page.locator(".loading")).to_have_count(0)
        assert page.locator("main :is(img, script)").count() == 0, path
        assert page.evaluate("() => document.documentElement.scrollWidth") == 360, path

    page.get_by_role("group", name="Runs by status").focus()
    for _ in range(2):  # The run is in the newest column, unless a new one has begun since.
        page.keyboard.press("ArrowLeft")
        if "Failed" in page.locator(".reading").first.inner_text():
            break
    page.keyboard.press("Enter")
    expect(page.locator(f"tbody a[href$='{run_id}']")).to_be_visible()
    expect(page).to_have_url(re.compile(r"/runs\?when="))


def test_a_view_says_when_the_node_is_away_and_recovers_by_itself(page, visit, api):
    page.route("**/v1/**", lambda route: route.abort())
    visit("/jobs")
    expect(page.get_by_role("alert")).to_contain_text("The node does not answer")
    page.unroute("**/v1/**")
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    visit("/jobs/gone")
    expect(page.get_by_text("No such job")).to_be_visible()
    visit("/jobs/../limits")
    expect(page.get_by_role("heading", name="No such page")).to_be_visible()


def test_a_token_is_asked_for_and_leads_on_to_the_shared_address(page, web_cluster, tenant):
    secret = "a secret that is long enough for HS256"
    with web_cluster.start("commands,queries", {"TICKWELL_TOKEN_SECRET": secret}) as node:
        page.goto(f"{node.url}/#/-/jobs?status=paused")
        field(page, "Token").fill("not.a.token")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("The token is refused")
        field(page, "Token").fill(jwt.encode({"tenant": tenant}, secret))
        page.keyboard.press("Enter")
        expect(page.get_by_text("No job matches")).to_be_visible()
        expect(page).to_have_url(f"{node.url}/#/{tenant}/jobs?status=paused")

        field(page, "Tenant").fill("another")
        page.keyboard.press("Enter")
        expect(page.get_by_role("link", name="Use another token")).to_be_visible()
        press(page, "Forget the token")
        expect(field(page, "Token")).to_be_focused()
