"""Why a run has not started, in the API and in the view `runs`, and the workers of a queue."""

import pytest
from msgspec.structs import replace

from domain.job.target import HttpTarget, QueueTarget
from domain.limits import Limits
from domain.times import HOUR, MINUTE, format_instant
from projections.batch import Batch
from projections.published import PollRow, limits_row
from tests.support.history import a_job, claimed, ended, finished, now, staged

WEBHOOK = HttpTarget("https://example.com")
# A poll at this time stays recent however long a test takes.
RECENTLY = now() + 10 * HOUR


@pytest.fixture
def reasons(history, items, tenant):
    """Returns `waiting_for` by job id, having checked that the API and the view agree on it."""

    def reasons():
        found = {run["job_id"]: run["waiting_for"] for run in items("/runs")}
        rows = history.rows(
            "SELECT job_id, waiting_for FROM runs WHERE tenant = %(t)s", {"t": tenant}
        )
        assert {row["job_id"]: row["waiting_for"] for row in rows} == found
        return found

    return reasons


def due(tenant, job_id, **fields):
    return staged(a_job(tenant, job_id, **fields), now() - HOUR)


def running(tenant, job_id, **fields):
    job = a_job(tenant, job_id, **fields)
    return claimed(job, staged(job, now() - HOUR))


def test_only_a_due_run_or_a_due_retry_waits_for_something(history, items, reasons, tenant):
    job = a_job(tenant, "due-retry")
    failed = ended(job, claimed(job, staged(job, now() - HOUR)), "failed")
    backing_off = ended(job, running(tenant, "backing-off"), "failed")
    history.add(
        job,
        failed,
        replace(backing_off, ready_at=now() + HOUR, waits_for="resume"),
        due(tenant, "queued"),
        due(tenant, "webhook", target=WEBHOOK),
        replace(due(tenant, "paused"), waits_for="resume"),
        replace(due(tenant, "second"), waits_for="turn"),
        running(tenant, "running"),
        finished(a_job(tenant, "ended"), now() - HOUR),
    )
    assert reasons() == {
        "due-retry": "worker",
        "backing-off": None,
        "queued": "worker",
        "webhook": None,
        "paused": "resume",
        "second": "overlap",
        "running": None,
        "ended": None,
    }
    (listed,) = items("/jobs")
    assert items("/jobs/due-retry/runs") == [listed["last_run"]]
    assert (listed["last_run"]["queue"], listed["last_run"]["waiting_for"]) == ("work", "worker")
    assert [run["waiting_for"] for run in items("/jobs/paused/runs")] == ["resume"]


@pytest.mark.parametrize(
    ("own", "throttle", "is_polled", "expected"),
    [
        # For a queue run, a throttled queue run, a webhook and a throttled webhook.
        (Limits(), Limits(1), False, ("worker", "throttle", None, "throttle")),
        (Limits(1), Limits(5), False, ("limit", "limit", "limit", "limit")),
        (Limits(5), Limits(5), True, ("worker", "worker", "limit", "throttle")),
        (Limits(None, 0), Limits(), False, ("limit", "limit", "limit", "limit")),
        (Limits(None, 9), Limits(None, 0.5), False, ("worker", "worker", "limit", "throttle")),
        (Limits(None, 9), Limits(None, 0.5), True, ("limit", "throttle", "limit", "throttle")),
        (Limits(None, 1), Limits(None, 9), True, ("limit", "limit", "limit", "limit")),
    ],
)
def test_a_run_waits_for_the_limit_that_binds(
    history, reasons, tenant, own, throttle, is_polled, expected
):
    runs = [
        due(tenant, "a"),
        due(tenant, "b", throttle="partner"),
        due(tenant, "c", target=WEBHOOK),
        due(tenant, "d", target=WEBHOOK, throttle="partner"),
    ]
    history.add(*runs, running(tenant, "e", target=WEBHOOK, throttle="partner"))
    limits = [
        limits_row(tenant, "", 3, own),
        limits_row(tenant, "", 2, Limits(0)),
        limits_row(tenant, "partner", 1, throttle),
    ]
    poll = PollRow(tenant, "work", "w", RECENTLY if is_polled else now() - 2 * MINUTE)
    history.projector.write(Batch(limits=limits, polls=[poll]))
    assert reasons() == dict(zip("abcd", expected, strict=True)) | {"e": None}


def test_a_run_of_the_first_release_has_its_queue_in_its_jobs_history(history, items, tenant):
    history.add(finished(a_job(tenant), now() - HOUR))
    clickhouse = history.projector.clickhouse
    table = clickhouse.layout.stored("runs_by_job")
    clickhouse.execute(
        f"INSERT INTO {table} SELECT * REPLACE (NULL AS queue, version + 1 AS version)"
        f" FROM {table} WHERE tenant = '{tenant}'"
    )
    assert [run["queue"] for run in items("/jobs/job/runs")] == ["work"]


def test_a_queue_counts_each_recent_worker_once(history, items, query_node, tenant):
    long_ago, shared = now() - HOUR, f"shared-{tenant}"
    history.add(
        due(tenant, "a", target=QueueTarget("deserted")),
        due(tenant, "b", target=QueueTarget(shared)),
        running(tenant, "c", target=QueueTarget("busy")),
    )
    polls = [
        PollRow(tenant, "busy", "node-1", RECENTLY),
        PollRow(tenant, "deserted", "gone", long_ago),
        PollRow(tenant, "forgotten", "gone", long_ago),
        PollRow(tenant, "idle", "one", RECENTLY - 2),
        PollRow(tenant, "idle", "one", RECENTLY - 1),
        PollRow(tenant, "idle", "two", RECENTLY),
        PollRow(tenant, "idle", "gone", long_ago),
        PollRow(tenant + "x", "deserted", "stranger", RECENTLY),
        PollRow("", shared, "everyones", RECENTLY),
        PollRow("", f"unused-{tenant}", "everyones", RECENTLY),
    ]
    history.projector.write(Batch(polls=polls))

    recently = format_instant(RECENTLY)
    assert [
        (each["queue"], each["waiting"], each["workers"], each["last_polled_at"])
        for each in items("/queues", limit=3)
    ] == [
        ("busy", 0, 1, recently),
        ("deserted", 1, 0, format_instant(long_ago)),
        ("idle", 0, 2, recently),
        (shared, 1, 1, recently),
    ]
    everything = items("/queues", query_node.api.of("-"), limit=1000)
    assert [each["tenant"] for each in everything if each["queue"] == f"unused-{tenant}"] == ["-"]
