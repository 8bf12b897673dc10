from msgspec import json

from domain.ids import FIRST_JOB_STREAM
from domain.times import DAY, HOUR, format_instant
from projections.batch import Batch, SetAside, encode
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

    cell.sql("UPDATE events SET topic = 'job.created' WHERE topic = 'job.from_the_future'")
    records = [encode(batch_of(other)), b"\xff never readable"]
    history.projector.write(Batch(set_aside=[SetAside.record(each, OSError()) for each in records]))
    result = tickwell("rebuild", "--set-aside", env=stores_of(cell, history))
    assert (result.returncode, result.stdout) == (1, "Projected 2; still set aside: 1\n")
    assert history.column("SELECT count() FROM runs") == [2]
    assert history.column("SELECT id FROM jobs") == ["job"]


def test_a_rebuild_names_the_store_that_it_lacks():
    assert "TICKWELL_CLICKHOUSE_URL" in refusal("rebuild")
