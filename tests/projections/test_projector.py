from base64 import b64decode
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from domain.job import lifecycle as job_lifecycle
from domain.run import attempting, lifecycle
from domain.run.public import public_form
from domain.times import DAY, HOUR
from projections.batch import Batch, Checkpoint, decode, encode
from queries.context import QueryContext
from queries.freshness import freshness
from queries.runs import RunFilter, list_runs
from tests.support.history import History, a_job, batch_of, claimed, ended, finished, now, staged

# The columns that the API has too.
RUNS = "SELECT * EXCEPT lateness_seconds FROM runs"
_tenants = (f"tenant-{n}" for n in count())


@pytest.fixture(scope="module")
def history(stores):
    with History.fresh(stores) as history:
        yield history


def life(job, at, choices):
    """Every state of a run that takes, at each step, the way that the next choice picks."""
    states = [staged(job, at)]
    for choice in choices:
        run = states[-1]
        if run.status == "succeeded":
            break
        if run.status == "withdrawn":
            following = lifecycle.stage(staged(job, at), run).run
        elif not run.is_open:
            following = lifecycle.retry(run, job.definition, at).run
        elif run.status != "running":
            withdraws = choice == "back" and not run.attempt
            following = lifecycle.withdraw(run, at).run if withdraws else claimed(job, run)
        elif choice == "back":
            following = attempting.revoke(run, at).run
        else:
            following = ended(job, run, choice, error=f"v{run.version}")
        states.append(following)
    return states


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.lists(
            st.sampled_from(["back", "failed", "failed", "lost", "cancelled", "succeeded"]),
            max_size=12,
        ),
        min_size=4,
        max_size=8,
    ),
    st.randoms(use_true_random=True),
)
def test_events_repeated_and_reordered_give_the_same_rows(history, lives, random):
    tenant = next(_tenants)
    job = a_job(tenant)
    paused = job_lifecycle.pause(job, "requested", now()).job
    runs = [life(job, now() - 5 * HOUR + n * 1000, choices) for n, choices in enumerate(lives)]
    states = [job, paused, *(state for run in runs for state in run)]
    states += random.choices(states, k=len(states) // 2)
    random.shuffle(states)
    for n in range(4):
        history.projector.write(decode(encode(batch_of(*states[n::4]))))

    def rows(query):
        return history.rows(query, {"t": tenant})

    assert rows(f"{RUNS} WHERE tenant = %(t)s ORDER BY scheduled_at") == [
        # Every retry here is due, which only the read side knows.
        public_form(run[-1]) | ({"waiting_for": "worker"} if run[-1].status == "retrying" else {})
        for run in runs
        if run[-1].status != "withdrawn"
    ]
    listed = list_runs(QueryContext(history, tenant, now(), DAY), RunFilter(), 10, None).items
    assert listed == rows(f"{RUNS} WHERE tenant = %(t)s ORDER BY scheduled_at DESC")
    attempts = {
        (state.id, state.attempt.number, state.attempt.outcome, state.attempt.error)
        for run in runs
        for state in run
        if state.attempt and (state.attempt.outcome or state is run[-1])
    }
    found = rows("SELECT run_id, number, outcome, error FROM attempts WHERE tenant = %(t)s")
    assert sorted(tuple(row.values()) for row in found) == sorted(attempts)
    assert rows("SELECT status FROM jobs WHERE tenant = %(t)s") == [{"status": "paused"}]


def test_a_row_that_clickhouse_rejects_is_set_aside_alone(history):
    job = a_job("rejected")
    earlier = now() - HOUR
    batch = batch_of(*(finished(job, earlier - n) for n in range(5)))
    bad = batch.runs[3] = replace(batch.runs[3], id="no UUID")
    batch.checkpoints += [
        Checkpoint("main", 7, ("main",)),
        Checkpoint("main", 8, ("main",), partition=-1),
    ]

    assert history.projector.write(batch) == 2
    assert history.column("SELECT count() FROM runs WHERE tenant = 'rejected'") == [4]
    assert freshness(history.projector.clickhouse)[0] == 7
    kept = [decode(b64decode(body)) for body in history.column("SELECT body FROM set_aside")]
    assert Batch(runs=[bad]) in kept


def test_a_large_batch_gives_the_same_rows_and_loses_only_its_bad_one(history):
    jobs = [a_job("many", f"job-{n:04}", labels={"n": str(n)}) for n in range(1500)]
    runs = [finished(job, now() - HOUR, "failed", error="no") for job in jobs[:300]]
    runs += [staged(job, now() - HOUR) for job in jobs[300:]]
    batch = batch_of(*jobs, *runs)
    assert history.projector.write(batch) == 0
    found = history.rows(f"{RUNS} WHERE tenant = 'many' ORDER BY job_id")
    assert found == [public_form(run) for run in runs]
    labels = history.column("SELECT labels FROM jobs WHERE tenant = 'many' ORDER BY id")
    assert labels == [job.definition.labels for job in jobs]

    batch.runs[7] = replace(batch.runs[7], id="no UUID either")
    assert history.projector.write(batch) == 1


def test_the_api_and_the_view_agree_on_attempts_that_are_claimed_ahead(history):
    job = a_job("ahead")
    failed = ended(job, claimed(job, staged(job, now() - HOUR)), "failed", error="no")
    first = staged(job, now() - 2 * HOUR)
    history.add(*(claimed(job, run, now() + HOUR) for run in (failed, first)))
    listed = list_runs(QueryContext(history, "ahead", now(), DAY), RunFilter(), 10, None).items
    assert [run["status"] for run in listed] == ["retrying", "waiting"]
    assert listed == history.rows(f"{RUNS} WHERE tenant = 'ahead' ORDER BY status")
