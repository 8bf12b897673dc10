from commands.duties import planner
from commands.jobs import job_writes
from commands.requests import JobWrite
from domain.job.definition import Definition
from domain.times import MINUTE, SECOND
from tests.support.stepped import HOOK, RETENTION, START, every, seconds


def staged(cell):
    return sorted(seconds(at) for (at,) in cell.sql("SELECT scheduled_at FROM open_runs"))


def test_a_small_tenants_next_jobs_are_planned_with_the_first(cell):
    for at in (30, 45, 60, 61):
        cell.put(every(60, starts_at=START + at * SECOND), id=f"at{at}")
    planner.plan(cell.store)
    assert staged(cell) == [30, 45, 60]


def test_a_fast_job_is_not_planned_early(cell):
    cell.put(every(60, starts_at=START + 30 * SECOND), id="slow")
    cell.put(every(1, starts_at=START + 20 * SECOND), id="fast")
    planner.plan(cell.store)
    assert staged(cell) == [30]


def test_a_head_that_commits_long_after_its_time_is_found_by_the_next_full_scan(cell):
    duty = planner.Planner(cell.store)
    cell.advance(MINUTE)
    duty.plan()
    cell.put(every(600, starts_at=START + 90 * SECOND))
    cell.sql("UPDATE heads SET turn_at = %s", START)
    duty.plan()
    assert staged(cell) == []
    cell.advance(11 * SECOND)
    duty.plan()
    assert staged(cell) == [90]


def test_a_pass_stages_a_bounded_number_of_runs_and_a_small_tenants_first(cell):
    fast = Definition(every(1, starts_at=START + 5 * SECOND), HOOK)
    job_writes.write_jobs(cell.store, [JobWrite("large", None, fast, b"1")] * 400, RETENTION)
    cell.advance(1)
    cell.put(fast.schedule, tenant="small")
    assert planner.plan(cell.store)
    counts = dict(cell.sql("SELECT tenant, count(*) FROM open_runs GROUP BY tenant"))
    assert counts["small"] >= 6
    assert sum(counts.values()) < 1520
