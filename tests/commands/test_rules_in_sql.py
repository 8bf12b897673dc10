"""Where Postgres's SQL repeats a rule of `domain/`, the two give the same answers."""

from typing import get_args

from commands.dispatch.push_delivery import AHEAD
from commands.ports import PUSH_LANE, Lane, Share
from domain.ids import FIRST_ID
from domain.job.definition import Priority
from domain.run.priority import RANKS
from domain.run.timing import is_claimed_ahead
from domain.times import HOUR, SECOND
from tests.support.stepped import START, after, every


def open_runs(session):
    return session.runs.open_page("acme", FIRST_ID, 100)


def test_a_pick_takes_runs_of_every_rank_in_their_claim_order(cell):
    for priority in sorted(get_args(Priority)):
        cell.put(every(3600, starts_at=START - HOUR), id=priority, priority=priority)
        for _ in range(2):
            cell.advance(1)
            cell.backfill(START - HOUR, START, priority)
            cell.trigger(priority)
    with cell.store.session() as session:
        runs = open_runs(session)
        picked = session.runs.pick(
            [Share(Lane(PUSH_LANE, "acme"), 100, 0, cell.now)], 100, lock=False
        )
    assert {run.rank for run in runs} == set(RANKS)
    assert picked == sorted(runs, key=lambda run: run.claim_order)


def test_the_runs_that_start_after_now_are_those_claimed_ahead(cell):
    for delay in (0, 1, 2):
        cell.put(after(delay), id=f"after-{delay}")
    cell.advance(1)
    cell.node.claim(ahead=AHEAD)
    counts = []
    with cell.store.session() as session:
        runs = open_runs(session)
        for now in (cell.now, START + SECOND - 1, START + SECOND, START + 2 * SECOND):
            ahead = {run.id for run in runs if is_claimed_ahead(run.attempt.started_at, now)}
            assert {run.id for run in session.runs.starting_after("acme", now)} == ahead
            counts.append(len(ahead))
    assert counts == [2, 2, 1, 0]
