import asyncio

import pytest

from commands.runs import worker_reports
from commands.runs.outcomes import Ended
from commands.runs.worker_reports import defer_during_herd, record, record_shared
from domain.run.token import AttemptToken, split_token
from domain.times import SECOND
from infra.postgres.event_store.repository import StateRepository
from tests.support.stepped import FAILED, START, SUCCEEDED, after


def test_late_reports_cost_a_shared_batch_no_query_and_their_tenant_one(cell, monkeypatch):
    for number in range(20):
        cell.put(after(1), id=f"job-{number}")
    reports = [Ended(split_token(attempt.token), SUCCEEDED, "acme") for attempt in cell.work(2)]
    read, real = [], StateRepository.histories
    monkeypatch.setattr(StateRepository, "histories", lambda *args: read.append(1) or real(*args))
    assert record_shared(cell.store, reports) == ["stale"] * 20
    assert read == []
    assert record(cell.store, reports) == ["recorded"] * 20
    assert len(read) == 1


class Herd:
    """A dispatcher that serves a herd for some seconds. Each sleep moves its clock by one."""

    def __init__(self, seconds):
        self.seconds, self.slept = seconds, 0

    def is_serving_a_herd(self):
        return self.slept < self.seconds

    def now(self):
        return START + self.slept * SECOND

    async def sleep(self, _):
        self.slept += 1


def report(result=SUCCEEDED, leeway=5):
    return Ended(AttemptToken("run", "secret", START, leeway), result)


@pytest.mark.parametrize(
    ("reports", "herd_seconds", "waited", "ended_at"),
    [
        ([report()] * 100, 3, 3, START),
        ([report()] * 100, 60, 5, START),
        ([report()] * 100, 0, 0, None),
        ([report()] * 99, 60, 0, None),
        ([report()] * 100 + [report(FAILED)], 60, 0, START),
        ([report()] * 100 + [report(leeway=0)], 60, 0, START),
        ([report()] * 100 + [None], 60, 0, START),
    ],
    ids=["herd ends", "leeway ends", "no herd", "few", "a failure", "no leeway", "a bad token"],
)
def test_only_many_successes_wait_for_a_herd(monkeypatch, reports, herd_seconds, waited, ended_at):
    herd = Herd(herd_seconds)
    monkeypatch.setattr(worker_reports.asyncio, "sleep", herd.sleep)
    deferred = asyncio.run(defer_during_herd(reports, herd))
    assert (herd.slept, len(deferred), deferred[0].ended_at) == (waited, len(reports), ended_at)
