"""A tenant's erasure through real nodes, Kafka and both databases."""

from contextlib import closing

from click.testing import CliRunner

from infra.cli.main import main
from infra.clickhouse.projecting import Projector
from infra.kafka.topics import admin_client
from infra.settings import Settings
from projections.batch import decode
from tests.support.command import refusal, tickwell
from tests.support.history import History
from tests.support.node import Cluster
from tests.support.topics import records_of
from tests.support.traces import KEEP_THE_NAME, clickhouse_tables_with, tables_with
from tests.support.waiting import wait_until

NOW = {"delay_seconds": 0}
TO_KAFKA = {"schedule": NOW, "target": {"type": "kafka", "topic": "orders"}}
TO_QUEUE = {"schedule": NOW, "target": {"type": "queue", "queue": "work"}}
# A deletion in ClickHouse takes its time on a busy machine.
PATIENCE = 240


def send_a_record(api, job_id):
    """Returns the run of a new job that writes to the tenant's topic, once it has succeeded."""
    api.put(f"/jobs/{job_id}", TO_KAFKA).expect(201)
    [run] = wait_until(
        lambda: api.get(f"/jobs/{job_id}/runs", status="succeeded").json["items"], PATIENCE
    )
    return run


def listed(cluster):
    """Runs `tickwell tenants list` in this process, to save starting another."""
    result = CliRunner().invoke(main, ["tenants", "list"], env=cluster.env)
    assert result.exit_code == 0, result.output
    return result.stdout


def target_topics(settings):
    with admin_client(settings) as admin:
        return {
            name for name in admin.list_topics() if name.startswith(f"{settings.kafka_prefix}.out")
        }


def test_an_erased_tenant_leaves_only_its_name_and_nothing_brings_it_back(stores, tmp_path):
    env = {"TICKWELL_KAFKA_PARTITIONS": "2"}
    with (
        Cluster.fresh(stores, tmp_path, kafka=True, env=env) as cluster,
        History.fresh(stores) as new_database,
    ):
        node, settings = cluster.start(), Settings.from_env(cluster.env)
        projector, postgres = Projector(settings), cluster.env["TICKWELL_POSTGRES_URL"]
        clickhouse = cluster.enter_context(closing(projector.clickhouse))
        api, neighbour = node.api.of("leaver"), node.api.of("leaver-2")
        api.put("/throttles/erased-throttle", {"max_in_flight": 9}).expect(201)
        api.put("/calendars/erased-calendar", {"closed_weekdays": ["SUN"]}).expect(201)
        api.put("/jobs/erased-job", {**TO_QUEUE, "payload": "erased-payload"}).expect(201)
        [leased] = wait_until(lambda: api.post("/queues/work/leases").json["runs"])
        send_a_record(api, "erased-sender")
        send_a_record(neighbour, "stays")
        assert len(target_topics(settings)) == 2

        by_node = {"TICKWELL_URL": node.url}
        assert "--yes" in refusal("tenants", "erase", "leaver", env=by_node)
        api.get("/erasure").expect(404)
        result = tickwell("tenants", "erase", "leaver", "--yes", "--no-wait", env=by_node)
        assert result.stdout == "leaver is being erased\n", result.stderr
        report = {"reports": [{"token": leased["token"], "outcome": "succeeded"}]}
        assert api.post("/reports", report).json["results"][0]["result"] == "stale"
        wait_until(lambda: api.get("/erasure").json["step"] == "done", PATIENCE)

        assert tables_with(postgres, "erased-", leased["run_id"]) == {}
        assert tables_with(postgres, "leaver,", "leaver)").keys() == KEEP_THE_NAME
        assert clickhouse_tables_with(clickhouse, "leaver\t") == {"tombstones"}
        wait_until(lambda: len(target_topics(settings)) == 1)
        names = node.api.get("/v1/tenants").json["items"]
        assert [each["name"] for each in names] == ["leaver-2"]

        assert send_a_record(api, "anew")["attempt_count"] == 1
        assert [record.key for record in records_of(cluster, "out.leaver.orders")] == [b"anew"]
        assert "Traceback" not in node.log
        node.kill()

        replay = [decode(record.value) for record in records_of(cluster, "events")]
        projector.write(*replay)
        rebuilt = tickwell(
            "rebuild", env=cluster.env | {"TICKWELL_CLICKHOUSE_URL": new_database.url}
        )
        assert rebuilt.returncode == 0, rebuilt.stderr
        # The rebuilt database knows the tombstone from Postgres, even if the topic has lost it.
        new_database.projector.write(*(batch for batch in replay if not batch.tombstones))
        for each in (clickhouse, new_database.projector.clickhouse):
            assert clickhouse_tables_with(each, "erased-") == set()
            assert sorted(row["id"] for row in each.rows("SELECT id FROM jobs")) == [
                "anew",
                "stays",
            ]


def test_writes_get_409_until_a_node_has_finished_the_erasure(cluster):
    # This node has no duties, so the erasure stays where the request leaves it.
    api = cluster.start("commands").api.of("leaver")
    api.put("/jobs/a", TO_QUEUE).expect(201)
    key = {"Idempotency-Key": "once"}
    api.delete("", dry_run=True).expect(202)
    api.get("/jobs/a").expect(200)
    assert api.delete("", headers=key).expect(202)["step"] == "postgres"
    for response in (
        api.put("/jobs/b", TO_QUEUE),
        api.post("/jobs/a/trigger"),
        api.post("/batch/jobs/delete", {"all": True}),
        api.put("/limits", {}),
        api.put("/throttles/t", {}),
    ):
        assert "being erased" in response.expect(409)["detail"]
    assert api.post("/queues/work/leases", {"wait_seconds": 0}).json["runs"] == []
    assert listed(cluster) == "leaver\tmain\terasing\n"

    cluster.start("scheduler,relay")
    result = tickwell("tenants", "erase", "leaver", "--yes", env=cluster.env)
    assert (result.stdout, "100%" in result.stderr) == ("leaver is erased\n", True), result.stderr
    assert listed(cluster) == ""
    assert api.put("/jobs/a", TO_QUEUE).expect(201)["version"] == 1
    assert api.delete("", headers=key).expect(202)["step"] == "done"
    api.get("/jobs/a").expect(200)
