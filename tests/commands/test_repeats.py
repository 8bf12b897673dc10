"""Nothing is done twice: not for a repeated request, and not after a fault in a batch."""

import asyncio

import pytest

from commands import tenants
from commands.duties.pruner import Pruner
from commands.fairness.batcher import Batcher
from commands.jobs import extra_runs, job_actions, job_writes
from commands.requests import Internal, JobWrite, Precondition, RunFilter, Written
from commands.runs import run_actions
from domain.errors import Unavailable
from domain.job.definition import Definition
from domain.job.retry import RetryPolicy
from domain.request_key import RequestKey
from domain.times import DAY, SECOND
from infra.postgres.admin import working_tables
from infra.postgres.tables.jobs import Jobs
from tests.support.stepped import FAILED, HOOK, RETENTION, START, every

KEYS = "SELECT * FROM idempotency_keys ORDER BY key"


def key(scope):
    return RequestKey.of("k", scope, None)


def test_keys_are_rebuilt_from_the_events_and_expire(cell):
    cell.put(every(3600))
    span = (START - 7200 * SECOND, START)
    extra_runs.backfill(cell.store, "acme", "job", *span, False, key("backfill"))
    job_actions.change_job(cell.store, "acme", "job", "pause", Precondition(), False, key("pause"))
    first = tenants.set_secret(cell.store, "acme", None, key("secret"))
    stored = cell.sql(KEYS)
    assert len(stored) == 4
    working_tables.rebuild(cell.store)
    assert cell.sql(KEYS) == stored

    cell.sql("DELETE FROM outbox")
    for wait, left in ((RETENTION - DAY, stored), (2 * DAY, [])):
        cell.advance(wait)
        Pruner(cell.store, RETENTION).prune()
        assert cell.sql(KEYS) == left

    second = tenants.set_secret(cell.store, "acme", None, key("secret"))
    assert second.former_secret == first.secret
    working_tables.rebuild(cell.store)
    assert tenants.set_secret(cell.store, "acme", None, key("secret")) == second


def test_a_repeated_retry_by_filter_leaves_what_failed_again_and_takes_the_rest(cell):
    cell.put(every(3600), retry=RetryPolicy(1))
    cell.trigger()
    cell.work(0, FAILED)
    assert run_actions.retry_runs(cell.store, RunFilter("acme"), False, key("retry")) == 1
    other = cell.trigger()
    assert len(cell.work(0, FAILED)) == 2
    assert run_actions.retry_runs(cell.store, RunFilter("acme"), False, key("retry")) == 2
    assert [attempt.run_id for attempt in cell.work(0)] == [other.id]


@pytest.mark.parametrize(
    ("fault", "kinds"),
    [
        (RuntimeError("a bug"), [Written, Written, Written, Internal, Written]),
        (Unavailable("away"), [Written, Written, Unavailable, Unavailable, Unavailable]),
    ],
)
def test_a_batch_that_fails_halfway_doubles_nothing(cell, monkeypatch, fault, kinds):
    store_jobs = Jobs.store

    def store(self, events):
        store_jobs(self, events)
        if any(event.job.id == "faulty" for event in events):
            raise fault

    async def write(writes):
        return job_writes.write_jobs(cell.store, writes, RETENTION)

    async def send_at_once():
        batcher = Batcher(write)
        # The second write to one job begins a second transaction.
        ids = [None, "twice", "twice", "faulty", None]
        writes = [JobWrite("acme", id, Definition(every(9), HOOK), b"1") for id in ids]
        return await asyncio.gather(*(batcher.submit("acme", [each]) for each in writes))

    monkeypatch.setattr(Jobs, "store", store)
    answers = [answer for (answer,) in asyncio.run(send_at_once())]
    assert list(map(type, answers)) == kinds
    written = {answer.job.stream for answer in answers if isinstance(answer, Written)}
    assert {stream for (stream,) in cell.sql("SELECT stream::text FROM jobs")} == written
