"""The short form of the fault run, and proof that its checker can fail."""

import pickle
from dataclasses import replace

import pytest

from tests.faults.checker import check
from tests.faults.runner import run


@pytest.fixture(scope="module")
def gathered(tmp_path_factory):
    return run(seed=0, folder=tmp_path_factory.mktemp("faults"), seconds=15)


@pytest.fixture
def evidence(gathered):
    return pickle.loads(pickle.dumps(gathered))  # a deep copy, at a tenth of the cost


@pytest.fixture
def victim(evidence):
    """A run, well inside its job's life, that succeeded."""
    runs = [each for each in evidence.history.values() if each.job_id == "plain-1"]
    runs = sorted((each for each in runs if each.trigger != "manual"), key=lambda r: r.scheduled_at)
    made = next(change for change in evidence.changes if change.job_id == "plain-1")
    return next(r for r in runs if r.status == "succeeded" and r.scheduled_at > made.answered_at)


def test_every_promise_holds_through_every_kind_of_fault(evidence):
    assert check(evidence) == []
    assert evidence.reports and evidence.triggered
    assert {delivery.by_http for delivery in evidence.deliveries} == {True, False}
    reported = [d for d in evidence.deliveries if (d.run_id, d.attempt) in evidence.reports]
    assert {each.worker.tenant for each in reported} == {"-", "plain", "limited", "mover"}
    assert {each.worker.reports_in_leases for each in reported} == {True, False}


@pytest.mark.parametrize("wrong", [{"tenant": "other"}, {"queue": "other"}])
def test_the_checker_catches_a_run_that_went_to_the_wrong_worker(evidence, wrong):
    deliveries = evidence.deliveries
    place, seen = next((place, each) for place, each in enumerate(deliveries) if each.worker)
    deliveries[place] = replace(seen, worker=replace(seen.worker, **wrong))
    assert _kinds(evidence) == {"misdirected"}


def test_the_checker_catches_a_doubled_run(evidence, victim):
    _store(evidence, replace(victim, id="twin"))
    assert "doubled" in _kinds(evidence)


def test_the_checker_catches_an_attempt_that_was_sent_twice(evidence):
    evidence.deliveries.append(evidence.deliveries[0])
    assert _kinds(evidence) == {"doubled"}


def test_the_checker_catches_an_attempt_after_a_success(evidence, victim):
    _store(evidence, replace(victim, outcomes=(*victim.outcomes, "failed")))
    assert "doubled" in _kinds(evidence)


def test_the_checker_catches_a_run_that_left_no_trace(evidence, victim):
    del evidence.history[victim.id], evidence.stored_runs[victim.id]
    _unsee(evidence, victim)
    assert "dropped" in _kinds(evidence)


def test_the_checker_catches_a_success_that_no_target_saw(evidence, victim):
    _unsee(evidence, victim)
    assert _kinds(evidence) == {"dropped"}


def test_the_checker_catches_a_run_one_millisecond_early(evidence):
    first = evidence.deliveries[0]
    evidence.deliveries[0] = replace(first, at=first.scheduled_at - 1)
    assert "early" in _kinds(evidence)


def test_the_checker_catches_a_skip_while_a_scheduler_was_alive(evidence, victim):
    seen = next(each for each in evidence.deliveries if each.run_id == victim.id)
    evidence.deliveries.append(replace(seen, worker=None, at=seen.scheduled_at))
    _store(evidence, replace(victim, status="skipped", skip_reason="missed"))
    assert "skipped" in _kinds(evidence)


def test_the_checker_catches_a_lost_write(evidence):
    change = evidence.changes[-1]
    del evidence.stored_jobs[change.job_id][change.version]
    assert "lost" in _kinds(evidence)


def test_the_checker_catches_a_payload_that_a_restore_had_replaced(evidence, victim):
    assert any(change.action == "rollback" for change in evidence.changes)
    place, seen = next((n, d) for n, d in enumerate(evidence.deliveries) if d.run_id == victim.id)
    evidence.deliveries[place] = replace(seen, revision=10**6)
    assert _kinds(evidence) == {"stale"}


def test_the_checker_catches_history_that_differs_from_the_event_store(evidence, victim):
    evidence.history[victim.id] = replace(victim, status="running")
    assert {"history", "unended"} <= _kinds(evidence)


@pytest.mark.parametrize("cap", ["max_in_flight", "max_starts_per_second"])
@pytest.mark.parametrize("key", [("plain", "partner"), ("limited", None)])
def test_the_checker_catches_a_cap_that_was_passed(evidence, key, cap):
    evidence.caps[key] = replace(evidence.caps[key], **{cap: 0})
    assert _kinds(evidence) == {"over"}


def test_the_checker_catches_one_start_too_many_in_a_second(evidence):
    own = [run.id for run in evidence.history.values() if run.job_id == "plain-calls"]
    seen = [(d.run_id, d.attempt) for d in evidence.deliveries if d.run_id in own]
    for last_start, kinds in ((1000, set()), (999, {"over"})):
        for attempt, start in zip(seen[:6], (0, 1, 2, 3, 4, last_start), strict=True):
            evidence.spans[attempt] = start, start
        assert _kinds(evidence) == kinds


def test_the_checker_catches_a_backfilled_occurrence_with_no_run(evidence):
    times = evidence.backfills["mover-backlog"]
    evidence.backfills["mover-backlog"] = range(times.start - times.step, times.stop, times.step)
    assert _kinds(evidence) == {"dropped"}


def test_the_checker_catches_a_backlog_that_ran_while_it_was_paused(evidence):
    made, *later = [change for change in evidence.changes if change.job_id == "mover-backlog"]
    assert {"pause", "resume", "edit"} <= {change.action for change in later}
    evidence.changes.append(replace(made, action="pause", version=later[-1].version + 1))
    assert any(line.startswith("unwanted") and "started after" in line for line in check(evidence))


def _kinds(evidence):
    return {line.partition(":")[0] for line in check(evidence)}


def _store(evidence, run):
    evidence.history[run.id] = evidence.stored_runs[run.id] = run


def _unsee(evidence, run):
    evidence.deliveries = [each for each in evidence.deliveries if each.run_id != run.id]
