"""Each race is forced: one side stops just short of its commit while the other runs."""

import multiprocessing
import threading
from collections import deque
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from commands.dispatch.claiming import claims
from commands.dispatch.claiming.claims import LeaseLost
from commands.dispatch.push_delivery import AHEAD
from commands.duties import planner, reaper
from commands.jobs import extra_runs, job_actions, job_writes
from commands.ports import PUSH_LANE, Head, Lane
from commands.requests import JobFilter, JobWrite, Precondition
from commands.runs import outcomes, run_actions
from domain.job.definition import Definition
from domain.run.attempting import ClaimOwner
from domain.run.events import AttemptClaimed
from domain.run.token import split_token
from domain.times import SECOND
from tests.support import claimer
from tests.support.stepped import HOOK, LEASE, QUEUE, RETENTION, SUCCEEDED, after, every
from tests.support.stepped_node import WORKER_LEASE
from tests.support.waiting import wait_until

_WAITING = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
_WAITING += " AND wait_event_type = 'Lock'"


class SlowToCommit:
    def __init__(self, store):
        self._store = store
        self.session = store.session
        self.is_done, self.may_commit = threading.Event(), threading.Event()

    @contextmanager
    def transaction(self):
        with self._store.transaction() as session:
            yield session
            self.is_done.set()
            self.may_commit.wait()


def race(cell, first, second):
    """`first` commits only once `second` has ended, or waits for a lock. Gives both results."""
    slow = SlowToCommit(cell.store)
    with ThreadPoolExecutor() as threads:
        try:
            earlier = threads.submit(first, slow)
            wait_until(lambda: slow.is_done.is_set() or earlier.done())
            later = threads.submit(second, cell.store)
            wait_until(lambda: later.done() or cell.sql(_WAITING))
        finally:
            slow.may_commit.set()
        return earlier.result(), later.result()


def pause(store):
    job_actions.change_job(store, "acme", "job", "pause", Precondition(), False)


def claim_for(node, ahead=0):
    def claim(store):
        node.ports.cell.claims.store = store
        return node.claim(ahead=ahead)

    return claim


def renewal_of(node):
    def renew(store):
        with store.transaction() as session:
            return session.leases.renew(node.lease, ())

    return renew


def review(store):
    reaper.review_runs(store, running_too=True)


@pytest.mark.parametrize("order", [(planner.plan, pause), (pause, planner.plan)])
def test_a_pause_leaves_no_run_that_the_planner_was_staging(cell, order):
    cell.put(every(5))
    race(cell, *order)
    assert cell.work(20) == []
    assert cell.history() == []


@pytest.mark.parametrize("pause_is_first", [True, False])
def test_a_pause_takes_back_a_claim_that_was_being_made(cell, pause_is_first):
    cell.put(after(2))
    claim = claim_for(cell.node, AHEAD)
    race(cell, *((pause, claim) if pause_is_first else (claim, pause)))
    assert len(cell.node.held) == (0 if pause_is_first else 1)
    assert cell.work(4) == []


@pytest.fixture
def unreleased(cell):
    """An attempt that was claimed ahead and has just fallen due."""
    cell.put(after(2))
    ((_, attempt),) = cell.node.claim(ahead=AHEAD).dispatches
    cell.advance(2 * SECOND)
    return attempt


def test_a_release_learns_of_a_cancel_that_saw_it_unreleased(cell, unreleased):
    run, released = race(
        cell,
        lambda store: run_actions.cancel_run(store, "acme", unreleased.run_id),
        lambda _: cell.node.dispatch(),
    )
    assert (run.status, run.attempt, released) == ("cancelled", None, [])


def test_a_cancel_learns_of_a_release_that_saw_no_recall(cell, unreleased):
    release, run = race(
        cell,
        renewal_of(cell.node),
        lambda store: run_actions.cancel_run(store, "acme", unreleased.run_id),
    )
    assert not release.recalls
    assert (run.status, run.cancel_requested) == ("running", True)


def test_a_lease_whose_renewal_is_committing_is_not_reaped(cell):
    cell.put(after(0))
    (attempt,) = cell.deliver()
    cell.node.crash()
    cell.advance(LEASE - 1)

    def reap_a_moment_later(store):
        cell.advance(2)
        return reaper.reap_leases(store)

    release, reaped = race(cell, renewal_of(cell.node), reap_a_moment_later)
    assert release
    assert (reaped, reaper.reap_leases(cell.store)) == (0, 0)
    assert cell.run(attempt).status == "running"


def test_a_lease_that_is_being_reaped_is_never_renewed(cell):
    cell.node.crash()
    cell.advance(LEASE)

    def reap(store):
        with store.transaction() as session:
            return session.leases.reap()[0]

    def renew_by_an_earlier_reading_of_the_clock(store):
        cell.advance(-1)
        return renewal_of(cell.node)(store)

    assert race(cell, reap, renew_by_an_earlier_reading_of_the_clock) == (1, None)
    cell.put(after(0))
    with pytest.raises(LeaseLost):
        cell.node.claim()


