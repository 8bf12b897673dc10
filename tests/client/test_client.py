import json
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import jwt
import pytest
from msgspec import Raw

from tests.support.api import Api
from tests.support.receiver import Answer
from tickwell_client import ApiError, Client, NotFound, TickwellError, Unavailable

YEARLY = {"schedule": {"cron": "@yearly"}, "target": {"type": "queue", "queue": "q"}}
EMPTY_PAGE = Answer(200, b'{"items": [], "next_cursor": null}')


def problem(status, **headers):
    return Answer(status, json.dumps({"detail": f"it is {status}"}).encode(), headers)


@pytest.fixture
def closed_url():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def loses_first_answer(node, receiver, tenant, api):
    """A client whose first request reaches the node, while the answer never comes back."""

    def forward(request):
        headers = {k: v for k, v in request.headers.items() if k.startswith(("Idem", "If-"))}
        answer = Api(node.port).request(
            request.method, request.path, body=request.body, headers=headers
        )
        return Answer(None if len(receiver.requests) == 1 else answer.status, answer.body)

    receiver.answer(forward)
    with Client(receiver.url, tenant=tenant, retry_seconds=60) as client:
        yield client


def test_a_job_is_written_read_changed_and_deleted(client):
    job = client.put_job("a:b", payload=Raw(b'{"n": 1.10}'), **YEARLY)
    assert (job.payload_json, job.payload) == (b'{"n": 1.10}', {"n": 1.1})
    assert job.next_run_at > datetime.now(UTC)
    assert client.patch_job("a:b", priority="high", if_version=job.version).priority == "high"
    assert client.pause_job("a:b").status == "paused"
    assert client.resume_job("a:b") == client.get_job("a:b")
    for stale in (0, job.version):
        with pytest.raises(ApiError) as refused:
            client.put_job("a:b", if_version=stale, **YEARLY)
        assert refused.value.status == 412
    client.delete_job("a:b")
    with pytest.raises(NotFound):
        client.get_job("a:b")


def test_a_refusal_names_its_fields(client):
    with pytest.raises(ApiError) as refused:
        client.create_job(priority="hihg", **YEARLY)
    assert refused.value.type == "urn:tickwell:problem:invalid"
    assert "high" in refused.value.errors["priority"]


def test_lists_page_by_themselves(client, monkeypatch):
    monkeypatch.setattr("tickwell_client._client._MAX_PAGE", 2)
    for name in "abcde":
        client.put_job(name, labels={"vowel": str(name in "ae")}, **YEARLY)
    assert [job.id for job in client.list_jobs(fresh=True)] == list("abcde")
    assert [job.id for job in client.list_jobs(limit=3)] == list("abc")
    assert [job.id for job in client.list_jobs(label="vowel:True")] == ["a", "e"]
    years = [each.scheduled_at.year for each in client.list_upcoming(job_id="a", limit=3)]
    assert years == [years[0] + n for n in range(3)]


def test_runs_are_backfilled_cancelled_and_retried(client):
    client.put_job("a", **YEARLY)
    past = {"from_": datetime.now(UTC) - timedelta(days=800), "to": datetime.now(UTC)}
    assert client.backfill_job("a", dry_run=True, **past) in (2, 3)
    run = client.trigger_job("a", idempotency_key="é☃")
    assert client.trigger_job("a", idempotency_key="é☃").id == run.id
    assert client.cancel_runs(job_id="a", dry_run=True) == 1
    assert client.cancel_run(run.id).status == "cancelled"
    assert client.retry_run(run.id).status == "waiting"
    with pytest.raises(TimeoutError):
        client.wait_for_run(run.id, timeout_seconds=0)
    assert [each.id for each in client.list_runs(job_id="a", from_=past["from_"])] == [run.id]


def test_a_filter_that_is_unset_by_mistake_matches_nothing_more(client):
    client.put_job("a", labels={"team": "x"}, **YEARLY)
    with pytest.raises(ApiError):
        client.delete_jobs(ids=None, label="team:x")
    assert client.delete_jobs(ids=[], label="team:x") == 0


def test_an_awaited_attempt_is_reported(client, receiver):
    target = {"type": "http", "url": receiver.url, "await_report": True}
    client.create_job(schedule={"delay_seconds": 0}, target=target)
    headers = receiver.wait_for()[0].headers
    assert client.report(headers["Tickwell-Token"], "succeeded", output="done")
    assert client.wait_for_run(headers["Tickwell-Run-Id"]).attempts[0].output == "done"
    assert not client.report("no-such-token", "failed")


def test_a_create_whose_answer_is_lost_makes_one_job(loses_first_answer, client, receiver):
    job = loses_first_answer.create_job(**YEARLY)
    assert len(receiver.requests) == 2
    assert [each.id for each in client.list_jobs(fresh=True)] == [job.id]


def test_a_trigger_whose_answer_is_lost_makes_one_run(loses_first_answer, client):
    client.put_job("a", **YEARLY)
    loses_first_answer.trigger_job("a")
    assert client.cancel_runs(all=True) == 1


