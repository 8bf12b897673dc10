import json
import socket

from hypothesis import given, settings
from hypothesis import strategies as st
from marshmallow import ValidationError

from domain.run.attempt import Result
from infra.web import worker_schemas as schemas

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


_odd = st.sampled_from([None, 1, 0, True, [], "Failed", "lost", "\0", "é" * 5000])
_report = st.fixed_dictionaries(
    {"token": st.sampled_from(["t", "u"]), "outcome": st.sampled_from(["succeeded", "failed"])},
    optional={"error": st.text(), "output": st.text(), "retry": st.booleans()},
)
_names = st.sampled_from(["outcome", "error", "output", "retry", "other"])


@settings(derandomize=True, database=None, deadline=None)
@given(_report, st.dictionaries(_names, _odd, max_size=1))
def test_the_fast_reader_of_reports_agrees_with_the_published_schema(report, oddity):
    body = {"reports": [report | oddity]}

    def by_schema():
        loaded = schemas.ReportsSchema().load(body)["reports"]
        return [(each.pop("token"), Result(**each)) for each in loaded]

    def outcome(read):
        try:
            return read()
        except ValidationError as error:
            return error.messages

    assert outcome(lambda: schemas.read_reports(json.dumps(body).encode())) == outcome(by_schema)
