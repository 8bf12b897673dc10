"""What lets adjacent releases run side by side."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from msgspec import Struct, json, msgpack

from domain.events import STORED_NAMES
from domain.job.events import JobCreated
from domain.run.events import AttemptClaimed
from domain.times import HOUR
from infra.postgres.mapper import decode, encode
from projections import batch, tables
from projections.published import job_of, job_row
from tests.operations.trial import QUEUE, fresh, hook, runs_a_job
from tests.support.cell import Cell
from tests.support.history import History, a_job, batch_of, claimed, finished, now, staged
from tests.support.node import Cluster
from tests.support.stores import fresh_name


def as_the_next_release_stores(value):
    """With one more field at the end of each struct, however deep."""
    if not isinstance(value, Struct):
        return value
    tag = value.__struct_config__.tag
    fields = [as_the_next_release_stores(getattr(value, name)) for name in value.__struct_fields__]
    return [*([tag] if tag else []), *fields, {"added": ["later"]}]


def test_fields_that_a_later_release_added_are_passed_over():
    job = a_job("acme")
    for event in (JobCreated(job, b"1"), AttemptClaimed(claimed(job, staged(job, now())))):
        later = msgpack.encode(as_the_next_release_stores(event))
        assert later != encode(event)
        assert decode(STORED_NAMES[type(event)], later) == event

    known = job_of(job_row(job).state)
    assert job_of(json.encode(as_the_next_release_stores(known)).decode()) == known
    rows = batch_of(job, finished(job, now() - HOUR))
    assert batch.decode(batch.encode(rows).replace(b'{"tenant"', b'{"added":1,"tenant"')) == rows


def test_a_node_waits_for_migrate_and_goes_on_through_the_next_release(
    postgres_url, clickhouse_url, kafka_servers, receiver, tmp_path
):
    env = {
        "TICKWELL_POSTGRES_URL": postgres_url,
        "TICKWELL_CLICKHOUSE_URL": clickhouse_url,
        "TICKWELL_KAFKA_SERVERS": kafka_servers,
        "TICKWELL_KAFKA_PREFIX": fresh_name(),
    }
    with Cluster(tmp_path, env) as cluster:
        node = cluster.launch().wait("/healthz")
        for path in ("/readyz", "/v1/tenants/acme/jobs/job", "/v1/tenants/acme/runs"):
            assert "`tickwell migrate`" in node.api.get(path).expect(503)["detail"]

        with ThreadPoolExecutor() as threads:
            list(threads.map(Cluster.migrate, [cluster] * 2))
        runs_a_job(node.wait(), hook(receiver))

        migrate_as_the_next_release(Cell(postgres_url), clickhouse_url)
        # This release's own leaves a later schema as it is.
        cluster.migrate()
        runs_a_job(node, QUEUE)

        api, cell = node.api.of("acme"), Cell(postgres_url)
        api.put("/jobs/later", {"schedule": {"cron": "0 0 1 1 *"}, "target": QUEUE}).expect(201)
        of_acme = "WHERE tenant = 'acme'"
        ((state,),) = cell.sql(f"SELECT state FROM events {of_acme} AND topic = 'job.created'")
        event = as_the_next_release_stores(decode("job.created", state))
        cell.sql(f"UPDATE jobs SET state = %s {of_acme}", msgpack.encode(event[0]))
        api.post("/jobs/later/pause").expect(200)
        assert [job["status"] for job in fresh(node, api, "/jobs")] == ["paused"]
        assert "Traceback" not in node.log


def migrate_as_the_next_release(cell, clickhouse_url):
    """A further column in every table of both stores."""
    for (table,) in cell.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        cell.sql(f"ALTER TABLE {table} ADD COLUMN added integer NOT NULL DEFAULT 0")
    cell.sql("INSERT INTO migrations (number) SELECT max(number) + 1 FROM migrations")
    with closing(History(clickhouse_url)) as history:
        clickhouse = history.projector.clickhouse
        stored = clickhouse.layout.stored
        for table in history.column(
            "SELECT name FROM system.tables"
            " WHERE database = currentDatabase() AND engine LIKE '%MergeTree'"
        ):
            clickhouse.execute(f"ALTER TABLE {stored(table)} ADD COLUMN added UInt8 DEFAULT 0")
        clickhouse.execute(
            f"INSERT INTO {stored('schema_state')} (version, history)"
            f" SELECT {tables.VERSION + 1}, max(history) FROM {stored('schema_state')}"
        )
