import json
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from marshmallow import ValidationError

from domain.run.attempt import Result
from infra.web.schemas import worker_bodies
from infra.web.schemas import workers as schemas
from tests.support.waiting import wait_until

JOB = {"schedule": {"delay_seconds": 0}, "target": {"type": "queue", "queue": "q"}}


def test_a_worker_leases_heartbeats_and_reports_as_the_schemas_say(api):
    api.put("/jobs/a", JOB).expect(201)
    leased = api.post("/queues/q/leases", {"worker": "w", "lease_seconds": 300}).expect(200)
    [run] = leased["runs"]
    # The payload's field loads only the bytes that were sent.
    assert schemas.LeasedRunSchema().validate(run) == {"payload": ["null is not allowed here"]}
    assert run.keys() == schemas.LeasedRunSchema().fields.keys()
    token = run["token"]
    beats = api.post("/heartbeats", {"tokens": [token, "junk"]}).expect(200)
    assert [each["state"] for each in beats["results"]] == ["running", "stale"]
    schemas.HeartbeatResultsSchema().load(beats)
    reports = [{"token": each, "outcome": "succeeded"} for each in ("junk", token)]
    for _ in range(2):
        receipts = api.post("/reports", {"reports": reports}).expect(200)
        assert [each["result"] for each in receipts["results"]] == ["stale", "recorded"]
    schemas.ReportResultsSchema().load(receipts)
    assert api.post("/queues/q/leases", {"wait_seconds": 0}).expect(200) == {"runs": []}


def test_a_programs_raw_output_does_not_fail_a_report(api):
    api.put("/jobs/a", JOB).expect(201)
    [run] = api.post("/queues/q/leases").json["runs"]
    output = b"nul \x00 \\u0000, broken \xff\xfe, half a pair \\ud83d, " + b"x" * 2_000_000
    body = b'{"reports": [{"token": "%s", "outcome": "FAILED", "output": "%s"}]}'
    [receipt] = api.post("/reports", body=body % (run["token"].encode(), output)).json["results"]
    assert receipt["result"] == "recorded"


def test_a_worker_that_hangs_up_takes_no_run_with_it(node, api):
    with socket.create_connection(("127.0.0.1", node.port)) as gone:
        path = f"/v1/tenants/{api.tenant}/queues/q/leases"
        gone.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        api.post("/queues/q/leases", {"wait_seconds": 0.2}).expect(200)
    api.put("/jobs/a", JOB).expect(201)
    [run] = api.post("/queues/q/leases", {"wait_seconds": 60}).expect(200)["runs"]
    assert run["attempt"] == 1


def test_a_lease_request_records_its_reports_before_it_leases(api):
    api.put("/limits", {"max_in_flight": 1}).expect(200)
    api.put("/jobs/a", JOB).expect(201)
    [first] = api.post("/queues/q/leases").json["runs"]
    api.put("/jobs/b", JOB).expect(201)
    reports = [{"token": each, "outcome": "succeeded"} for each in ("junk", first["token"])]
    results = [
        {"token": "junk", "result": "stale"},
        {"token": first["token"], "result": "recorded"},
    ]
    # The limit lets the second run start only once the first has ended.
    response = api.post("/queues/q/leases", {"reports": reports, "lease_seconds": 300}).expect(200)
    assert ([run["job_id"] for run in response["runs"]], response["results"]) == (["b"], results)
    repeat = api.post("/queues/q/leases", {"reports": reports, "wait_seconds": 0}).expect(200)
    assert repeat == {"runs": [], "results": results}
    none = api.post("/queues/q/leases", {"reports": [], "wait_seconds": 0}).expect(200)
    assert none == {"runs": [], "results": []}


def test_reports_are_recorded_while_their_lease_request_still_waits(node, api):
    api.put("/jobs/a", JOB).expect(201)
    [run] = api.post("/queues/q/leases", {"lease_seconds": 300}).json["runs"]
    report = {"token": run["token"], "outcome": "succeeded"}
    body = json.dumps({"reports": [report], "wait_seconds": 60})
    head = f"POST /v1/tenants/{api.tenant}/queues/q/leases HTTP/1.1\r\nHost: localhost\r\n"
    with socket.create_connection(("127.0.0.1", node.port)) as waiting:
        waiting.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        wait_until(lambda: api.get("/jobs/a").json["outcome"] == "succeeded")
        with pytest.raises(BlockingIOError):
            waiting.recv(1, socket.MSG_DONTWAIT)


