import json
import socket
from http.client import HTTPResponse

import pytest

JOB = {"schedule": {"cron": "0 2 1 1 *"}, "target": {"type": "queue", "queue": "q"}}
HTTP = {"type": "http", "url": "http://127.0.0.1:9/"}


def with_payload(payload):
    return json.dumps(JOB).encode()[:-1] + b', "payload": ' + payload + b"}"


def problem_in(response, status):
    problem = response.expect(status)
    assert response.headers["Content-Type"] == "application/problem+json"
    assert problem["status"] == status
    return problem


@pytest.mark.parametrize(
    ("change", "field", "advice"),
    [
        ({"timeout": 5}, "timeout", '"timeout_seconds"?'),
        ({"retry": {"max_atempts": 2}}, "retry.max_atempts", '"max_attempts"?'),
        ({"priority": "hihg"}, "priority", '"high"?'),
        ({"priority": None}, "priority", "null"),
        ({"schedule": {"cron": "@daily", "timezone": "Europe/Pari"}}, "schedule.timezone", "Paris"),
        ({"schedule": "0 2 * * *"}, "schedule", "not an object"),
        ({"schedule": {"cron": "61 * * * *"}}, "schedule.cron", "61"),
        ({"schedule": {"every_seconds": "60"}}, "schedule.every_seconds", "number of seconds"),
        ({"schedule": {"cron": "@daily", "except": ["x"] * 1001}}, "schedule.except", "1,000"),
        ({"target": {"url": "x"}}, "target.type", "http, queue, kafka"),
        ({"target": {"type": "queue", "queue": "a\n"}}, "target.queue", "letters"),
        ({"target": {**HTTP, "url": "http://a:b@127.0.0.1:9"}}, "target.url", "headers"),
        ({"target": {**HTTP, "headers": {"A": 1}}}, "target.headers.A", "not text"),
        ({"on_failure": {"notify": {**HTTP, "url": "x"}}}, "on_failure.notify.url", "https://"),
        ({"timeout_seconds": 3601}, "timeout_seconds", "3,600"),
        ({"timeout_seconds": True}, "timeout_seconds", "number"),
        ({"retry": {"max_attempts": 1.5}}, "retry.max_attempts", "whole"),
        ({"retry": {"give_up_on": [404, 99]}}, "retry.give_up_on.1", "100 to 599"),
        ({"description": "a\0b"}, "description", "NUL"),
        ({"description": "x" * 4097}, "description", "4,096"),
        ({"idempotency_key": "x" * 256}, "idempotency_key", "255"),
        ({"labels": {str(n): "" for n in range(33)}}, "labels", "32"),
        ({"labels": {"a:b": "c"}}, "labels.a:b", "colon"),
    ],
)
def test_an_error_names_the_field_and_what_to_write(api, change, field, advice):
    [fault] = problem_in(api.post("/jobs", JOB | change), 422)["errors"]
    assert fault["field"] == field
    assert advice in fault["message"]


def test_one_error_names_every_field_at_fault(api):
    job = {
        "schedule": {"cron": "61 * * * *"},
        "target": {**HTTP, "url": "x", "headers": {"Host": "a", "B": "\n"}},
        "timeout": 5,
        "priority": "hihg",
        "retry": {"max_atempts": 2, "multiplier": 0},
        "labels": {"a": 1, "b": 2},
    }
    fields = [fault["field"] for fault in problem_in(api.post("/jobs", job), 422)["errors"]]
    assert sorted(fields) == [
        "labels.a",
        "labels.b",
        "priority",
        "retry.max_atempts",
        "retry.multiplier",
        "schedule.cron",
        "target.headers.B",
        "target.headers.Host",
        "target.url",
        "timeout",
    ]


@pytest.mark.parametrize(
    ("schedule", "wrong"),
    [
        (
            {"cron": "61 * * * *", "timezone": "Mars", "ends_at": "soon", "except": ["x"]},
            ["cron", "ends_at", "except", "timezone"],
        ),
        ({"rrule": "FREQ=OFTEN", "timezone": "Mars"}, ["rrule", "timezone"]),
        ({"cron": "61 * * * *", "count": 0, "zone": "UTC"}, ["count", "cron", "zone"]),
        ({"at": "soon", "jitter_seconds": -1}, ["at", "jitter_seconds"]),
        ({"at": "2090-01-04 09:00", "timezone": "Mars"}, ["timezone"]),
    ],
)
def test_one_error_names_every_wrong_field_of_a_schedule(api, schedule, wrong):
    errors = problem_in(api.post("/jobs", {"schedule": schedule, "target": HTTP}), 422)["errors"]
    assert sorted(fault["field"] for fault in errors) == [f"schedule.{name}" for name in wrong]


