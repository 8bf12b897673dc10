from unittest.mock import Mock

from msgspec.structs import replace

from domain.job.target import HttpTarget, QueueTarget
from domain.times import DAY, HOUR
from infra import metrics
from infra.clickhouse import queue_gauge
from projections.batch import Batch
from projections.published import PollRow
from projections.waiting import ALL_TENANTS
from queries.context import QueryContext
from queries.queues import count_without_workers
from tests.support.history import a_job, claimed, ended, finished, now, staged


def test_a_queue_counts_while_it_has_a_run_to_take_and_no_worker(history, tenant):
    def count():
        context = QueryContext(history.projector.clickhouse, tenant, now(), 90 * DAY)
        return count_without_workers(context)

    def poll(whose, queue, at):
        history.projector.write(Batch(polls=[PollRow(whose, queue, "worker", at)]))

    # The queues' names are this test's own, since a worker of all tenants serves other tests' too.
    own, shared, busy, retry, calm = (
        a_job(tenant, name, target=QueueTarget(f"{tenant}-{name}"))
        for name in ("own", "shared", "busy", "retry", "calm")
    )
    past, future = now() - HOUR, now() + 10 * HOUR
    history.add(
        staged(calm, future),
        finished(calm, past),
        replace(staged(calm, past - 1), waits_for="resume"),
        staged(a_job(tenant, target=HttpTarget("https://example.com")), past),
    )
    assert count() == 0

    history.add(*(staged(job, past - n) for job in (own, shared, busy) for n in range(2)))
    history.add(ended(retry, claimed(retry, staged(retry, past)), "failed"))
    poll(tenant, f"{tenant}-own", past)
    poll(f"{tenant}-other", f"{tenant}-own", future)
    assert count() == 4

    poll(tenant, f"{tenant}-own", future)
    assert count() == 3
    poll(ALL_TENANTS, f"{tenant}-shared", future)
    assert count() == 2
    history.add(claimed(busy, staged(busy, past)))
    assert count() == 1


def test_no_reading_is_taken_while_history_is_behind(history, monkeypatch):
    monkeypatch.setattr(metrics, "QUEUES_WITHOUT_WORKERS", gauge := Mock())
    for lag, readings in ((HOUR, 0), (0, 1)):
        monkeypatch.setattr(queue_gauge, "freshness", Mock(return_value=(now() - lag, now())))
        queue_gauge.step(history.projector.clickhouse)
        assert gauge.set.call_count == readings
