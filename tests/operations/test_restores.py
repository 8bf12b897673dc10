"""The procedures of docs/restores.md."""

import subprocess
from contextlib import closing

import psycopg
import pytest
from msgspec.structs import replace

from domain.times import DAY, HOUR, MINUTE, format_instant
from infra.kafka.publisher import Publisher
from infra.local.clickhouse import ClickHouse
from infra.local.postgres_programs import postgres_bin
from infra.settings import Settings
from projections import tables
from projections.batch import Batch, Checkpoint
from projections.layout import Layout, Table
from projections.rewinding import forget_since
from tests.operations.trial import QUEUE, fresh, hook, runs_a_job
from tests.support.cell import Cell
from tests.support.command import refusal, tickwell
from tests.support.history import History, a_job, batch_of, claimed, ended, finished, now, staged
from tests.support.node import Cluster

VIEWS = ("runs", "attempts", "jobs", "upcoming_runs")


def postgres_tool(name, url, *arguments):
    with psycopg.connect(url) as connection:
        programs = postgres_bin(connection.info.server_version // 10_000)
    subprocess.run([programs / name, "--dbname", url, *arguments], check=True)


def rebuild(env, *options):
    result = tickwell("rebuild", *options, env=env)
    assert result.returncode == 0, result.stderr
    return result.stdout


def shown(history, sources=VIEWS):
    found = {source: history.rows(f"SELECT * FROM {source}") for source in sources}
    for run in found.get("runs", ()):
        if run["status"] == "waiting":
            del run["lateness_seconds"]  # it grows with the clock
    return {source: sorted(rows, key=str) for source, rows in found.items()}


def test_runs_after_the_restored_moment_go_again_under_their_ids(cluster, stores, receiver):
    node = cluster.start()
    api, backup = node.api.of("acme"), cluster.folder / "tickwell.dump"
    runs_a_job(node, hook(receiver))
    # Held, so that its run is sent only after the backup.
    api.put("/limits", {"max_in_flight": 0}).expect(200)
    job = {"schedule": {"delay_seconds": 0}, "target": hook(receiver)}
    api.put("/jobs/held", job).expect(201)
    moment = format_instant(now())
    postgres_tool("pg_dump", cluster.env["TICKWELL_POSTGRES_URL"], "-Fc", "--file", backup)

    receiver.answer(503, 200)
    api.patch("/jobs/held", {"retry": {"initial_delay_seconds": 0.1}}).expect(200)
    api.put("/limits", {"max_in_flight": None}).expect(200)
    receiver.wait_for(3)
    api.put("/jobs/undone", job).expect(201)
    node.wait_until(lambda: len(fresh(node, api, "/runs", status="succeeded")) == 2)
    node.kill()

    cluster.env["TICKWELL_POSTGRES_URL"] = cluster.enter_context(stores.postgres_database())
    postgres_tool("pg_restore", cluster.env["TICKWELL_POSTGRES_URL"], backup)
    rebuild(cluster.env, "--restored-to", moment)
    node = cluster.start()
    api = node.api.of("acme")
    assert [(each["id"], each["version"]) for each in fresh(node, api, "/jobs")] == [("held", 1)]

    api.put("/limits", {"max_in_flight": None}).expect(200)
    (run,) = node.wait_until(lambda: fresh(node, api, "/runs", status="succeeded"))
    attempts = api.get(f"/runs/{run['id']}").expect(200)["attempts"]
    assert [attempt["outcome"] for attempt in attempts] == ["succeeded"]
    sent = [request.headers for request in receiver.requests]
    assert [each["Tickwell-Job-Id"] for each in sent] == ["job", "held", "held", "undone", "held"]
    assert sent[1]["Idempotency-Key"] == sent[4]["Idempotency-Key"] == run["id"]


def test_history_equals_the_restored_store_with_what_it_had_pruned(kafka_cluster, stores):
    env, moment = kafka_cluster.env, now() - 2 * HOUR
    job = a_job("acme", at=moment - 40 * DAY)
    waiting = staged(job, moment - 3 * DAY)
    dead_letter = finished(job, moment - 2 * DAY, "failed")
    stored = [job, waiting, dead_letter, finished(job, moment - MINUTE)]
    gone = replace(a_job("acme", "again", at=moment - 30 * DAY), status="deleted")
    pruned = [gone, finished(job, moment - 30 * DAY, "failed")]

    failed = ended(job, claimed(job, waiting, moment + MINUTE), "failed")
    unknown = a_job("acme", "unknown", at=moment + MINUTE)
    undone = [
        failed,
        ended(job, claimed(job, failed, moment + 2 * MINUTE)),
        replace(dead_letter, version=9, status="retrying", ended_at=None, ready_at=now()),
        replace(job, version=2, status="paused", updated_at=moment + MINUTE),
        a_job("acme", "again", at=moment + MINUTE),
        # An old occurrence, whose run was made late.
        ended(job, claimed(job, staged(job, moment - 20 * DAY), moment + MINUTE)),
    ]
    Cell(env["TICKWELL_POSTGRES_URL"]).append(*stored)
    with closing(Publisher(Settings.from_env(env))) as publisher:
        publisher.send(batch_of(unknown, finished(unknown, moment + HOUR, "failed")))

    with closing(History(env["TICKWELL_CLICKHOUSE_URL"])) as history, History.fresh(stores) as true:
        true.add(*pruned, *stored)
        history.add(*pruned, *stored, *undone)
        clickhouse = history.projector.clickhouse
        for table in ("runs_by_time", "runs_by_job", "job_states", "next_occurrences"):
            clickhouse.execute(f"OPTIMIZE TABLE {clickhouse.layout.stored(table)} FINAL")
        rebuild(env, "--restored-to", format_instant(moment))
        sources = (*VIEWS, "runs_by_job FINAL", "job_versions FINAL")
        assert shown(history, sources) == shown(true, sources)

        # Nothing that was undone is left in the topic for a projector to bring back.
        node = kafka_cluster.start("relay,projector,queries")
        assert [each["id"] for each in fresh(node, node.api.of("acme"), "/jobs")] == ["job"]


def test_no_table_is_overlooked_when_history_is_put_right():
    names = {item.name for items in tables.MIGRATIONS for item in items if isinstance(item, Table)}
    statements = " ".join(forget_since(Layout("db"), 0))
    # The sums are passed over, and made anew, once every hour counts as changed.
    assert "INSERT INTO `db`.changed_hours " in statements
    kept = {"marks", "holds", "tombstones", "changed_hours", "hourly_sums", "summed_hours"}
    assert {name for name in names if f"TABLE `db`.{name} " not in statements} == kept


def test_history_that_could_not_be_filled_again_is_not_taken_out(cluster):
    def refused(moment):
        return refusal("rebuild", "--restored-to", format_instant(moment), env=cluster.env)

    with closing(History(cluster.env["TICKWELL_CLICKHOUSE_URL"])) as history:
        history.add(finished(a_job("acme"), now() - MINUTE))
        assert "has not come yet" in refused(now() + DAY)
        assert "may have pruned" in refused(now() - 8 * DAY)
        history.projector.write(Batch(checkpoints=[Checkpoint("main", now(), ("main", "eu"))]))
        assert "'eu'" in refused(now() - MINUTE)
        assert history.column("SELECT count() FROM runs") == [1]


@pytest.mark.parametrize("backed_up", [True, False])
def test_a_lost_clickhouse_is_filled_from_its_backup_and_postgres(
    backed_up, postgres_url, tmp_path
):
    config = f"<backups><allowed_path>{tmp_path}/backups</allowed_path></backups>"
    backup = f"File('{tmp_path}/backups/monday')"
    job = a_job("acme", at=now() - 40 * DAY)
    old, recent = finished(job, now() - 30 * DAY), finished(job, now() - HOUR, "failed")
    if backed_up:
        with ClickHouse(tmp_path / "lost", config) as lost, closing(History(lost.url)) as history:
            history.add(job, old)
            history.projector.clickhouse.execute(f"BACKUP DATABASE tickwell TO {backup}")

    with ClickHouse(tmp_path / "new", config) as new:
        if backed_up:
            with closing(History(f"{new.url}/scratch")) as scratch:
                scratch.projector.clickhouse.execute(f"RESTORE DATABASE tickwell FROM {backup}")
        env = {"TICKWELL_POSTGRES_URL": postgres_url, "TICKWELL_CLICKHOUSE_URL": new.url}
        Cluster(tmp_path, env).migrate()
        Cell(postgres_url).append(job, recent)
        rebuild(env)
        with closing(History(new.url)) as history:
            expected = [old.id, recent.id] if backed_up else [recent.id]
            for source in ("runs", "runs_by_job FINAL"):
                assert history.column(f"SELECT id FROM {source} ORDER BY scheduled_at") == expected
            assert history.column("SELECT id FROM jobs") == ["job"]


def test_the_working_tables_come_back_from_the_events(cluster):
    node = cluster.start("commands,scheduler")
    api = node.api.of("acme")
    api.put("/jobs/job", {"schedule": {"delay_seconds": 0}, "target": QUEUE}).expect(201)
    Cell(cluster.env["TICKWELL_POSTGRES_URL"]).sql("DELETE FROM jobs")
    api.get("/jobs/job").expect(404)

    only_postgres = cluster.env | {"TICKWELL_CLICKHOUSE_URL": None}
    assert "Cell main" in rebuild(only_postgres, "--working-tables")
    api.get("/jobs/job").expect(200)
    (run,) = node.wait_until(lambda: api.post("/queues/work/leases").expect(200)["runs"])
    assert run["job_id"] == "job"
