"""Timed pauses, a trigger's payload, a worker's own retry delay and trace context."""

import time

import pytest

from domain.schedule.instants import parse_instant
from domain.times import HOUR, SECOND, format_instant

QUEUE = {"type": "queue", "queue": "q"}
YEARLY = {"schedule": {"cron": "0 2 1 1 *"}, "target": QUEUE}
NOW = {"schedule": {"delay_seconds": 0}, "target": QUEUE}
TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
TRACED = {"traceparent": TRACE}


def ahead(duration):
    return format_instant(int(time.time() * SECOND) + duration)


def lease(api):
    body = {"wait_seconds": 60, "lease_seconds": 300}
    [run] = api.post("/queues/q/leases", body).json["runs"]
    return run


def test_a_pause_shows_its_end_and_its_note_on_both_sides(api):
    terms = {"until": ahead(HOUR), "note": "it's an <upgrade>"}
    shown = {"paused_until": terms["until"], "pause_note": terms["note"]}
    for id in "ab":
        api.put(f"/jobs/{id}", YEARLY).expect(201)
    paused = api.post("/jobs/a/pause", terms).json
    assert api.post("/batch/jobs/pause", {"all": True, **terms}).json == {"jobs": 1}
    for job in [paused, *api.get("/jobs", fresh=True).json["items"]]:
        assert shown.items() <= job.items()
    assert api.put("/jobs/a", paused).json == paused
    change = api.get("/jobs/a/changes").json["items"][0]
    assert {"field": "paused_until", "before": None, "after": terms["until"]} in change["changes"]
    assert dict.fromkeys(shown).items() <= api.post("/jobs/a/resume").json.items()


def test_a_node_ends_a_pause(api, wait_until):
    api.put("/jobs/a", NOW, paused=True).expect(201)
    # On a slow machine, the end may have passed before the request is served.
    wait_until(lambda: api.post("/jobs/a/pause", {"until": ahead(2 * SECOND)}).status == 200)
    assert lease(api)["job_id"] == "a"


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/jobs/a/pause", {"until": "2020-01-01T00:00Z"}, "until: 2020-01-01T00:00:00.000Z has"),
        ("/jobs/a/pause", {"note": "x" * 1025}, "note: 1,025 characters"),
        ("/batch/jobs/pause", {"note": "no filter"}, "there is no filter"),
        ("/batch/jobs/resume", {"all": True, "note": "x"}, "not known here"),
        ("/jobs/a/trigger", {"paylod": 1}, '"payload"?'),
    ],
)
def test_bad_input_is_refused(api, path, body, words):
    api.put("/jobs/a", YEARLY).expect(201)
    assert words in api.post(path, body).expect(422)["detail"]


def test_a_triggers_payload_has_the_limits_of_a_jobs_and_is_kept_byte_for_byte(api):
    api.put("/jobs/a", YEARLY | {"labels": {"team": "sales"}}).expect(201)
    api.post("/jobs/a/trigger", {"payload": "x" * 256 * 1024}).expect(413)
    api.post("/jobs/a/trigger", body=b'{"payload": %s}' % (b"[" * 101 + b"]" * 101)).expect(422)
    api.post("/jobs/a/trigger", body=b'{"payload": [1.10,  2]}', headers=TRACED).expect(202)
    leased = api.post("/queues/q/leases", {"wait_seconds": 60})
    assert b'"payload":[1.10,  2]' in leased.body
    [run] = leased.json["runs"]
    assert {"trigger": "manual", "labels": {"team": "sales"}, **TRACED}.items() <= run.items()
    had = api.get(f"/runs/{run['run_id']}/payload").body
    assert had == b'{"payload":[1.10,  2],"source":"trigger","job_version":null}'
    api.post("/jobs/a/pause", body=b"null").expect(200)


@pytest.mark.parametrize(("asked", "waits"), [(600, 600), (10**6, 3600)])
def test_a_report_lengthens_the_wait_up_to_the_jobs_longest(api, asked, waits):
    api.put("/jobs/a", NOW).expect(201)
    run = lease(api)
    report = {"token": run["token"], "outcome": "failed", "retry_after_seconds": asked}
    api.post("/reports", {"reports": [report]}).expect(200)
    shown = api.get(f"/runs/{run['run_id']}", fresh=True).json
    ended, again = shown["attempts"][0]["ended_at"], shown["next_attempt_at"]
    assert parse_instant(again, "") - parse_instant(ended, "") == waits * SECOND


def test_a_one_off_carries_the_trace_context_of_its_write(api):
    headers = {**TRACED, "Idempotency-Key": "k"}
    api.put("/jobs/a", NOW, headers=headers).expect(201)
    other = {"traceparent": TRACE.replace("b7ad", "0001")}
    assert api.put("/jobs/a", NOW, headers=headers | other).json["version"] == 1
    assert api.put("/jobs/a", NOW, headers=other).json["version"] == 1
    assert lease(api)["traceparent"] == TRACE
    api.post("/jobs/a/trigger", headers={"traceparent": "00-junk"}).expect(202)
    assert lease(api)["traceparent"] is None
    api.post("/batch/jobs", {"jobs": [NOW]}, headers=TRACED).expect(200)
    assert lease(api)["traceparent"] == TRACE


def test_a_webhook_gets_the_runs_trace_context_in_place_of_the_jobs(api, receiver, wait_until):
    target = {"type": "http", "url": receiver.url, "headers": {"Traceparent": "the job's"}}
    api.put("/jobs/a", NOW | {"target": target}, headers=TRACED).expect(201)
    request = wait_until(lambda: receiver.requests)[0]
    assert request.headers.get_all("traceparent") == [TRACE]