@pytest.mark.parametrize("heartbeat_is_first", [True, False])
def test_a_worker_is_either_renewed_or_told_that_it_is_stale(cell, heartbeat_is_first):
    cell.put(after(0), QUEUE)
    (attempt,) = cell.deliver(lane=QUEUE.queue)
    cell.advance(2 * WORKER_LEASE)

    def beat(store):
        return outcomes.heartbeat(store, [(None, split_token(attempt.token))])

    if heartbeat_is_first:
        assert race(cell, beat, review)[0] == ["running"]
    else:
        assert race(cell, review, beat)[1] == ["stale"]
    cell.do_duties()
    assert cell.run(attempt).status == ("running" if heartbeat_is_first else "retrying")


def test_giving_back_a_claim_whose_reply_was_lost_waits_for_its_commit(cell):
    cell.put(after(0))
    claimants = deque([claims.Claimant(ClaimOwner("holder", cell.node.lease), 1)])
    demands = {Lane(PUSH_LANE, "acme"): claims.Demand(Head(0, 0), claimants)}
    claimed = claims.Claimed()

    def claim(store):
        claims.claim(store, claims.ClaimRequest(cell.node.lease, demands), claimed)

    def give_back(store):
        ((_, attempt),) = claimed.dispatches
        return outcomes.record(store, [outcomes.Unsent(split_token(attempt.token))])

    assert race(cell, claim, give_back)[1] == [True]
    assert [attempt.attempt for attempt in cell.deliver()] == [1]


def test_a_report_that_is_repeated_before_its_commit_counts_once(cell):
    cell.put(after(0))
    (attempt,) = cell.deliver()
    word = outcomes.Ended(split_token(attempt.token), SUCCEEDED)

    def report(store):
        return outcomes.record(store, [word])

    assert race(cell, report, report) == ([True], [False])
    assert outcomes.receive_late(cell.store, [word]) == ["recorded"]


@pytest.mark.parametrize("job_id", [None, "job"])
def test_concurrent_repeats_of_a_key_make_one_job(cell, job_id):
    cell.put(every(60), id="earlier")
    write = JobWrite("acme", job_id, Definition(after(0), HOOK), b"1", "key")

    def create(store):
        return job_writes.write_jobs(store, [write], RETENTION)[0]

    first, second = race(cell, create, create)
    assert (first.created, second.created, second.job.id) == (True, False, first.job.id)
    assert len(cell.work(0)) == 1


def test_concurrent_repeats_of_a_key_trigger_one_run(cell):
    cell.put(every(60))

    def trigger(store):
        return extra_runs.trigger(store, "acme", "job", "key").id

    first, second = race(cell, trigger, trigger)
    assert [attempt.run_id for attempt in cell.work(0)] == [first] == [second]


def test_the_event_version_alone_picks_one_winner_among_processes(cell):
    writes = [JobWrite("acme", f"{n}", Definition(after(0), HOOK), b"1") for n in range(200)]
    job_writes.write_jobs(cell.store, writes, RETENTION)
    ids = [id for (id,) in cell.sql("SELECT id::text FROM open_runs")]
    names = ["first", "second", "third"]

    context = multiprocessing.get_context("spawn")
    barrier = context.Barrier(len(names))
    with ProcessPoolExecutor(len(names), context, claimer.join, [cell.url, barrier]) as processes:
        claims_made = [processes.submit(claimer.claim, n, cell.node.lease, ids) for n in names]
        won = dict(zip(names, (each.result() for each in claims_made), strict=True))

    assert sorted(id for mine in won.values() for id in mine) == sorted(ids)
    with cell.store.session() as session:
        for name, mine in won.items():
            assert all(run.attempt.holder == name for run in session.runs.lock(mine))
    for id in ids:
        (event,) = [event for event in cell.events(id) if type(event) is AttemptClaimed]
        assert id in won[event.run.attempt.holder]


def test_a_filtered_action_changes_the_free_jobs_before_it_waits_for_a_locked_one(cell):
    for id in "abcd":
        cell.put(every(60), id=id)

    def paused():
        return [id for id in "abcd" if cell.job(id).status == "paused"]

    with ThreadPoolExecutor() as threads:
        with cell.store.transaction() as session:
            session.jobs.lock([cell.job("b").stream])
            pausing = threads.submit(
                job_actions.change_jobs, cell.store, JobFilter("acme"), "pause", False
            )
            wait_until(lambda: cell.sql(_WAITING))
            assert paused() == ["a", "c", "d"]
        assert pausing.result() == 4
