import json

import pytest

from domain.job import lifecycle
from domain.job.definition import OnFailure
from domain.job.retry import RetryPolicy
from domain.job_runs import planning, reconciling
from domain.run import attempting
from domain.run import lifecycle as runs
from domain.times import SECOND
from tests.support.builders import (
    a_job,
    at,
    change,
    claimed,
    edit,
    ending,
    locked,
    present,
    reconcile,
    waiting,
)
from tests.support.stepped import FAILED, QUEUE, SUCCEEDED

WATCHED = OnFailure(QUEUE, late_after=5 * SECOND)


def watched(*due_seconds, on_failure=WATCHED, **definition):
    """Returns a locked job with waiting runs that are due at those seconds."""
    job = a_job(on_failure=on_failure, retry=RetryPolicy(1), **definition)
    return reconcile(locked(job, *(waiting(job, second) for second in due_seconds)), 0)


def run_of(job, due_second):
    run = waiting(job.job, due_second)
    return job.runs.get(run.id, run)


def finish(job, due_second, result=SUCCEEDED, *, started=None, ended=None):
    """Ends the run that is due at that second. By default it started on time and took a second."""
    started = started or due_second
    ended = ended or started + 1
    run = claimed(job.job, run_of(job, due_second))
    times = {"started_at": at(started), "ended_at": at(ended)}
    job.record(attempting.end(run, result, job.job.definition, **times, jitter=0))
    return reconcile(job, ended)


def payloads(job):
    """Returns the notices so far. It also checks that the spell could be rebuilt from the runs."""
    rebuilt = planning.rebuilt_cursor(job.job, job.runs.values())
    assert (rebuilt.is_late, rebuilt.spell_due_at) == (job.cursor.is_late, job.cursor.spell_due_at)
    return [json.loads(run.notice) for run in job.runs.values() if run.notice]


def notices(job):
    return [payload["event"] for payload in payloads(job)]


def test_a_waiting_run_is_reviewed_once_when_it_becomes_late():
    job = watched(10)
    assert run_of(job, 10).review_at == at(15) + 1
    assert notices(reconcile(job, 15)) == []
    assert notices(reconcile(job, 15.001)) == ["late"]
    assert run_of(job, 10).review_at is None


def test_a_claim_passes_over_a_late_run_until_it_is_counted():
    job = watched(10)
    assert reconciling.must_be_reconciled_first(run_of(job, 10), job.job, present(16))
    reconcile(job, 16)
    assert not reconciling.must_be_reconciled_first(run_of(job, 10), job.job, present(16))


def test_a_spell_has_one_notice_and_ends_with_a_run_that_is_in_time_and_succeeds():
    job = reconcile(reconcile(watched(10, 20), 16), 26)
    finish(finish(job, 10, started=27), 20, started=28)
    assert notices(job) == ["late"]
    assert notices(finish(finish(job, 30), 40)) == ["late", "recovered"]
    assert notices(finish(job, 50, started=56)) == ["late", "recovered", "late"]


def test_a_run_that_ends_a_spell_and_a_streak_of_failures_sends_one_notice():
    job = finish(reconcile(watched(10), 16), 20, FAILED)
    assert notices(finish(job, 30)) == ["late", "failed", "recovered"]
    assert planning.rebuilt_cursor(job.job, job.runs.values()).streak == 0


def test_the_run_that_held_up_a_late_one_does_not_end_the_spell():
    job = watched(10, 20, overlap="queue")
    first = claimed(job.job, run_of(job, 10))
    job.runs[first.id] = first
    reconcile(job, 26).record(ending(job.job, first, SUCCEEDED, took=17))
    assert notices(reconcile(job, 27)) == ["late"]


def test_old_runs_that_catch_up_after_a_recovery_begin_no_new_spell():
    job = finish(reconcile(watched(10), 16), 100)
    job.to_stage.append(waiting(job.job, 20))
    assert notices(reconcile(job, 102)) == ["late", "recovered"]
    assert run_of(job, 20).review_at is None


@pytest.mark.parametrize(
    ("definition", "outages", "words"),
    [
        ({"expires_after": SECOND}, [], "expired before it could start"),
        ({"catch_up": "skip", "catch_up_grace": SECOND}, [(9, 12)], "was missed in an outage"),
    ],
)
def test_a_run_that_is_missed_or_expires_is_late_at_once(definition, outages, words):
    (notice,) = payloads(reconcile(watched(10, **definition), 12, *outages))
    assert (notice["event"], notice["run"]["status"]) == ("late", "skipped")
    assert words in notice["text"]


def test_runs_that_are_cancelled_or_skipped_for_overlap_are_not_late():
    job = watched(10, 20, 30, overlap="skip")
    job.runs[run_of(job, 10).id] = claimed(job.job, run_of(job, 10))
    job.record(runs.cancel(run_of(job, 30), at(1)))
    assert notices(reconcile(job, 40)) == []
    assert run_of(job, 20).skip_reason == "overlap"


@pytest.mark.parametrize("on_failure", [OnFailure(QUEUE), OnFailure(late_after=SECOND)])
def test_nothing_is_watched_without_both_a_time_and_a_target(on_failure):
    job = watched(10, on_failure=on_failure, expires_after=20 * SECOND)
    assert run_of(job, 10).review_at == at(30) + 1
    assert notices(reconcile(job, 40)) == []


def test_a_run_that_a_pause_holds_is_late_only_once_the_job_resumes():
    job = watched(10)
    change(job, lifecycle.pause(job.job, "requested", at(11)))
    assert (notices(reconcile(job, 20)), run_of(job, 10).review_at) == ([], None)
    assert notices(change(job, lifecycle.resume(job.job, at(21)))) == ["late"]


def test_an_edit_applies_to_waiting_runs_and_a_spell_ends_even_if_watching_has_stopped():
    job = watched(10, on_failure=None)
    assert notices(change(job, edit(job.job, 16, on_failure=WATCHED))) == ["late"]
    change(job, edit(job.job, 17, on_failure=OnFailure(QUEUE)))
    assert notices(finish(job, 20, started=29)) == ["late", "recovered"]


def test_every_notice_has_the_jobs_labels_and_a_sentence_without_the_targets_words():
    job = watched(10, labels={"team": "<!channel>"}, priority="low")
    finish(finish(reconcile(job, 16), 20, FAILED), 30)
    assert [
        payload["text"].removeprefix("Job job of tenant acme ") for payload in payloads(job)
    ] == [
        "is late: its run that was due at 2027-01-15T00:00:10.000Z did not start within 5 seconds.",
        "is failing: its run that was due at 2027-01-15T00:00:20.000Z failed.",
        "has recovered: its run that was due at 2027-01-15T00:00:30.000Z succeeded.",
    ]
    assert all(payload["labels"] == {"team": "<!channel>"} for payload in payloads(job))
    assert {run.priority for run in job.runs.values() if run.notice} == {"high"}
