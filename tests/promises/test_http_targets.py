"""From a request to the API, through a node, to a target and into history."""

import threading
from datetime import datetime

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.receiver import Answer, Receiver


@pytest.fixture
def call(api, receiver):
    """Makes a job that calls the receiver now, and gives the first request."""

    def make(target=(), **fields):
        target = {"type": "http", "url": receiver.url, **dict(target)}
        job = {"schedule": {"delay_seconds": 0}, "target": target, "payload": {"a": 1}, **fields}
        api.put("/jobs/job", job).expect(201)
        return receiver.wait_for(1)[0]

    return make


@pytest.fixture
def hanging():
    yield Answer(after=(answered := threading.Event()))
    answered.set()


def id_of(request):
    return request.headers["Tickwell-Run-Id"]


def outcomes(run):
    return [(attempt["outcome"], attempt["http_status"]) for attempt in run["attempts"]]


def test_any_retry_after_keeps_the_wait_within_the_cap(api, receiver, call, run_when):
    asked = ["9" * 30, "Fri, 31 Dec 9999 23:59:59 GMT", "soon"]
    receiver.answer(*(Answer(503, headers={"Retry-After": value}) for value in asked), 200)
    first = call(retry={"initial_delay_seconds": 0.1, "multiplier": 1, "max_delay_seconds": 0.5})
    run = run_when(api, id_of(first), "succeeded")
    assert outcomes(run) == [("failed", 503)] * 3 + [("succeeded", 200)]
    assert [each.headers["Tickwell-Attempt"] for each in receiver.requests] == ["1", "2", "3", "4"]
    assert {each.headers["Idempotency-Key"] for each in receiver.requests} == {run["id"]}
    ended, started = run["attempts"][0]["ended_at"], run["attempts"][1]["started_at"]
    assert (datetime.fromisoformat(started) - datetime.fromisoformat(ended)).total_seconds() >= 0.5


def test_a_redirect_fails_the_run_and_a_notice_says_so(api, receiver, call, run_when):
    with Receiver() as elsewhere, Receiver() as pager:
        receiver.answer(Answer(307, headers={"Location": elsewhere.url}))
        notify = {"notify": {"type": "http", "url": pager.url}}
        run = run_when(api, id_of(call(retry={"max_attempts": 1}, on_failure=notify)), "failed")
        notice = pager.wait_for(1)[0].json
    assert outcomes(run) == [("failed", 307)]
    assert elsewhere.url in run["error"]
    assert elsewhere.requests == []
    assert (notice["event"], notice["run"]["id"]) == ("failed", run["id"])


def test_a_huge_answer_that_is_not_text_leaves_an_excerpt(api, receiver, call, run_when):
    receiver.answer(Answer(body=b"ok\0\xff" + b"x" * 20_000_000))
    (attempt,) = run_when(api, id_of(call()), "succeeded")["attempts"]
    assert attempt["output"].startswith("ok\ufffd\ufffdxxx")
    assert len(attempt["output"].encode()) == 4096


@pytest.mark.parametrize(("delivery", "attempts"), [("at_least_once", 2), ("at_most_once", 1)])
def test_a_broken_connection_is_retried_as_the_delivery_says(
    api, receiver, call, run_when, delivery, attempts
):
    receiver.answer(Answer(None))
    first = call(delivery=delivery, retry={"max_attempts": 2, "initial_delay_seconds": 0.1})
    assert run_when(api, id_of(first), "failed")["attempt_count"] == attempts
    assert len(receiver.requests) == attempts


def test_a_timeout_uses_an_attempt(api, receiver, call, hanging, run_when):
    receiver.answer(hanging)
    first = call(timeout_seconds=2, retry={"max_attempts": 1})
    assert outcomes(run_when(api, id_of(first), "failed")) == [("timed_out", None)]


def test_a_cancel_aborts_the_request(api, receiver, call, hanging, run_when):
    receiver.answer(hanging)
    run_id = id_of(call())
    assert api.post(f"/runs/{run_id}/cancel").expect(202)["cancel_requested"]
    assert outcomes(run_when(api, run_id, "cancelled")) == [("cancelled", None)]
    api.post(f"/runs/{run_id}/cancel").expect(409)


def test_an_accepted_attempt_runs_until_its_report(api, receiver, call, run_when):
    receiver.answer(Answer(202, b"accepted"))
    request = call({"await_report": True})
    token = request.headers["Tickwell-Token"]
    assert run_when(api, id_of(request), "running")["attempts"][0]["outcome"] is None
    report = {"reports": [{"token": token, "outcome": "succeeded", "output": "done"}]}
    assert api.of("other").post("/reports", report).json["results"][0]["result"] == "stale"
    for _ in range(2):
        assert api.post("/reports", report).expect(200)["results"][0]["result"] == "recorded"
    (attempt,) = run_when(api, id_of(request), "succeeded")["attempts"]
    assert attempt["output"] == "done"


def test_both_secrets_sign_after_a_rotation(api, receiver, call):
    former = api.get("/signing-secret").expect(200)["secret"]
    before = call()
    new = api.put("/signing-secret", {}).expect(200)["secret"]
    api.post("/jobs/job/trigger").expect(202)
    after = receiver.wait_for(2)[1]
    for secret, request in [(former, before), (former, after), (new, after)]:
        assert Webhook(secret).verify(request.body, dict(request.headers)) == {"a": 1}
    with pytest.raises(WebhookVerificationError):
        Webhook(new).verify(before.body, dict(before.headers))
