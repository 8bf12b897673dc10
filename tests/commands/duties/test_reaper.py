"""The reaper's grace periods, on a clock that the test moves."""

import pytest

from commands.duties.reaper import Reaper
from domain.times import SECOND
from tests.support.stepped import LEASE, QUEUE, after
from tests.support.stepped_node import WORKER_LEASE


@pytest.fixture
def expired():
    """The number of leases that each of the reaper's passes found expired."""
    return []


@pytest.fixture
def reaper(cell, expired):
    return Reaper(cell.store, LEASE, expired.append, lambda: cell.now / SECOND)


@pytest.fixture
def statuses(cell):
    """Leaves a webhook with a node whose lease has expired, and a run with a silent worker.

    Returns a function that reads the statuses of the two runs.
    """
    cell.put(after(1), id="webhook")
    cell.put(after(1), QUEUE, id="queued")
    attempts = cell.deliver(SECOND) + cell.deliver(lane="work")
    cell.start_node()
    cell.node.crash()
    cell.advance(LEASE)
    return lambda: [cell.run(attempt).status for attempt in attempts]


def outage_of_postgres(cell, reaper, milliseconds):
    reaper.note_store_unavailable()
    cell.advance(milliseconds - 1)
    reaper.note_store_unavailable()
    cell.advance(1)
    reaper.note_store_available()


@pytest.mark.parametrize("seen", [True, False], ids=["seen", "before the process began"])
def test_nothing_is_reaped_for_one_lease_after_postgres_is_back(
    cell, reaper, statuses, expired, seen
):
    if seen:
        outage_of_postgres(cell, reaper, SECOND)
    cell.advance(10 * SECOND)
    reaper.note_store_uptime(3600 if seen else 10)
    cell.advance(LEASE - 11 * SECOND)
    reaper.note_store_available()
    reaper.reap()
    assert (statuses(), sum(expired)) == (["running", "running"], 0)
    cell.advance(SECOND)
    reaper.reap()
    assert (statuses(), sum(expired)) == (["retrying", "retrying"], 1)


def test_one_broken_connection_does_not_put_off_reaping(cell, reaper, statuses):
    outage_of_postgres(cell, reaper, 250)
    reaper.reap()
    assert statuses() == ["retrying", "retrying"]


def test_a_silent_worker_gets_one_lease_after_the_schedulers_are_back(cell, reaper):
    cell.put(after(1), QUEUE)
    (attempt,) = cell.deliver(SECOND, lane="work")
    cell.outage(2 * WORKER_LEASE)
    cell.advance(LEASE - 1)
    reaper.reap()
    assert cell.run(attempt).status == "running"
    cell.advance(1)
    reaper.reap()
    assert cell.run(attempt).status == "retrying"
