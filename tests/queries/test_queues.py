from msgspec.structs import replace

from domain.job.lifecycle import pause
from domain.job.target import HttpTarget, QueueTarget
from domain.job_runs import new_runs
from domain.run.lifecycle import cancel
from domain.schedule.schedule import Schedule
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
        "workers": 1,
        "last_polled_at": None,
    }


def test_occurrences_that_have_no_run_yet_count_as_waiting(history, items, tenant):
    # Hourly, with the latest occurrence half an hour ago.
    latest = now() - HOUR // 2
    first = latest - 99 * HOUR
    job = a_job(tenant, schedule=Schedule(every=HOUR, starts_at=first), at=first - 1)

    def waiting():
        (queue,) = items("/queues")
        return queue["waiting"], queue["oldest_waiting_at"]

    history.add(job, staged(job, first), staged(job, first + HOUR))
    assert waiting() == (100, format_instant(first))

    stretch = new_runs.stretch(job, first + 2 * HOUR, latest - 10 * HOUR, latest - 9 * HOUR)
    history.add(stretch)
    assert waiting() == (100, format_instant(first))

    at = first + 3 * HOUR
    stretch = replace(stretch, version=2, scheduled_at=at, due_at=at)
    history.add(stretch, *(finished(job, first + hours * HOUR) for hours in range(3)))
    assert waiting() == (97, format_instant(at))
    assert len(items("/runs")) == 3

    rest = new_runs.stretch(job, latest - 9 * HOUR, latest, None)
    history.add(pause(job, "requested", now()).job, rest, cancel(stretch, now()).run)
    assert waiting() == (10, format_instant(latest - 9 * HOUR))
