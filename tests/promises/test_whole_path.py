"""Through Postgres, a Kafka broker and ClickHouse."""

from contextlib import closing
from datetime import datetime

import clickhouse_connect
import pytest

from tests.support.node import Cluster
from tests.support.topics import records_of


@pytest.fixture(scope="module")
def cluster(stores, tmp_path_factory):
    with Cluster.fresh(stores, tmp_path_factory.mktemp("whole"), kafka=True) as cluster:
        cluster.start()
        yield cluster


@pytest.fixture
def api(cluster, tenant):
    return cluster.nodes[0].api.of(tenant)


@pytest.fixture
def analyst(cluster):
    url = cluster.env["TICKWELL_CLICKHOUSE_URL"]
    with closing(clickhouse_connect.get_client(dsn=url)) as client:
        yield lambda query: client.query(query).result_rows


def instant(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def test_history_and_the_analyst_agree_with_what_the_target_saw(
    api, receiver, analyst, finished_runs
):
    job = {"schedule": {"every_seconds": 1}, "target": {"type": "http", "url": receiver.url}}
    created_at = instant(api.put("/jobs/job", job).expect(201)["created_at"])
    receiver.wait_for(4)
    changed = api.patch("/jobs/job", {"schedule": {"delay_seconds": 0}}).expect(200)
    end = instant(changed["updated_at"])

    runs = finished_runs(api)
    seen = sorted(
        (instant(each.headers["Tickwell-Scheduled-At"]), each.headers["Tickwell-Run-Id"], each.at)
        for each in receiver.requests
    )
    assert [time for time, _, _ in seen] == sorted({*range(created_at + 1000, end + 1, 1000), end})
    assert all(arrived >= time for time, _, arrived in seen)
    assert [(instant(run["scheduled_at"]), run["id"], run["status"]) for run in runs] == [
        (time, id, "succeeded") for time, id, _ in seen
    ]
    for view in ("runs", "attempts"):
        assert analyst(f"SELECT count() FROM {view} WHERE tenant = '{api.tenant}'") == [
            (len(seen),)
        ]


def test_a_kafka_target_gets_the_record_and_reports_on_it(
    cluster, api, analyst, finished_runs, wait_until
):
    target = {"type": "kafka", "topic": "reports"}
    job = {"schedule": {"delay_seconds": 0}, "target": target, "payload": [1]}
    api.put("/jobs/plain", job).expect(201)
    assert [run["status"] for run in finished_runs(api, "plain")] == ["succeeded"]
    api.put("/jobs/job", job | {"target": target | {"await_report": True}}).expect(201)

    def awaited():
        records = records_of(cluster, f"out.{api.tenant}.reports")
        return [record for record in records if record.key == b"job"]

    (record,) = wait_until(awaited)
    assert record.value == b"[1]"
    token = dict(record.headers)["Tickwell-Token"].decode()
    report = {"token": token, "outcome": "failed", "error": "no such report", "retry": False}
    assert api.post("/reports", {"reports": [report]}).json["results"][0]["result"] == "recorded"
    assert [(run["status"], run["error"]) for run in finished_runs(api)] == [
        ("failed", "no such report")
    ]
