from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from domain.times import DAY, HOUR
from infra.clickhouse import migrations
from infra.clickhouse.client import ClickHouse
from infra.settings import Settings
from tests.support.history import History, a_job, finished, now
from tests.support.node import Cluster


def test_a_node_refuses_a_missing_or_old_schema_until_it_is_migrated(clickhouse_url, tmp_path):
    def refuses():
        answers = [node.api.get("/readyz"), node.api.of("acme").get("/runs")]
        return all(each.status == 503 and b"tickwell migrate" in each.body for each in answers)

    with Cluster(tmp_path, {"TICKWELL_CLICKHOUSE_URL": clickhouse_url}) as cluster:
        node = cluster.launch("queries").wait("/healthz")
        node.wait_until(refuses)
        with ThreadPoolExecutor() as threads:
            list(threads.map(migrations.migrate, [Settings(clickhouse_url=clickhouse_url)] * 3))
        assert node.wait().api.of("acme").get("/runs").expect(200)["items"] == []

        with closing(History(clickhouse_url)) as history:
            clickhouse = history.projector.clickhouse
            clickhouse.execute(f"TRUNCATE TABLE {clickhouse.layout.stored('schema_state')}")
        node.wait_until(refuses)


def test_a_shorter_history_hides_old_runs_at_once_and_frees_their_disk(stores, wait_until):
    with History.fresh(stores) as history:
        job = a_job("acme", at=now() - 80 * DAY)
        recent = finished(job, now() - HOUR)
        history.add(job, recent, finished(job, now() - 60 * DAY, "failed"))
        assert history.column("SELECT count() FROM attempts") == [2]

        History(history.url, history_days=0.5).close()
        assert history.column("SELECT id FROM runs") == [recent.id]
        assert history.column("SELECT run_id FROM attempts") == [recent.id]
        assert history.column("SELECT id FROM jobs") == ["job"]
        for table, left in (("runs_by_time", 1), ("runs_by_job", 1), ("setbacks", 0)):
            wait_until(lambda t=table, n=left: history.column(f"SELECT count() FROM {t}") == [n])


def test_an_unset_variable_leaves_the_stored_retention(clickhouse_url):
    def days_after_migrate(value):
        env = {"TICKWELL_CLICKHOUSE_URL": clickhouse_url, "TICKWELL_HISTORY_DAYS": value}
        settings = Settings.from_env(env, roles=())
        migrations.migrate(settings)
        with closing(ClickHouse(settings)) as clickhouse:
            return migrations.require_schema(clickhouse) / DAY

    assert [days_after_migrate(value) for value in ("", "365", "")] == [90, 365, 365]


def test_an_insert_is_on_disk_when_it_returns_and_is_seen_by_every_replica(stores):
    with History.fresh(stores) as history:
        assert (
            history.column(
                "SELECT name FROM system.tables WHERE database = currentDatabase()"
                " AND engine LIKE '%MergeTree' AND NOT (engine_full LIKE '%fsync_after_insert = 1%'"
                " AND (engine_full LIKE '%fsync_part_directory = 1%'"
                " OR data_paths[1] NOT LIKE '/%')"
                " AND engine_full LIKE '%min_rows_to_fsync_after_merge = 1%')"
            )
            == []
        )
        syncs = "SELECT sum(value) FROM system.events WHERE event = 'FileSync'"
        before = history.column(syncs)
        history.add(finished(a_job("acme"), now() - HOUR))
        assert history.column(syncs) > before
        assert history.column("SELECT getSetting('select_sequential_consistency')") == [1]
