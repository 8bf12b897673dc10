"""Keys are planted in a job, its target repeats them, and all of history is searched."""

import json
from contextlib import closing
from urllib.parse import quote

import pytest

from infra.clickhouse.client import ClickHouse
from infra.settings import Settings
from tests.support.node import Cluster
from tests.support.receiver import Answer, Receiver
from tests.support.secrets import everything_in
from tests.support.topics import records_of

# Every planted key has this in it, and nothing else has.
KEY = "k3y"


@pytest.fixture(scope="module")
def cluster(stores, tmp_path_factory):
    with Cluster.fresh(stores, tmp_path_factory.mktemp("secrets"), kafka=True) as cluster:
        cluster.start(env={"TICKWELL_LOG_LEVEL": "debug"})
        yield cluster


@pytest.fixture
def api(cluster, tenant):
    return cluster.nodes[0].api.of(tenant)


def target(origin, own):
    return {
        "type": "http",
        "url": f"{origin}/hook/{own}-path-{KEY}-0123456789?code={own}{KEY}#{own}-fragment-{KEY}",
        "headers": {"Authorization": f"Bearer {own}-token-{KEY}", "X-Key": f"{KEY}/{own}"},
    }


def echo(status):
    def answer(request):
        said = {"path": request.path, "headers": dict(request.headers), "body": request.json}
        return Answer(status, json.dumps(said).encode())

    return answer


def test_no_planted_key_reaches_the_event_topic_clickhouse_or_a_log(
    cluster, api, receiver, wait_until
):
    signing_secret = api.put("/signing-secret", {}).expect(200)["secret"]

    def report(request):
        token, key = request.headers["Tickwell-Token"], request.headers["X-Key"]
        failed = {"token": token, "outcome": "failed", "error": f"not {key}", "output": key}
        api.post("/reports", {"reports": [failed]}).expect(200)
        return 202

    receiver.answer(
        echo(500),
        lambda request: Answer(401, f"no {request.headers['Authorization'][7:]}".encode()),
        Answer(403, f"not signed with {signing_secret}".encode()),
        None,
        report,
        lambda request: Answer(302, headers={"Location": f"/in?to={quote(request.path)}"}),
    )
    with Receiver() as pager:
        pager.answer(echo(200))
        job = {
            "schedule": {"delay_seconds": 0},
            "target": target(receiver.url, "own") | {"await_report": True},
            "payload": {"password": f"pay{KEY}", "text": f"payload-{KEY}-0123456789"},
            "description": "public-description",
            "retry": {"max_attempts": 6, "initial_delay_seconds": 0.1, "multiplier": 1},
            "on_failure": {"notify": target(pager.url, "pager")},
        }
        api.put("/jobs/job", job | {"priority": "none"}).expect(422)
        api.put("/jobs/job", job).expect(201)
        assert f"code=pager{KEY}" in pager.wait_for(1)[0].path
        assert receiver.requests[0].headers["Authorization"] == f"Bearer own-token-{KEY}"

        def ended():
            runs = api.get("/runs", fresh=True).expect(200)["items"]
            return [run["status"] for run in runs] == ["succeeded", "failed"] and runs

        notice, run = (api.get(f"/runs/{run['id']}").expect(200) for run in wait_until(ended))
    assert json.loads(notice["attempts"][0]["output"])["headers"]["Authorization"] == "***"
    assert [each["output"] for each in run["attempts"][1:5]] == [
        "no ***",
        "not signed with ***",
        None,
        "***",
    ]
    assert run["error"].endswith("Location: /in?to=***")
    api.delete("/jobs/job").expect(204)
    changes = api.get("/jobs/job/changes", fresh=True).expect(200)
    assert changes["items"][0]["change"] == "deleted"

    topic = repr([record.value for record in records_of(cluster, "events")])
    settings = Settings(clickhouse_url=cluster.env["TICKWELL_CLICKHOUSE_URL"])
    with closing(ClickHouse(settings)) as clickhouse:
        stored = everything_in(clickhouse.rows)
    for place in (topic, stored):
        assert "public-description" in place
        assert "/hook/***?code=***#***" in place
    for place in (topic, stored, repr(changes), cluster.nodes[0].log):
        assert KEY not in place
        assert signing_secret[6:] not in place


def test_a_job_is_edited_from_its_own_route_and_never_from_a_masked_copy(api, receiver):
    job = {"schedule": {"delay_seconds": 3600}, "target": target(receiver.url, "own")}
    api.put("/jobs/job", job).expect(201)
    got = api.get("/jobs/job").expect(200)
    assert got["target"]["url"] == job["target"]["url"]
    assert api.put("/jobs/job", got).expect(200)["version"] == 1

    (listed,) = api.get("/jobs", fresh=True).expect(200)["items"]
    masked = listed["target"] | {"headers": {}}
    assert masked["url"] == f"{receiver.url}/hook/***?code=***#***"
    for field, patch in {
        "target.url": {"target": masked},
        "on_failure.notify.url": {"on_failure": {"notify": masked}},
    }.items():
        for refused in (api.patch("/jobs/job", patch), api.put("/jobs/new", job | patch)):
            assert field in json.dumps(refused.expect(422))
