"""Through Postgres, a Kafka broker and ClickHouse."""

from contextlib import closing
from datetime import datetime

import clickhouse_connect
import pytest
from kafka import KafkaConsumer, TopicPartition

from tests.support.node import Cluster
from tests.support.receiver import Receiver

HEADER, PAYLOAD = "secret-header-value", "secret-payload-value"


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


def records_of(cluster, topic):
    """All that the topic holds by now."""
    topic = f"{cluster.env['TICKWELL_KAFKA_PREFIX']}.{topic}"
    with closing(KafkaConsumer(bootstrap_servers=cluster.env["TICKWELL_KAFKA_SERVERS"])) as reader:
        parts = [TopicPartition(topic, number) for number in reader.partitions_for_topic(topic)]
        reader.assign(parts)
        reader.seek_to_beginning()
        ends, records = reader.end_offsets(parts), []
        while any(reader.position(part) < end for part, end in ends.items()):
            records += [record for batch in reader.poll(500).values() for record in batch]
        return records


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


def test_no_secret_reaches_the_event_topic_clickhouse_or_a_log(
    cluster, api, receiver, analyst, finished_runs
):
    receiver.answer(500, None)
    with Receiver() as pager:
        target = {"type": "http", "url": receiver.url, "headers": {"Authorization": HEADER}}
        job = {
            "schedule": {"delay_seconds": 0},
            "target": target,
            "payload": PAYLOAD,
            "description": "public-description",
            "retry": {"max_attempts": 2, "initial_delay_seconds": 0.1},
            "on_failure": {"notify": target | {"url": pager.url}},
        }
        api.put("/jobs/job", job | {"priority": "none"}).expect(422)
        api.put("/jobs/job", job).expect(201)
        assert pager.wait_for(1)[0].headers["Authorization"] == HEADER
    assert receiver.requests[0].json == PAYLOAD
    api.patch("/jobs/job", {"payload": [PAYLOAD]}).expect(200)
    signing_secret = api.put("/signing-secret", {}).expect(200)["secret"]
    finished_runs(api)

    topic = repr([record.value for record in records_of(cluster, "events")])
    stored = repr([analyst(f"SELECT * FROM `{table}`") for (table,) in analyst("SHOW TABLES")])
    assert "public-description" in topic
    assert "public-description" in stored
    for secret in (HEADER, PAYLOAD, signing_secret):
        assert secret not in topic + stored + cluster.nodes[0].log
