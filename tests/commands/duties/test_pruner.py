import pytest

from commands.duties.pruner import Pruner
from commands.requests import JobWrite, RunFilter
from commands.runs import run_actions
from commands.runs.run_payloads import get_run_payload
from domain.errors import NotFound, WrongState
from domain.job.definition import Definition, OnFailure
from domain.job.retry import RetryPolicy
from domain.schedule.schedule import Schedule
from domain.times import DAY
from infra.postgres.admin import working_tables
from tests.support.stepped import FAILED, HOOK, RETENTION, START, after, every


def prune(cell, *, relayed=True):
    if relayed:
        cell.sql("DELETE FROM outbox")
    # Twice, since a job's last run can go only after the job.
    for _ in range(2):
        Pruner(cell.store, RETENTION).prune()


def test_an_ended_job_leaves_nothing_once_it_is_old_and_relayed(cell):
    write = JobWrite("acme", "job", Definition(after(0), HOOK, retry=RetryPolicy(1)), b"1", "key")
    cell.write(write)
    cell.trigger(key="another")
    cell.work(0, FAILED)
    cell.advance(RETENTION + DAY)
    prune(cell, relayed=False)
    assert len(cell.history()) == 2
    assert cell.job().status == "completed"

    prune(cell)
    assert cell.sql("SELECT topic FROM events") == [("tenant.created",)]
    for table in set(working_tables.TABLES) - {"tenants"}:
        assert cell.sql(f"SELECT * FROM {table}") == []
    assert cell.write(write).version == 1


def test_what_ended_within_the_retention_stays(cell):
    cell.put(after(0))
    (attempt,) = cell.deliver()
    cell.advance(3 * DAY)
    cell.report([attempt])
    cell.advance(RETENTION - 1)
    prune(cell)
    assert cell.run(attempt).status == cell.job().outcome == "succeeded"


def test_a_live_jobs_latest_run_stays_so_that_a_rebuild_fires_nothing_again(cell):
    cell.put(Schedule(cron="1-3 0 0 15 * *"))
    *_, latest = cell.work(4)
    cell.advance(RETENTION + DAY)
    prune(cell)
    assert [run.id for run in cell.history()] == [latest.run_id]
    working_tables.rebuild(cell.store)
    assert cell.work(0) == []


def test_a_run_that_stays_for_a_rebuild_loses_its_own_payload(cell):
    cell.put(every(86400 * 30), retry=RetryPolicy(1))
    run = cell.trigger(payload=b'"private"')
    cell.work(0, FAILED)
    cell.advance(RETENTION + DAY)
    prune(cell)
    assert cell.sql("SELECT topic FROM events WHERE position('private' IN state) > 0") == []
    working_tables.rebuild(cell.store)
    assert cell.sql("SELECT streak FROM job_cursors") == [(1,)]
    with pytest.raises(NotFound, match="no longer kept"):
        get_run_payload(cell.store, "acme", run.id)
    with pytest.raises(WrongState, match="no longer kept"):
        cell.retry(run.id)
    for dry_run in (True, False):
        assert run_actions.retry_runs(cell.store, RunFilter("acme"), dry_run) == 0


def test_the_run_that_holds_a_count_of_failures_stays_for_a_rebuild(cell):
    cell.put(every(86400 * 30), retry=RetryPolicy(1), on_failure=OnFailure(pause_after=3))
    for _ in range(2):
        latest = cell.trigger()
        cell.work(1, FAILED)
    cell.advance(RETENTION + DAY)
    prune(cell)
    assert [run.id for run in cell.history()] == [latest.id]
    working_tables.rebuild(cell.store)
    cell.trigger()
    cell.work(0, FAILED)
    assert cell.job().status == "paused"


def test_a_run_that_cannot_be_read_stays_and_the_others_go(cell):
    cell.put(every(86400 * 30))
    bad, _ = sorted(run.id for run in (cell.trigger(), cell.trigger()))
    cell.work(0)
    cell.sql(f"UPDATE events SET state = 'x' WHERE originator_id = '{bad}'")
    cell.advance(RETENTION + DAY)
    prune(cell)
    left = "SELECT DISTINCT originator_id::text FROM events WHERE topic = 'run.staged'"
    assert cell.sql(left) == [(bad,)]


def test_a_retried_run_stays_and_its_neighbour_can_no_longer_be_retried(cell):
    cell.put(every(86400 * 30), retry=RetryPolicy(1))
    retried, other = cell.trigger(), cell.trigger()
    cell.work(0, FAILED)
    # The latest failure is kept, since it holds the job's count of them.
    cell.trigger()
    cell.work(0, FAILED)
    cell.advance(RETENTION + DAY)
    cell.retry(retried.id)
    prune(cell)
    with pytest.raises(NotFound):
        cell.retry(other.id)
    assert [attempt.run_id for attempt in cell.work(0)] == [retried.id]


def test_a_run_that_is_retried_after_the_pruner_read_it_stays_whole(cell):
    cell.put(Schedule(at=START), retry=RetryPolicy(1))
    (attempt,) = cell.work(0, FAILED)
    seen = cell.run(attempt)
    cell.retry(seen.id)
    with cell.store.transaction() as session:
        session.archive.delete_runs([seen])
    assert len(cell.events(seen.id)) == seen.version + 1


def test_an_event_that_was_set_aside_is_not_pruned(cell):
    cell.put(after(0))
    cell.work(0)
    cell.sql("INSERT INTO set_aside_events SELECT originator_id, originator_version FROM events")
    before = cell.sql("SELECT count(*) FROM events")
    cell.advance(9 * DAY)
    prune(cell)
    assert cell.sql("SELECT count(*) FROM events") == before
    cell.sql("DELETE FROM set_aside_events WHERE stream NOT IN (SELECT stream FROM jobs)")
    prune(cell)
    assert cell.sql("SELECT count(*) FROM jobs") == [(1,)]
    cell.sql("DELETE FROM set_aside_events")
    prune(cell)
    assert cell.sql("SELECT count(*) FROM jobs") == [(0,)]