BODIES = {
    "cut short": (b'{"schedule": ', 400, "JSON"),
    "a form": (b"a=1&b=2", 400, "JSON"),
    "UTF-16": (json.dumps(JOB).encode("utf-16"), 400, "UTF-8"),
    "Latin-1": (b'{"description": "caf\xe9"}', 400, "UTF-8"),
    "Latin-1 in the payload": (with_payload(b'"caf\xe9"'), 400, "UTF-8"),
    "half a pair": (b'{"description": "\\ud83d"}', 400, "JSON"),
    "NaN": (with_payload(b"NaN"), 400, "JSON"),
    "huge number": (b'{"timeout_seconds": 1e999}', 422, "range"),
    "long number": (b'{"timeout_seconds": ' + b"9" * 9000 + b"}", 422, "range"),
    "a list": (b"[]", 422, "not an object"),
    "empty": (b"", 422, "required"),
    "deep payload": (with_payload(b"[" * 101 + b"]" * 101), 422, "100 levels"),
    "deeper than the stack": (with_payload(b"[" * 10**5 + b"]" * 10**5), 422, "100 levels"),
    "large payload": (with_payload(b'"' + b"x" * (256 * 1024 - 1) + b'"'), 413, "256 KiB"),
    "large body": (b" " * 5_000_000, 413, "1 MiB"),
}


@pytest.mark.parametrize("case", BODIES)
def test_a_body_that_cannot_be_taken_is_refused_with_the_reason(api, case):
    body, status, reason = BODIES[case]
    assert reason in problem_in(api.post("/jobs", body=body), status)["detail"]


@pytest.mark.parametrize(
    "payload",
    [
        b"[" * 100 + b"]" * 100,
        b'["\\\\", "\\"' + b"[{" * 200 + b'"]',
        b"[" + b"[]," * 500 + b"0]",
        b'"' + b"x" * (256 * 1024 - 2) + b'"',
    ],
    ids=["deepest", "brackets in text", "wide", "largest"],
)
def test_a_payload_at_its_limits_is_taken(api, payload):
    assert payload in api.post("/jobs", body=with_payload(payload)).body


def test_ordinary_spellings_are_taken(api):
    job = {
        "schedule": {"at": "2090-01-04 02:00", "timezone": "America/Chicago"},
        "target": {**HTTP, "type": "HTTP", "method": "put"},
        "overlap": "Skip",
        "retry": {"max_attempts": 3.0},
    }
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    body = json.dumps(job, indent=2).encode("utf-8-sig")
    taken = api.post("/jobs/", body=iter([body[:9], body[9:]]), headers=form, paused="TRUE")
    taken = taken.expect(201)
    assert taken["schedule"]["at"] == "2090-01-04T08:00:00.000Z"
    assert (taken["target"]["method"], taken["overlap"]) == ("PUT", "skip")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/batch/jobs", {"jobs": [JOB] * 1001}),
        ("/heartbeats", {"tokens": ["t"] * 1001}),
        ("/reports", {"reports": [{"token": "t", "outcome": "failed"}] * 1001}),
        ("/queues/q/leases", {"max_runs": 1001}),
        ("/queues/q/leases", {"reports": [{"token": "t", "outcome": "failed"}] * 1001}),
    ],
)
def test_a_request_holds_a_thousand_items_at_most(api, path, body):
    assert "1,000" in problem_in(api.post(path, body), 422)["detail"]


@pytest.mark.parametrize(
    ("path", "name", "status"),
    [
        ("/batch/jobs", b"jobs", 422),
        ("/reports", b"reports", 413),
        ("/queues/q/leases", b"reports", 413),
    ],
)
def test_millions_of_small_items_are_refused(api, path, name, status):
    body = b'{"%s": [%s{}]}' % (name, b"{}," * 3_000_000)
    assert "1,000" in problem_in(api.post(path, body=body), status)["detail"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [({"job": [JOB]}, '"jobs"?'), ({}, "required"), ([JOB], "object"), ({"jobs": JOB}, "list")],
)
def test_a_batch_of_the_wrong_shape_says_so(api, body, reason):
    assert reason in problem_in(api.post("/batch/jobs", body), 422)["detail"]


def test_a_mistyped_dry_run_stores_nothing(api):
    assert '"dry_run"?' in problem_in(api.put("/jobs/a", JOB, dryrun=True), 422)["detail"]
    problem_in(api.put("/jobs/a", JOB, dry_run="yes please"), 422)
    problem_in(api.put("/jobs/a", JOB, dry_run=["true", "false"]), 422)
    problem_in(api.post("/jobs/a/trigger", dry_run=True), 422)
    problem_in(api.get("/jobs/a"), 404)


def test_a_wrong_path_or_method_is_a_problem_too(node, api):
    assert "/v1/tenants/" in problem_in(node.api.get("/jobs"), 404)["detail"]
    assert "PUT" in problem_in(api.delete("/limits"), 405)["detail"]
    assert problem_in(api.put("/jobs/a%00b", JOB), 422)["errors"][0]["field"] == "job_id"
    for tenant in ("-", "a.b", "%ff"):
        assert problem_in(api.of(tenant).post("/jobs", JOB), 422)["errors"][0]["field"] == "tenant"


def test_a_long_url_or_header_is_refused_with_the_limit(api):
    assert "8,190" in problem_in(api.get("/jobs", q="x" * 9000), 414)["detail"]
    assert "16,384" in problem_in(api.get("/limits", headers={"X": "x" * 17_000}), 431)["detail"]


@pytest.mark.parametrize("target", [b"/jobs/a?x=\xff\xfe", b"/jobs/\xff", b"/jobs/a?%ff=%"])
def test_bytes_that_are_not_text_in_a_url_give_no_500(node, target):
    with socket.create_connection(("127.0.0.1", node.port)) as connection:
        connection.sendall(b"GET /v1/tenants/t" + target + b" HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with HTTPResponse(connection) as response:
            response.begin()
            assert response.status in (400, 422)
