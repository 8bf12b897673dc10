from msgspec.structs import replace
from pytest import approx

from domain.run import lifecycle
from domain.times import HOUR, format_instant
from tests.support.history import a_job, finished, now, staged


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