def test_a_lease_request_that_is_refused_records_nothing_and_leases_nothing(api):
    api.put("/jobs/a", JOB).expect(201)
    [run] = api.post("/queues/q/leases", {"lease_seconds": 300}).json["runs"]
    api.put("/jobs/b", JOB).expect(201)
    reports = [{"token": run["token"], "outcome": each} for each in ("succeeded", "done")]
    problem = api.post("/queues/q/leases", {"reports": reports}).expect(422)
    assert problem["errors"][0]["field"] == "reports.1.outcome"
    [beat] = api.post("/heartbeats", {"tokens": [run["token"]]}).json["results"]
    assert beat["state"] == "running"
    [run] = api.post("/queues/q/leases").json["runs"]
    assert (run["job_id"], run["attempt"]) == ("b", 1)


def test_raw_output_does_not_fail_a_lease_request_or_spoil_the_workers_name(api):
    api.put("/jobs/a", JOB).expect(201)
    [run] = api.post("/queues/q/leases").json["runs"]
    api.put("/jobs/b", JOB).expect(201)
    output = b"nul \x00, broken \xff, " + b"x" * 2_000_000
    report = b'{"token": "%s", "outcome": "succeeded", "output": "%s"}'
    body = b'{"worker": "\\ud83d", "reports": [%s]}' % (report % (run["token"].encode(), output))
    response = api.post("/queues/q/leases", body=body).expect(200)
    assert (response["results"][0]["result"], response["runs"][0]["job_id"]) == ("recorded", "b")
    api.post("/queues/q/leases", body=b'{"worker": "\xff"}').expect(400)
    api.post("/queues/q/leases", body=b'{"wait_seconds": NaN, "reports": []}').expect(422)


@pytest.mark.parametrize("ending", ["timed_out", "lost"])
def test_a_worker_learns_its_limits_and_reports_work_that_it_stopped(api, ending):
    policies = {"delivery": "at_most_once", "overlap": "queue"}
    api.put("/jobs/a", JOB | policies | {"timeout_seconds": 300}).expect(201)
    [run] = api.post("/queues/q/leases", {"lease_seconds": 300}).json["runs"]
    assert policies.items() <= run.items()
    assert 200 < run["seconds_left"] <= 300
    report = {"token": run["token"], "outcome": ending, "output": "é\0" * 3000 + "last line"}
    api.post("/reports", {"reports": [report]}).expect(200)
    shown = api.get(f"/runs/{run['run_id']}", fresh=True).json
    [attempt] = shown["attempts"]
    assert (shown["status"], attempt["outcome"]) == ("failed", ending)
    assert attempt["output"].startswith("[earlier output is left out]\n")
    assert attempt["output"].endswith("é\ufffdlast line")
    assert len(attempt["output"].encode()) <= 4096


def outcome(read):
    try:
        return read()
    except ValidationError as error:
        return error.messages


@pytest.mark.parametrize("name", ["worker", "max_runs", "wait_seconds", "lease_seconds", "other"])
def test_the_fast_reader_of_lease_requests_agrees_with_the_published_schema(name):
    numbers = [-1, 0, 1e-9, 1, 1.1, 1.999, 2, 3.0, 60, 60.001, 1000, 1001, 3600, 3601, 10**30]
    others = [None, True, [], "", "5", "a\0", "a\n", "é" * 128, "é" * 129]
    for body in [{}, *({name: value} for value in numbers + others)]:
        fast = outcome(
            lambda body=body: worker_bodies.parse_lease_request(json.dumps(body).encode())
        )
        loaded = outcome(lambda body=body: schemas.LeaseRequestSchema().load(body))
        assert fast == (worker_bodies.LeaseRequest(**loaded) if "wait" in loaded else loaded), body


_odd = st.sampled_from([None, 1, 0, True, [], "Failed", "lost", "\0", "é" * 5000])
_report = st.fixed_dictionaries(
    {"token": st.sampled_from(["t", "u"]), "outcome": st.sampled_from(["succeeded", "failed"])},
    optional={
        "error": st.text(),
        "output": st.text(),
        "retry": st.booleans(),
        "retry_after_seconds": st.floats(-1, 4e7),
    },
)
_names = st.sampled_from(["outcome", "error", "output", "retry", "retry_after_seconds", "other"])


@settings(derandomize=True, database=None, deadline=None)
@given(_report, st.dictionaries(_names, _odd, max_size=1))
def test_the_fast_reader_of_reports_agrees_with_the_published_schema(report, oddity):
    body = {"reports": [report | oddity]}

    def by_schema():
        loaded = schemas.ReportsSchema().load(body)["reports"]
        return [
            (each.pop("token"), Result(**each, unknown=each["outcome"] == "lost"))
            for each in loaded
        ]

    text = json.dumps(body).encode()
    assert outcome(lambda: worker_bodies.parse_reports(text)) == outcome(by_schema)
    assert outcome(lambda: worker_bodies.parse_lease_request(text).reports) == outcome(by_schema)
