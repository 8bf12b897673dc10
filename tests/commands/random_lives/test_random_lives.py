"""Random commands, failures and clock steps, then calm. SEEDS=0-500 tries more lives."""

import os
import random
import secrets
from contextlib import suppress

import pytest

from commands import locked_jobs
from commands.duties import sweeper
from domain.errors import NotFound
from domain.job_runs import backlog, planning, reconciling
from domain.times import SECOND
from infra.postgres.admin import working_tables
from tests.commands.random_lives.player import LANES, TENANT_OF, Player
from tests.commands.random_lives.referee import Referee

_FIRST, _LAST = map(int, os.environ.get("SEEDS", "0-11").split("-"))
_STEPS = 250

_WITHOUT_A_HEAD = """
SELECT * FROM (
    SELECT lane, tenant, ready_at FROM open_runs WHERE lane IS NOT NULL AND NOT running
    UNION ALL SELECT '@plan', tenant, plan_at FROM job_cursors WHERE plan_at IS NOT NULL
) AS ready WHERE NOT EXISTS (
    SELECT FROM heads WHERE (lane, tenant) = (ready.lane, ready.tenant)
    AND turn_at <= greatest(ready.ready_at, now_ms())
)
"""


@pytest.mark.parametrize("seed", range(_FIRST, _LAST + 1))
def test_the_promises_hold_whatever_happens(cell, seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(random, "random", rng.random)
    monkeypatch.setattr(secrets, "token_hex", lambda size: rng.randbytes(size).hex())
    if seed % 3:
        shrink_the_limits(monkeypatch)
    referee = Referee(cell)
    player = Player(cell, referee, rng)

    for step in range(_STEPS):
        player.edit() if step < 4 else player.step()
        referee.look()
        assert cell.sql(_WITHOUT_A_HEAD) == []
        if step % 80 == 79:
            check_rebuilding(cell)

    until = cell.now
    calm_down(cell, player, referee)
    referee.check_that_nothing_vanished(until)
    check_rebuilding(cell)
    assert referee.seen["run.staged"]


def shrink_the_limits(monkeypatch):
    """So that a handful of runs is a backlog, which is swept in pages and staged in steps."""
    monkeypatch.setattr(locked_jobs, "_MAX_RUNS_PER_JOB", 2)
    monkeypatch.setattr(sweeper, "_MAX_RUNS", 4)
    monkeypatch.setattr(reconciling, "_RUNS_FOR_OVERLAP", 4)
    monkeypatch.setattr(backlog, "_MAX_UNSTARTED", 4)
    monkeypatch.setattr(backlog, "_LARGE_STEP", 8)
    monkeypatch.setattr(planning, "_MAX_LATE_RUNS", 2)


def calm_down(cell, player, referee):
    """With a node up and a target that works, every run that is due by now must end."""
    until = cell.now
    player.advance(1)
    player.start()
    player.lift_limits()
    # Long enough for a crashed node's lease to run out, and for every retry.
    while cell.now < until + 200 * SECOND:
        player.advance(1)
        referee.look()
        for job in list(referee.jobs.values()):
            if job.status == "paused" and not job.paused_until:
                with suppress(NotFound):
                    cell.change("resume", job.id, TENANT_OF[job.id])
        cell.do_duties()
        claimed = [node.claim(lane) for node in cell.nodes for lane in LANES]
        player.release()
        # A real clock moves between two transactions on a job, and a rebuild orders them by it.
        player.advance(1)
        busy = cell.report(list(referee.out.values())) or any(c.unreconciled for c in claimed)
        referee.look()
        left = [run for run in referee.runs.values() if run.is_open and run.scheduled_at <= until]
        left += cell.sql("SELECT job FROM job_cursors WHERE next_at <= %s", until)
        if not left and all(job.status != "paused" for job in referee.jobs.values()):
            break
        player.advance(0 if busy else 5 * SECOND)
    assert not left
    for job in referee.jobs.values():
        runs = [run for run in referee.runs.values() if run.job_created_at == job.created_at]
        is_busy = any(run.is_open and not run.notice and run.job_id == job.id for run in runs)
        if job.status == "completed":
            assert not is_busy
        elif job.status == "active":
            assert is_busy or job.next_run_at(cell.now), "the job should have completed"


def check_rebuilding(cell):
    before = working_rows(cell)
    deferred = deferrals(cell)
    working_tables.rebuild(cell.store)
    # When a job or stretch with a backlog is to be looked at again is in no event, so a rebuild
    # gives it its usual time. That is mostly sooner, but may be later than a recheck that is near.
    for (table, key, column, id), rebuilt in deferrals(cell).items():
        stored = deferred[table, key, column, id]
        is_recheck = table == "job_cursors" and stored <= cell.now + backlog.MAX_RECHECK_DELAY
        if rebuilt <= cell.now + planning.MAX_EARLY and (rebuilt < stored or is_recheck):
            next(row for row in before[table] if row[key] == id)[column] = rebuilt
    for table, rows in working_rows(cell).items():
        assert rows == before[table], table
    assert cell.sql(_WITHOUT_A_HEAD) == []


def deferrals(cell):
    """When the planner is to visit each job, and the expander each stretch."""
    return {
        (table, key, column, id): time
        for table, key, column, rows in (
            ("job_cursors", "job", "plan_at", "plan_at IS NOT NULL"),
            ("open_runs", "id", "ready_at", "lane = '@stretch'"),
        )
        for id, time in cell.sql(f"SELECT {key}::text, {column} FROM {table} WHERE {rows}")
    }


def working_rows(cell):
    """All but what heartbeats, rates and sweeps leave, which is in no event."""
    rows = {}
    for table in working_tables.TABLES:
        found = [row for (row,) in cell.sql(f"SELECT to_jsonb(t) FROM {table} AS t")]
        for row in found:
            row.pop("next_start_at", None)
            row.pop("recent_starts", None)
            for column in [column for column in row if column.startswith("sweep_")]:
                del row[column]
            if row.get("running"):
                del row["review_at"]
        rows[table] = sorted(found, key=lambda row: [str(value) for value in row.values()])
    return rows
