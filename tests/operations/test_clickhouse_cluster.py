"""The cluster setting, as far as local servers go: they neither replicate nor take ON CLUSTER."""

import re
from contextlib import ExitStack, closing

import pytest

from domain.times import HOUR, MINUTE
from infra.clickhouse.client import ClickHouse as Client
from infra.clickhouse.topology import require_fitting_cluster
from infra.local.clickhouse import ClickHouse
from infra.settings import Settings
from projections import hourly, tables
from projections.layout import Feed, Layout, Table
from projections.rewinding import forget_since
from tests.operations.servers import ZooKeeper
from tests.operations.trial import fresh
from tests.support.cell import Cell
from tests.support.command import refusal
from tests.support.history import History, a_job, claimed, ended, finished, now, staged

EVERYWHERE = Layout("", "pair").everywhere


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """Two shards."""
    folder = tmp_path_factory.mktemp("clickhouse")
    with ExitStack() as stack:
        keeper = stack.enter_context(ZooKeeper(folder / "zookeeper"))
        servers = [ClickHouse(folder / name) for name in ("one", "two")]
        shards = "".join(
            f"<shard><replica><host>127.0.0.1</host><port>{each.tcp_port}</port>"
            f"<user>tickwell</user><password>{each.password}</password></replica></shard>"
            for each in servers
        )
        replicas = re.sub("</?shard>", "", shards)
        once = "<internal_replication>true</internal_replication>"
        for server in servers:
            server.config = f"""
                <zookeeper><node><host>127.0.0.1</host><port>{keeper.port}</port></node></zookeeper>
                <macros><shard>{server.folder.name}</shard><replica>first</replica></macros>
                <interserver_http_host>127.0.0.1</interserver_http_host>
                <remote_servers><pair>{shards}</pair>
                    <doubling><shard>{replicas}</shard></doubling>
                    <mirror><shard>{once}{replicas}</shard></mirror></remote_servers>"""
            stack.callback(server.launch().kill)
        yield [server.wait() for server in servers]


@pytest.fixture
def by_hand(servers, monkeypatch):
    """Sends to each server what is meant for the cluster. Gives a list of further rewrites."""
    clients = [Client(Settings(clickhouse_url=server.url)) for server in servers]
    execute, rewrites = Client.execute, [(EVERYWHERE, "")]

    def on_each(client, statement):
        receivers = clients if EVERYWHERE in statement else [client]
        for pattern, replacement in rewrites:
            statement = re.sub(pattern, replacement, statement)
        for each in receivers:
            execute(each, statement)

    monkeypatch.setattr(Client, "execute", on_each)
    yield rewrites
    for client in clients:
        client.close()


def test_each_server_creates_the_replicated_tables(servers, by_hand):
    layout = Layout("replicated", "pair")
    with closing(Client(Settings(clickhouse_url=f"{servers[0].url}/replicated"))) as client:
        client.execute(f"CREATE DATABASE replicated {EVERYWHERE}")
        for item in (tables.SCHEMA, *(item for items in tables.MIGRATIONS for item in items)):
            # A replicated table is read-only here, so only the sharded ones below are altered.
            for statement in layout.create(item) if type(item) in (Table, Feed) else ():
                client.execute(statement)
        engines = client.rows(
            "SELECT DISTINCT engine FROM cluster(pair, system.tables)"
            " WHERE database = 'replicated' ORDER BY 1"
        )
    assert [row["engine"] for row in engines] == [
        "Distributed",
        "MaterializedView",
        "ReplicatedReplacingMergeTree",
    ]


def test_migrate_refuses_a_cluster_that_is_unknown_or_would_write_rows_twice(servers):
    def refused(cluster):
        env = {"TICKWELL_CLICKHOUSE_URL": servers[0].url, "TICKWELL_CLICKHOUSE_CLUSTER": cluster}
        return refusal("migrate", env=env)

    assert "<internal_replication>true" in refused("doubling")
    assert "no cluster 'typo'" in refused("typo")
    with closing(
        Client(Settings(clickhouse_url=servers[0].url, clickhouse_cluster="mirror"))
    ) as ch:
        require_fitting_cluster(ch)


