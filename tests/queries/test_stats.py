from msgspec.structs import replace
from pytest import approx

from domain.run import lifecycle
from domain.times import DAY, HOUR, format_instant
from infra.clickhouse import summing
from projections import hourly
from projections.rewinding import forget_since
from queries.context import QueryContext
from queries.stats import list_stats
from tests.support.history import History, a_job, claimed, ended, finished, now, staged


def test_each_run_counts_once_in_its_bucket(history, items, tenant):
    job, other = a_job(tenant), a_job(tenant, "other")
    start = now() // HOUR * HOUR - 5 * HOUR
    runs = [finished(job, start + n, late=n, took=1000 * n) for n in range(1, 101)]
    missed = lifecycle.skip(replace(staged(job, start + 2 * HOUR), occurrences=7), "missed", now())
    history.add(*(staged(job, run.scheduled_at) for run in runs))
    history.add(*runs, missed.run, finished(other, start + 3 * HOUR, "failed"))
    history.add(*runs)

    busy, skipped, failed = items("/stats", limit=2)
    assert busy["start"] == format_instant(start)
    assert {status: n for status, n in busy["counts"].items() if n} == {"succeeded": 100}
    assert busy["lateness_seconds"] == approx({"p50": 0.05, "p90": 0.09, "p99": 0.099}, rel=0.03)
    assert busy["duration_seconds"] == approx({"p50": 50, "p90": 90, "p99": 99}, rel=0.03)
    assert (skipped["counts"]["skipped"], skipped["occurrences"]) == (1, 7)
    assert skipped["lateness_seconds"] == {"p50": None, "p90": None, "p99": None}
    assert items("/stats", job_id="other") == [failed]
    narrow = {"from": format_instant(start + 1), "to": format_instant(start + 11)}
    assert [each["occurrences"] for each in items("/stats", bucket_seconds=1, **narrow)] == [10]


def test_a_backfill_is_counted_but_is_not_late(history, items, tenant):
    job, start = a_job(tenant), now() // HOUR * HOUR - 5 * HOUR
    backfills = [replace(finished(job, start + n, late=60_000), trigger="backfill") for n in (1, 2)]
    history.add(finished(job, start, late=8), *backfills)
    (bucket,) = items("/stats")
    assert bucket["counts"]["succeeded"] == 3
    assert bucket["lateness_seconds"] == {"p50": 0.008, "p90": 0.008, "p99": 0.008}


def summed(history, tenant):
    return sorted(history.column(hourly.sound_hours(tenant, (0, now())), owner=tenant))


def busy_hour(job, hour):
    return [finished(job, hour + n * 1000, late=n, took=7 * n) for n in range(hourly.LEAST_RUNS)]


def test_hourly_sums_give_the_same_answers_as_the_runs(history, items, api, tenant):
    job, start = a_job(tenant), now() // DAY * DAY - 3 * DAY
    hours = [start + n * HOUR for n in (0, 1, 3, 4)]
    runs = [run for hour in hours for run in busy_hour(job, hour)]
    history.add(*runs, finished(job, start + 2 * HOUR, "failed"))
    history.add(*runs, *busy_hour(a_job(f"{tenant}-too"), start))

    def answers():
        return [
            items("/stats", of, bucket_seconds=seconds, limit=2, **span)
            for of in (api, api.of("-"))
            for seconds in (1800, 7200)
            for span in (
                {"from": format_instant(start), "to": format_instant(start + DAY)},
                {"from": format_instant(start + 9000), "to": format_instant(hours[-1] + 9000)},
            )
        ]

    from_runs = answers()
    history.sum_hours()
    assert summed(history, tenant) == hours
    assert answers() == from_runs


def test_a_late_row_shows_at_once_in_an_hour_that_was_summed(history, items, tenant):
    def counts():
        (bucket,) = items("/stats")
        return {status: n for status, n in bucket["counts"].items() if n}

    job, hour = a_job(tenant), now() // HOUR * HOUR - 5 * HOUR
    history.add(*busy_hour(job, hour), staged(job, hour + 1))
    history.sum_hours()
    assert counts() == {"succeeded": 100, "waiting": 1}
    history.add(finished(job, hour + 1, "failed"))
    assert counts() == {"succeeded": 100, "failed": 1}
    history.sum_hours()
    assert summed(history, tenant) == [hour]
    assert counts() == {"succeeded": 100, "failed": 1}


def test_an_hour_with_a_run_claimed_ahead_is_not_summed(history, tenant):
    job, hour = a_job(tenant), now() // HOUR * HOUR - 5 * HOUR
    history.add(*busy_hour(job, hour), claimed(job, staged(job, hour + 1), now() + HOUR))
    history.sum_hours()
    assert summed(history, tenant) == []


def test_sums_do_not_keep_runs_that_a_restore_has_undone(stores):
    with History.fresh(stores) as history:
        clickhouse, hour = history.projector.clickhouse, now() // HOUR * HOUR - 5 * HOUR
        history.add(*busy_hour(a_job("acme"), hour))
        history.sum_hours()
        assert summed(history, "acme") == [hour]
        assert summing.sum_some_hours(clickhouse, margin=0) == 0
        for statement in forget_since(clickhouse.layout, hour + 10_000):
            clickhouse.execute(statement)
        context = QueryContext(clickhouse, "acme", now(), 90 * DAY)
        (bucket,) = list_stats(context, None, None, None, HOUR, 10, None).items
        assert bucket["occurrences"] == 10


def test_notices_count_neither_in_the_runs_nor_in_their_sums(history, items, tenant):
    job, hour = a_job(tenant), now() // HOUR * HOUR - 5 * HOUR
    notice = replace(finished(job, hour + 1, "failed"), trigger="notification")
    history.add(*busy_hour(job, hour), notice)
    (bucket,) = items("/stats")
    assert {status: n for status, n in bucket["counts"].items() if n} == {"succeeded": 100}
    history.sum_hours()
    assert summed(history, tenant) == [hour]
    assert items("/stats") == items("/stats", job_id="job") == [bucket]


def test_a_run_lasts_as_long_as_its_attempts_took(history, items, tenant):
    job = a_job(tenant)
    retrying = ended(job, claimed(job, staged(job, now() - HOUR)), "failed", took=1000)
    dead = ended(job, claimed(job, retrying), "failed", took=2000, retry=False)
    retried = lifecycle.retry(dead, job.definition, dead.ended_at + 60_000).run
    history.add(ended(job, claimed(job, retried), took=5000))
    for query in ({}, {"job_id": "job"}):
        assert [run["duration_seconds"] for run in items("/runs", **query)] == [8]
        assert [each["duration_seconds"]["p50"] for each in items("/stats", **query)] == [8]


def test_a_run_cancelled_between_attempts_does_not_count_its_wait(history, items, tenant):
    job = a_job(tenant)
    retrying = ended(job, claimed(job, staged(job, now() - HOUR)), "failed", took=1000)
    history.add(lifecycle.cancel(retrying, now()).run)
    assert [run["duration_seconds"] for run in items("/runs")] == [1]
