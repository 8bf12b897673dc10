from msgspec.structs import replace

from domain.job.target import HttpTarget, QueueTarget
from domain.times import DAY, HOUR, MINUTE, format_instant
from tests.support.history import a_job, claimed, ended, finished, now, staged


def test_a_queue_counts_what_is_due_and_what_runs(history, items, tenant):
    job, other = a_job(tenant), a_job(tenant, "other", target=QueueTarget("another"))
    webhook = a_job(tenant, "webhook", target=HttpTarget("https://example.com"))
    start = now() - MINUTE
    backing_off = ended(job, claimed(job, staged(job, start - 3)), "failed")
    history.add(staged(job, start - 20 * DAY), staged(job, start - 1), staged(job, start - 2))
    history.add(
        finished(job, start - 20 * DAY),
        staged(job, start - 10 * DAY),
        claimed(job, staged(job, start - 2)),
        replace(backing_off, ready_at=now() + HOUR),
        staged(job, now() + HOUR),
        claimed(other, staged(other, start)),
        staged(webhook, start),
    )
    another, work = items("/queues", limit=1)
    assert (another["queue"], another["running"], another["oldest_waiting_at"]) == (
        "another",
        1,
        None,
    )
    assert work == {
        "tenant": tenant,
        "queue": "work",
        "waiting": 2,
        "running": 1,
        "retrying": 1,
        "oldest_waiting_at": format_instant(start - 10 * DAY),
    }