def test_two_shards_answer_as_one_server_does(servers, by_hand, cluster):
    by_hand.append((r"ReplicatedReplacingMergeTree\('[^']*', '[^']*', ", "ReplacingMergeTree("))
    cell, start = Cell(cluster.env["TICKWELL_POSTGRES_URL"]), now() - 3 * HOUR
    jobs = [a_job("acme", f"job-{n}", labels={"side": str(n % 2)}) for n in range(12)]
    states = list(jobs)
    for n, job in enumerate(jobs):
        failed = ended(job, claimed(job, staged(job, start + n)), "failed")
        retried = ended(job, claimed(job, failed))
        states += [failed, retried, finished(job, start + MINUTE), staged(job, start + HOUR)]
    cell.append(*states)

    url = f"{servers[0].url}/sharded"
    with (
        closing(History(url, clickhouse_cluster="pair")) as sharded,
        closing(History(cluster.env["TICKWELL_CLICKHOUSE_URL"])) as single,
    ):
        single.add(*states)
        assert "is on a cluster" in refusal("migrate", env={"TICKWELL_CLICKHOUSE_URL": url})
        env = {"TICKWELL_CLICKHOUSE_URL": url, "TICKWELL_CLICKHOUSE_CLUSTER": "pair"}
        node, plain = cluster.launch("relay,queries", env), cluster.launch("queries")
        api, expected = node.wait().api.of("acme"), plain.wait().api.of("acme")
        assert len(fresh(node, api, "/runs")) == 36
        assert 0 < sharded.column("SELECT count() FROM job_states_local FINAL")[0] < len(jobs)

        for view in ("runs", "attempts", "jobs", "upcoming_runs"):
            # A waiting run's lateness grows between the two queries.
            query = f"SELECT * EXCEPT lateness_seconds FROM {view}"
            assert sorted(sharded.rows(query), key=str) == sorted(single.rows(query), key=str)
        lists = ("/jobs", "/jobs?label=side:1", "/runs", "/runs?label=side:1&limit=5", "/stats")
        of_a_job = (f"/jobs/job-3/{path}" for path in ("runs", "changes"))
        for path in (*lists, *of_a_job, "/queues"):
            assert api.get(path).expect(200)["items"] == expected.get(path).expect(200)["items"]
        path = f"/runs/{retried.id}"
        assert api.get(path).expect(200) == expected.get(path).expect(200)
        assert len(api.get("/upcoming", limit=5).expect(200)["items"]) == 5

        hour = (start // HOUR - 2) * HOUR
        sharded.add(*(finished(a_job("busy", f"job-{n}"), hour + n) for n in range(300)))
        sharded.sum_hours()
        assert sharded.column(hourly.sound_hours("busy", (0, start)), owner="busy") == [hour]
        assert [
            each["occurrences"] for each in api.of("busy").get("/stats").expect(200)["items"]
        ] == [300]

        for statement in forget_since(sharded.projector.clickhouse.layout, start + MINUTE):
            sharded.projector.clickhouse.execute(statement)
        assert sharded.column("SELECT count() FROM runs WHERE tenant = 'acme'") == [12]


@pytest.mark.parametrize(("name", "quorum"), [("mirror", "auto"), ("pair", "0")])
def test_an_insert_asks_for_a_quorum_where_shards_have_replicas(servers, name, quorum):
    settings = Settings(clickhouse_url=f"{servers[0].url}/{name}", clickhouse_cluster=name)
    with closing(Client(settings)) as client:
        client.execute(f"CREATE DATABASE {name}")
        client.execute(
            f"CREATE TABLE {name}.seen (tenant String,"
            " quorum String DEFAULT toString(getSetting('insert_quorum'))) ENGINE = Memory"
        )
        client.insert("seen", [hourly.ChangedHour("acme", 0)])
        assert client.rows("SELECT quorum FROM seen") == [{"quorum": quorum}]
