import pytest
from msgspec.structs import replace

from domain.times import DAY, HOUR
from infra.clickhouse import purging
from projections import erasure, hourly
from projections.batch import Batch, Checkpoint, SetAside, Tombstone, decode, encode
from queries.context import QueryContext
from queries.stats import list_stats
from tests.support.history import History, a_job, batch_of, finished, now
from tests.support.traces import clickhouse_tables, clickhouse_tables_with

OF_NO_TENANT = {"schema_state", "marks", "holds", "summed_hours"}
ERASED_AT = 1000


@pytest.fixture(scope="module")
def history(stores):
    with History.fresh(stores) as history:
        yield history


def read(batch, at, cell="main"):
    """Returns the batch as it comes out of a Kafka record that was read from a cell at a time."""
    return decode(encode(replace(batch, cell=cell, read_at=at)))


def job_ids(history, tenant):
    return sorted(history.column("SELECT id FROM jobs WHERE tenant = %(tenant)s", tenant=tenant))


def test_an_erasure_knows_every_table(history):
    known = {*erasure.PURGED_TABLES, *erasure.KEPT, *OF_NO_TENANT, "set_aside"}
    assert clickhouse_tables(history.projector.clickhouse) == known


@pytest.mark.parametrize(
    ("cell", "read_at", "is_erased"),
    [("main", ERASED_AT, True), ("", 0, True), ("main", ERASED_AT + 1, False), ("eu", 1, False)],
)
def test_only_rows_read_from_the_cell_before_its_tombstone_are_dropped(cell, read_at, is_erased):
    jobs = [a_job("acme"), a_job("acme-2")]
    batch = batch_of(*jobs, *(finished(job, now()) for job in jobs))
    batch.set_aside = [SetAside.record(encode(batch_of(job)), ValueError()) for job in jobs]
    left = erasure.without_erased(
        read(batch, read_at, cell), [Tombstone("acme", "main", ERASED_AT)]
    )
    for name in ("jobs", "runs", "set_aside"):
        assert getattr(left, name) == getattr(batch, name)[is_erased:]


def test_a_record_with_a_bad_row_still_says_when_it_was_read():
    batch = replace(batch_of(a_job("acme"), a_job("other")), cell="main", read_at=7)
    decoded = decode(encode(batch).replace(b'"tenant":"other"', b'"tenant":1'))
    assert (len(decoded.jobs), len(decoded.set_aside), decoded.read_at) == (1, 1, 7)


def test_a_purge_waits_for_rows_on_their_way_and_then_leaves_only_the_tombstone(history, tenant):
    clickhouse, hour = history.projector.clickhouse, now() // HOUR * HOUR - 3 * HOUR
    jobs = a_job(tenant), a_job("bystander")
    runs = [finished(job, hour + n, "failed") for job in jobs for n in range(hourly.LEAST_RUNS)]
    batch = batch_of(*jobs, *runs)
    kept = SetAside("event", "main/another-stream/1", "unreadable")
    batch.set_aside = [kept, replace(kept, body="main/its-stream/1")]
    batch.set_aside.append(SetAside.record(encode(batch_of(jobs[0])), ValueError()))
    history.projector.write(read(batch, ERASED_AT - 1))
    history.sum_hours()
    assert "hourly_sums" in clickhouse_tables_with(clickhouse, tenant)
    others = clickhouse_tables_with(clickhouse, "bystander")

    tombstone = Tombstone(tenant, "main", ERASED_AT, ("its-stream",))
    history.projector.write(Batch(tombstones=[tombstone]))
    purging.step(clickhouse)
    assert not history.projector.purged_among([tombstone])
    history.projector.write(Batch(checkpoints=[Checkpoint("main", ERASED_AT + 1, ("main",))]))
    purging.step(clickhouse)
    assert history.projector.purged_among([tombstone]) == [tombstone]
    assert clickhouse_tables_with(clickhouse, "bystander") == others
    context = QueryContext(clickhouse, None, now(), DAY)
    [of_all] = list_stats(context, None, hour, hour + HOUR, HOUR, 9, None).items
    assert of_all["counts"]["failed"] == hourly.LEAST_RUNS
    assert history.column(hourly.sound_hours("bystander", (0, now())), owner="bystander") == [hour]

    history.projector.write(read(batch, ERASED_AT - 1), Batch(tombstones=[tombstone]))
    assert clickhouse_tables_with(clickhouse, tenant) == {"tombstones"}
    assert history.column("SELECT DISTINCT body FROM set_aside") == [kept.body]
    assert history.projector.purged_among([tombstone]) == [tombstone]


def test_a_replay_into_a_new_database_keeps_only_the_names_next_use(history, tenant):
    old, late, new = (batch_of(a_job(tenant, id)) for id in ("old", "late", "new"))
    history.projector.write(read(old, ERASED_AT - 1))
    history.projector.write(Batch(tombstones=[Tombstone(tenant, "main", ERASED_AT)]))
    history.projector.write(read(new, ERASED_AT + 1))
    # Another partition is behind.
    history.projector.write(read(late, ERASED_AT - 1))
    history.projector.write(Batch(checkpoints=[Checkpoint("main", ERASED_AT + 1, ("main",))]))
    purging.step(history.projector.clickhouse)
    assert job_ids(history, tenant) == ["new"]
