from contextlib import closing

from kafka import KafkaAdminClient

from domain.times import HOUR
from infra.local.kafka import Kafka
from tests.operations.trial import fresh
from tests.support.cell import Cell
from tests.support.history import a_job, finished, now
from tests.support.node import Cluster

QUICK_TO_NOTICE = {"broker.session.timeout.ms": "4000", "broker.heartbeat.interval.ms": "500"}
TOPIC, GROUP = "tickwell.events", "tickwell.projectors"


def test_two_projectors_share_partitions_and_outlive_one_of_three_brokers(stores, tmp_path):
    brokers = Kafka.cluster(tmp_path / "kafka", 3, QUICK_TO_NOTICE)
    with Cluster(tmp_path, {}) as cluster:
        for broker in brokers:
            cluster.callback(broker.launch().kill)
        cell = Cell(cluster.enter_context(stores.postgres_database()))
        for broker in brokers:
            broker.wait()
        servers = brokers[0].servers
        cluster.env = {
            "TICKWELL_POSTGRES_URL": cell.url,
            "TICKWELL_CLICKHOUSE_URL": cluster.enter_context(stores.clickhouse_database()),
            "TICKWELL_KAFKA_SERVERS": servers,
            "TICKWELL_KAFKA_PARTITIONS": 6,
            "TICKWELL_KAFKA_REPLICATION": 3,
        }
        cluster.migrate()
        node, other = cluster.launch("relay,projector,queries"), cluster.launch("projector")
        api, written = node.wait().api.of("acme"), []

        def write():
            runs = [
                finished(a_job("acme", f"job-{len(written) + n}"), now() - HOUR) for n in range(30)
            ]
            cell.append(*runs)
            written.extend(run.id for run in runs)

        def history():
            return sorted(run["id"] for run in fresh(node, api, "/runs"))

        with closing(KafkaAdminClient(bootstrap_servers=servers)) as admin:
            node.wait_until(lambda: shares(admin) == [3, 3])
            (topic,) = admin.describe_topics([TOPIC])
        assert [len(each["replica_nodes"]) for each in topic["partitions"]] == [3] * 6
        write()
        assert history() == sorted(written)

        write()
        brokers[topic["partitions"][0]["leader_id"] - 1].kill()
        write()
        assert history() == sorted(written)

        assert other.stop() == 0
        write()
        assert history() == sorted(written)
        assert "Traceback" not in node.log + other.log


def shares(admin):
    """How many partitions each projector has."""
    members = admin.describe_groups([GROUP])[GROUP]["members"]
    return [
        sum(len(each["partitions"]) for each in member["member_assignment"]["assigned_partitions"])
        for member in members
        if member["member_assignment"]
    ]