def test_what_is_not_safe_to_repeat_is_sent_once(loses_first_answer, receiver):
    with pytest.raises(Unavailable, match="check whether it took effect"):
        loses_first_answer.request("POST", "/jobs", YEARLY)
    assert len(receiver.requests) == 1


FIVE_YEARS = {"from_": datetime(2015, 1, 1, tzinfo=UTC), "to": datetime(2020, 1, 1, tzinfo=UTC)}
# Each call, on the job "a" with one waiting and one cancelled run, and what it must give.
WRITES = {
    "put_job": (lambda c, _: c.put_job("b", if_version=0, **YEARLY).version, 1),
    "patch_job": (lambda c, _: c.patch_job("a", if_version=1, priority="low").version, 2),
    "pause_job": (lambda c, _: c.pause_job("a").version, 2),
    "resume_job": (lambda c, _: c.resume_job("a").version, 1),
    "delete_job": (lambda c, _: c.delete_job("a"), None),
    "backfill_job": (
        lambda c, _: (c.backfill_job("a", **FIVE_YEARS), c.cancel_runs(all=True)),
        (5, 6),
    ),
    "pause_jobs": (lambda c, _: c.pause_jobs(all=True), 1),
    "delete_jobs": (lambda c, _: c.delete_jobs(all=True), 1),
    "cancel_runs": (lambda c, _: c.cancel_runs(all=True), 1),
    "cancel_run": (lambda c, runs: c.cancel_run(runs[0].id).status, "cancelled"),
    "retry_run": (lambda c, runs: c.retry_run(runs[1].id).status, "waiting"),
    "request": (lambda c, _: list(c.request("PUT", "/signing-secret")), ["secret"]),
}


@pytest.mark.parametrize("name", WRITES)
def test_a_write_whose_answer_is_lost_goes_again_under_one_key(
    loses_first_answer, client, receiver, name
):
    client.put_job("a", **YEARLY)
    runs = [client.trigger_job("a"), client.cancel_run(client.trigger_job("a").id)]
    call, expected = WRITES[name]
    assert call(loses_first_answer, runs) == expected
    first, second = (request.headers["Idempotency-Key"] for request in receiver.requests[:2])
    assert first == second


def test_it_moves_past_nodes_that_are_down_or_lack_the_role(closed_url, receiver, node, api):
    receiver.answer(problem(421))
    with Client(f"{closed_url}, {receiver.url},{node.url}", tenant=api.tenant) as client:
        client.put_job("a", if_version=0, **YEARLY)
        assert client.get_job("a").version == 1
    assert len(receiver.requests) == 1


def test_it_tries_again_while_a_store_is_away(receiver):
    receiver.answer(problem(503), problem(429), EMPTY_PAGE)
    assert list(Client(receiver.url, retry_seconds=60).list_jobs()) == []


def test_it_waits_for_a_busy_node_past_retry_seconds(receiver):
    receiver.answer(problem(429, **{"Retry-After": 1}), EMPTY_PAGE)
    assert list(Client(receiver.url, retry_seconds=0.01).list_jobs()) == []


def test_it_gives_up_rather_than_ignore_retry_after(receiver):
    receiver.answer(problem(503, **{"Retry-After": 600}))
    with pytest.raises(Unavailable, match="it is 503"):
        Client(receiver.url).get_job("a")
    assert len(receiver.requests) == 1


def test_another_server_is_not_taken_for_a_missing_job(receiver):
    receiver.answer(Answer(404, b"<html>"), Answer(200, b"<html>"))
    for _ in range(2):
        with pytest.raises(TickwellError, match="Tickwell") as error:
            Client(receiver.url).get_job("a")
        assert not isinstance(error.value, NotFound)


def test_an_id_cannot_reach_another_route(receiver):
    client = Client(receiver.url, tenant="acme")
    client.delete_job("a?x")
    for job_id in ("", "..", "a/runs"):
        with pytest.raises(ValueError, match="not an id"):
            client.get_job(job_id)
    assert [request.path for request in receiver.requests] == ["/v1/tenants/acme/jobs/a%3Fx"]


def test_the_token_names_the_tenant_and_may_be_renewed(receiver, monkeypatch):
    monkeypatch.delenv("TICKWELL_TENANT", raising=False)
    token = jwt.encode({"tenant": "acme"}, "s" * 32)
    client = Client(receiver.url, token=lambda: token)
    token = "renewed\n"
    client.delete_job("a")
    assert client.tenant == "acme"
    assert receiver.requests[0].headers["Authorization"] == "Bearer renewed"


def test_the_client_needs_only_msgspec():
    script = (
        "import sys; before = set(sys.modules); import tickwell_client;"
        "new = {name.split('.')[0] for name in set(sys.modules) - before};"
        "print(*new - sys.stdlib_module_names)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(loaded) - {"typing_extensions"} == {"tickwell_client", "msgspec"}
