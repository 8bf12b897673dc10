import subprocess
import sys
from base64 import b64encode
from contextlib import closing
from pathlib import Path
from sqlite3 import connect

import pytest
from standardwebhooks import Webhook

from domain.job.target import HttpTarget
from tests.infra.targets.rig import SECRET, Notes, until

OTHER_SECRET = "whsec_" + b64encode(b"o" * 25).decode()


async def test_a_target_receives_the_payload_byte_for_byte_with_its_headers(rig, receiver):
    payload = b'{"b": 1.10, "a": "\\u0000"}'
    target = HttpTarget(receiver.url + "/hook?x=1", "PUT", {"Authorization": "Bearer k"})
    (run_id,) = rig.dispatch(target, payload=payload, attempt=3)
    await rig.results([run_id])
    (got,) = receiver.requests
    assert (got.method, got.path, got.body) == ("PUT", "/hook?x=1", payload)
    del got.headers["webhook-timestamp"], got.headers["webhook-signature"]
    assert dict(got.headers) == {
        "Host": receiver.url.removeprefix("http://"),
        "Authorization": "Bearer k",
        "User-Agent": "Tickwell",
        "Content-Type": "application/json",
        "Content-Length": str(len(payload)),
        "Tickwell-Tenant": "acme",
        "Tickwell-Job-Id": "nightly",
        "Tickwell-Run-Id": run_id,
        "Tickwell-Attempt": "3",
        "Tickwell-Scheduled-At": "2027-01-04T08:00:00.000Z",
        "Idempotency-Key": run_id,
        "webhook-id": run_id,
    }


async def test_the_token_is_sent_when_a_report_is_awaited(rig, receiver):
    result = await rig.call(HttpTarget(receiver.url, await_report=True))
    assert result.outcome == "succeeded"
    assert receiver.requests[0].headers["Tickwell-Token"] == "the-token"


@pytest.mark.parametrize(("method", "length"), [("POST", "0"), ("GET", None)])
async def test_a_null_payload_sends_no_body(rig, receiver, method, length):
    await rig.call(HttpTarget(receiver.url, method), payload=b"null")
    headers = receiver.requests[0].headers
    assert (headers["Content-Length"], headers["Content-Type"]) == (length, None)


async def test_a_jobs_own_content_type_and_user_agent_stand_alone(rig, receiver):
    headers = {"content-type": "text/csv", "user-agent": "mine"}
    await rig.call(HttpTarget(receiver.url, headers=headers), payload=rb'"a,b\n"')
    (got,) = receiver.requests
    assert got.body == b"a,b\n"
    assert [got.headers.get_all(name) for name in headers] == [["text/csv"], ["mine"]]


@pytest.mark.parametrize("payload", [b"null", '"é"'.encode(), b'"%s"' % (b"x" * 262_000)], ids=len)
async def test_standardwebhooks_verifies_either_secret(rig, receiver, payload):
    await rig.call(receiver.url, payload=payload, signing_secrets=(SECRET, OTHER_SECRET))
    (got,) = receiver.requests
    assert got.body == payload.removeprefix(b"null")
    for secret in (SECRET, OTHER_SECRET):
        Webhook(secret).verify(got.body, dict(got.headers), json_parse=False)


async def test_the_example_receiver_works_once_for_a_repeated_run(rig, tmp_path):
    example = Path(__file__).parents[3] / "examples" / "receiver.py"
    command = [sys.executable, example, "0", tmp_path / "work.db"]
    with subprocess.Popen(  # noqa: ASYNC220
        command, env={"SIGNING_SECRET": SECRET}, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            url = process.stdout.readline().strip()
            (run_id,) = rig.dispatch(url)
            (first,) = await rig.results([run_id])
            repeat = Notes()
            rig.dispatch(url, listener=repeat, run_id=run_id, attempt=2)
            await until(lambda: repeat.results)
            unsigned = await rig.call(url, signing_secrets=(OTHER_SECRET,))
        finally:
            process.kill()
    assert (first.output, repeat.results[run_id].output) == ("done", "done before")
    assert unsigned.http_status == 401
    with closing(connect(tmp_path / "work.db")) as db:
        assert db.execute("SELECT payload FROM reports").fetchall() == [(b"{}",)]
