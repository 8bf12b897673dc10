import pytest
from msgspec import json

from domain.ids import FIRST_JOB_STREAM
from domain.times import DAY, HOUR, format_instant
from projections.batch import Batch, Checkpoint, Home, SetAside, encode
from queries.freshness import as_of_tenant, freshness
from tests.support.command import refusal, tickwell
from tests.support.history import a_job, batch_of, claimed, ended, finished, now, staged


def stores_of(cell, history):
    return {"TICKWELL_POSTGRES_URL": cell.url, "TICKWELL_CLICKHOUSE_URL": history.url}


def test_a_rebuild_restores_and_repairs_and_keeps_what_is_older(cell, history):
    job, start = a_job("acme"), now() - HOUR
    first = ended(job, claimed(job, staged(job, start)), "failed")
    last = ended(job, claimed(job, first))
    cell.append(job, first, last, *(staged(job, start + n) for n in range(1, 10_001)))
    history.add(finished(job, now() - 30 * DAY))
    wrong = encode(batch_of(last)).replace(b'"succeeded"', b'"cancelled"')
    history.projector.write(json.decode(wrong, type=Batch))

    resumed = tickwell(
        "rebuild", "--resume", f"main/{FIRST_JOB_STREAM}", env=stores_of(cell, history)
    )
    assert "read 1 events" in resumed.stdout, resumed.stderr
    assert history.column("SELECT id FROM jobs") == ["job"]

    result = tickwell("rebuild", env=stores_of(cell, history))
    assert f"reach back to a run of {format_instant(start)}" in result.stdout, result.stderr
    assert history.rows("SELECT status, count() AS n FROM runs GROUP BY 1 ORDER BY 1") == [
        {"status": "succeeded", "n": 2},
        {"status": "waiting", "n": 10_000},
    ]
    assert history.column("SELECT count() FROM attempts WHERE outcome = 'failed'") == [1]


def test_what_was_set_aside_blocks_nothing_and_can_be_replayed(cell, history, relay):
    job = a_job("acme")
    good, other = finished(job, now() - HOUR), finished(job, now() - 2 * HOUR)
    cell.append(job, good)
    cell.sql("UPDATE events SET topic = 'job.from_the_future' WHERE topic = 'job.created'")
    relay.step()
    assert (history.column("SELECT id FROM runs"), cell.outbox_depth) == ([good.id], 0)
    assert history.column("SELECT body FROM set_aside") == [f"main/{job.stream}/1"]
    assert cell.sql("SELECT stream::text, version FROM set_aside_events") == [(job.stream, 1)]

    cell.sql("UPDATE events SET topic = 'job.created' WHERE topic = 'job.from_the_future'")
    records = [encode(batch_of(other)), b"\xff never readable"]
    history.projector.write(Batch(set_aside=[SetAside.record(each, OSError()) for each in records]))
    result = tickwell("rebuild", "--set-aside", env=stores_of(cell, history))
    assert (result.returncode, result.stdout) == (1, "Projected 2; still set aside: 1\n")
    assert history.column("SELECT count() FROM runs") == [2]
    assert cell.sql("SELECT * FROM set_aside_events") == []
    assert history.column("SELECT id FROM jobs") == ["job"]


@pytest.mark.parametrize(("backed_up", "relay_runs"), [(True, True), (False, True), (False, False)])
def test_lost_history_is_not_vouched_for_until_it_is_rebuilt(
    cell, history, relay, caplog, backed_up, relay_runs
):
    clickhouse, job = history.projector.clickhouse, a_job("acme")
    history.projector.write(Batch(homes=[Home("acme", "main")]))

    def as_of():
        return {freshness(clickhouse)[0], as_of_tenant(clickhouse, "acme")}

    cell.append(job)
    relay.step()
    rows = history.rows("SELECT * FROM marks") if backed_up else []
    checkpoints = [Checkpoint(**row) for row in rows]
    cell.append(finished(job, now() - HOUR))
    relay.step()
    for table in ("marks", "runs_by_time"):
        clickhouse.execute(f"TRUNCATE TABLE {clickhouse.layout.stored(table)}")
    history.projector.write(Batch(checkpoints=checkpoints))
    held = {checkpoints[0].as_of if backed_up else 0}

    if relay_runs:
        relay.step()
        assert "until `tickwell rebuild` ends" in caplog.text
        # Finishing a rebuild that began before the loss does not lift the hold.
        tickwell("rebuild", "--resume", f"main/{FIRST_JOB_STREAM}", env=stores_of(cell, history))
        relay.step()
    assert as_of() == held

    began = now()
    assert tickwell("rebuild", env=stores_of(cell, history)).returncode == 0
    relay.step()
    assert min(as_of()) >= began
    assert history.column("SELECT count() FROM runs") == [1]


def test_a_rebuild_names_the_store_that_it_lacks():
    assert "TICKWELL_CLICKHOUSE_URL" in refusal("rebuild")
