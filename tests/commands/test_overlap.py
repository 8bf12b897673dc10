import pytest

from domain.times import SECOND
from tests.support.stepped import FAILED, START, after, every, seconds


def hold_the_first_for_three_occurrences(cell, policy):
    cell.put(every(2, ends_at=START + 6 * SECOND), overlap=policy)
    (first,) = cell.deliver(2 * SECOND)
    meanwhile = [attempt for _ in range(5) for attempt in cell.deliver(SECOND)]
    return first, meanwhile


def statuses(cell):
    return [run.skip_reason or run.status for run in cell.history()]


def test_allow_runs_them_side_by_side(cell):
    assert len(hold_the_first_for_three_occurrences(cell, "allow")[1]) == 2


@pytest.mark.parametrize(
    ("policy", "later", "history"),
    [
        ("skip", [], ["succeeded", "overlap", "overlap"]),
        ("queue", [4, 6], ["succeeded"] * 3),
        ("replace", [6], ["succeeded", "cancelled", "succeeded"]),
    ],
)
def test_the_other_policies_run_one_at_a_time(cell, policy, later, history):
    first, meanwhile = hold_the_first_for_three_occurrences(cell, policy)
    assert meanwhile == []
    assert cell.node.cancelled == ({first.token} if policy == "replace" else set())
    cell.report([first])
    assert [seconds(attempt.scheduled_at) for attempt in cell.work(1)] == later
    assert statuses(cell) == history
    assert cell.job().status == "completed"


def test_a_run_that_waits_for_its_retry_has_not_ended(cell):
    cell.put(every(2), overlap="skip")
    assert len(cell.work(6, FAILED)) == 1
    assert statuses(cell) == ["retrying", "overlap", "overlap"]


def test_a_trigger_obeys_the_policy(cell):
    cell.put(after(0), overlap="skip")
    assert cell.deliver()
    assert cell.trigger().skip_reason == "overlap"


@pytest.mark.parametrize("policy", ["skip", "queue", "replace"])
def test_a_long_backfill_waits_its_turn_oldest_first_and_yields_to_on_time_runs(cell, policy):
    cell.put(every(10, starts_at=START - 400 * SECOND), overlap=policy)
    assert cell.backfill(START - 400 * SECOND, START) == 40
    order = []
    while started := cell.deliver(10 * SECOND if len(order) == 3 else 0):
        (attempt,) = started
        order.append(seconds(attempt.scheduled_at))
        cell.report(started)
    assert order == [-400, -390, -380, 10, *range(-370, 0, 10)]
