from msgspec.structs import replace

from domain.job import lifecycle as jobs
from domain.run import lifecycle as runs
from domain.times import DAY, HOUR, MINUTE
from projections import last_outcomes
from tests.support.history import a_job, claimed, ended, finished, now, staged


def healths(listed):
    return {job["id"]: job["health"] for job in listed}


def test_a_job_has_the_health_of_its_latest_ended_run_and_its_open_ones(history, items, tenant):
    expected = {
        "failed": "failing",
        "failed-and-late": "failing",
        "failed-then-skipped": "failing",
        "late": "late",
        "new": "ok",
        "notices": "ok",
        "recovered": "ok",
        "retrying": "failing",
        "running": "ok",
    }
    failed, both, skipping, late, new, noticed, recovered, retrying, running = all_jobs = [
        a_job(tenant, name) for name in expected
    ]
    first, second, third = (now() - hours * HOUR for hours in (3, 2, 1))
    history.add(*all_jobs, staged(running, first), finished(recovered, second))
    history.add(
        finished(failed, first),
        finished(failed, second, "failed"),
        finished(both, first, "failed"),
        staged(both, second),
        finished(skipping, first, "failed"),
        runs.skip(staged(skipping, second), "expired", now()).run,
        runs.cancel(staged(skipping, third), now()).run,
        replace(finished(skipping, now() - MINUTE), trigger="notification"),
        staged(late, now() - 2 * MINUTE),
        staged(new, now() + HOUR),
        replace(finished(noticed, first, "failed"), trigger="notification"),
        replace(staged(noticed, second), trigger="notification"),
        # It arrives after the success that followed it.
        finished(recovered, first, "failed"),
        ended(retrying, claimed(retrying, staged(retrying, first)), "failed"),
        finished(retrying, second),
        claimed(running, staged(running, first)),
        finished(a_job(tenant + "x", "new"), first, "failed"),
    )

    assert healths(items("/jobs")) == expected
    for wanted in (["failing"], ["late"], ["ok"], ["failing", "late"], ["ok", "late"]):
        assert healths(items("/jobs", health=wanted, limit=3)) == {
            name: health for name, health in expected.items() if health in wanted
        }


def test_the_latest_run_is_the_one_that_ended_last(history, items, tenant):
    job = a_job(tenant)
    slow = finished(job, now() - 3 * HOUR, "failed", took=2 * HOUR)
    history.add(job, slow, finished(job, now() - 2 * HOUR))
    assert healths(items("/jobs")) == {"job": "failing"}

    retried = runs.retry(slow, job.definition, now() - MINUTE).run
    history.add(ended(job, claimed(job, retried)))
    assert healths(items("/jobs")) == {"job": "ok"}


def test_a_job_does_not_inherit_the_failure_of_a_deleted_one(history, items, tenant):
    old = a_job(tenant)
    deleted = jobs.delete(old, now() - HOUR).job
    history.add(old, finished(old, now() - 2 * HOUR, "failed"), deleted)
    assert items("/jobs", health="failing") == []
    history.add(a_job(tenant, at=now() - MINUTE, after=deleted))
    assert healths(items("/jobs")) == {"job": "ok"}


def test_a_failure_that_has_left_history_does_not_count(history, items, tenant):
    job = a_job(tenant, at=now() - 200 * DAY)
    history.add(job, finished(job, now() - 91 * DAY, "failed"))
    assert healths(items("/jobs", health="ok")) == {"job": "ok"}


def test_outcomes_can_be_filled_in_from_stored_runs(history, items, tenant):
    a, b = a_job(tenant, "a"), a_job(tenant, "b")
    first, second = now() - 2 * HOUR, now() - HOUR
    history.add(a, finished(a, first), finished(a, second, "failed"))
    history.add(b, finished(b, first, "failed"), finished(b, second))
    clickhouse = history.projector.clickhouse
    clickhouse.execute(f"TRUNCATE TABLE {clickhouse.layout.stored('last_outcomes')}")
    clickhouse.execute(last_outcomes.refill(f"`{clickhouse.layout.database}`."))
    assert healths(items("/jobs")) == {"a": "failing", "b": "ok"}


def test_an_unknown_health_is_refused(api):
    assert "failing" in api.get("/jobs", health="sick").expect(422)["detail"]
