"""From Postgres through a real broker to ClickHouse, by nodes that have only their own stores."""

import signal
import subprocess
import sys
import time
from contextlib import closing

from kafka import KafkaConsumer, KafkaProducer

from domain.job.target import HttpTarget
from domain.times import HOUR
from infra.clickhouse.projecting import Projector
from infra.kafka.publisher import Publisher
from infra.kafka.subscriber import Subscriber
from infra.kafka.topics import events_topic
from infra.local.clickhouse import ClickHouse
from infra.local.kafka import Kafka
from infra.settings import Settings
from tests.support.cell import Cell
from tests.support.command import environment
from tests.support.history import a_job, batch_of, finished, now
from tests.support.node import Cluster

NO_POSTGRES = {"TICKWELL_POSTGRES_URL": None}
NO_CLICKHOUSE = {"TICKWELL_CLICKHOUSE_URL": None}


def settings_of(cluster):
    return Settings.from_env(cluster.env, roles=())


def count_runs(node, tenant="acme", fresh=True):
    """Returns None until the answer is fresh."""
    answer = node.api.of(tenant).get("/stats", fresh=fresh)
    return (
        sum(each["occurrences"] for each in answer.json["items"]) if answer.status == 200 else None
    )


def test_two_cells_reach_history_with_no_secret_and_past_a_bad_record(stores, tmp_path):
    with (
        stores.postgres_database() as eu,
        Cluster.fresh(stores, tmp_path, kafka=True, env={"TICKWELL_CELLS": f"eu={eu}"}) as cluster,
    ):
        topic, servers = events_topic(settings_of(cluster)), stores.kafka_servers
        with closing(KafkaProducer(bootstrap_servers=servers)) as stranger:
            stranger.send(topic, b"not ours", partition=0).get(60)
        job = a_job("acme", target=HttpTarget("https://example.com", headers={"A": "private"}))
        # These are more rows than one record can hold.
        runs = [finished(job, now() - HOUR + n * 1000, output=f"{n:4000}") for n in range(400)]
        Cell(cluster.env["TICKWELL_POSTGRES_URL"]).append(job, *runs)
        Cell(eu).append(finished(a_job("other"), now() - HOUR))

        relay = cluster.launch("relay", NO_CLICKHOUSE)
        reader = cluster.start("projector,queries", NO_POSTGRES | {"TICKWELL_CELLS": None})
        reader.wait_until(lambda: count_runs(reader) is not None)
        assert [count_runs(reader, name, fresh=False) for name in ("acme", "other")] == [400, 1]
        metrics = reader.api.get("/metrics").body
        assert b'tickwell_set_aside_records_total{role="projector"} 1.0' in metrics
        drained, api = b'tickwell_outbox_depth{cell="eu"} 0.0', relay.wait().api
        relay.wait_until(lambda: drained in api.get("/metrics").body)

        consumer = KafkaConsumer(topic, bootstrap_servers=servers, auto_offset_reset="earliest")
        with closing(consumer):
            published = next(each.value for each in consumer if b"example.com" in each.value)
        assert b"private" not in published


_KILLED_AFTER_ITS_INSERT = """
import os, signal
from infra.clickhouse.projecting import Projector
from infra.kafka.subscriber import Subscriber
from infra.settings import Settings

class Mortal(Projector):
    def write(self, *batches):
        super().write(*batches)
        os.kill(os.getpid(), signal.SIGKILL)

settings = Settings.from_env(os.environ, roles=())
subscriber = Subscriber(settings, Mortal(settings))
while True:
    subscriber.step()
"""


def test_a_projector_killed_before_its_commit_loses_and_doubles_nothing(kafka_cluster, wait_until):
    settings, written = settings_of(kafka_cluster), set()
    jobs = [a_job("acme", f"job-{n}") for n in range(20)]
    with closing(Publisher(settings)) as publisher:
        publisher.send(batch_of(*(finished(job, now() - HOUR, "failed") for job in jobs)))

    class Watched(Projector):
        def write(self, *batches):
            super().write(*batches)
            written.update(run.id for batch in batches for run in batch.runs)

    projector = Watched(settings)

    def count(view):
        return projector.clickhouse.rows(f"SELECT count() AS n FROM {view}")[0]["n"]

    env = environment(kafka_cluster.env | {"TICKWELL_LEASE_SECONDS": 1})
    killed = subprocess.run([sys.executable, "-c", _KILLED_AFTER_ITS_INSERT], env=env, timeout=120)
    assert killed.returncode == -signal.SIGKILL
    assert count("runs")
    with closing(Subscriber(settings, projector)) as heir:
        wait_until(lambda: heir.step() or len(written) == 20)
    assert count("runs") == count("attempts") == 20


def test_history_fills_in_after_kafka_and_clickhouse_were_unavailable(stores, tmp_path):
    kafka, clickhouse = Kafka(tmp_path / "kafka").launch(), ClickHouse(tmp_path / "clickhouse")
    with Cluster(tmp_path, {}) as cluster:
        cluster.callback(kafka.kill)
        cluster.callback(clickhouse.start().kill)
        cell = Cell(cluster.enter_context(stores.postgres_database()))
        cluster.env = {
            "TICKWELL_POSTGRES_URL": cell.url,
            "TICKWELL_CLICKHOUSE_URL": clickhouse.url,
            "TICKWELL_KAFKA_SERVERS": kafka.wait().servers,
        }
        cluster.migrate()
        job = a_job("acme")

        clickhouse.kill()
        node = cluster.launch("relay,projector,queries").wait("/healthz")
        cell.append(finished(job, now() - HOUR))
        assert node.api.of("acme").get("/runs").status == 503
        assert cell.outbox_depth == 1
        clickhouse.start()
        node.wait_until(lambda: count_runs(node) == 1 and not cell.outbox_depth)

        kafka.kill()
        cell.append(finished(job, now() - 2 * HOUR))
        node.wait_until(lambda: "Kafka did not take the events" in node.log)
        assert cell.outbox_depth == 1
        kafka.start()
        node.wait_until(lambda: count_runs(node) == 2)
        assert "starting it again" not in node.log

        kafka.freeze()
        time.sleep(2)  # until the relay has sent a checkpoint, for which it then waits
        assert node.stop() == 0
        assert "Traceback" not in node.log
