from msgspec.structs import replace

from domain.job import lifecycle
from domain.job.definition import OnFailure
from domain.job.target import HttpTarget
from domain.times import DAY, HOUR, MINUTE
from tests.support.history import a_job, finished, now, staged


def names(jobs):
    return [job["id"] for job in jobs]


def redefined(job, payload=b"null", **changes):
    draft = lifecycle.Draft(replace(job.definition, **changes), payload)
    return lifecycle.redefine(job, draft, now(), DAY).job


def test_jobs_are_listed_by_id_and_filtered(history, items, tenant):
    a = a_job(tenant, "a", description="Nächtliche 100% Sales", labels={"team": "x:y"})
    b, c = a_job(tenant, "b-sales"), a_job(tenant, "c")
    history.add(a, b, c, a_job(tenant + "x"))
    history.add(lifecycle.pause(b, "requested", now()).job, lifecycle.delete(c, now()).job)

    assert names(items("/jobs", limit=1)) == names(items("/jobs", q="SALES")) == ["a", "b-sales"]
    assert names(items("/jobs", status="active")) == names(items("/jobs", q="NÄCHT")) == ["a"]
    assert names(items("/jobs", label="team:x:y")) == names(items("/jobs", q="%")) == ["a"]
    assert [job["next_run_at"] is None for job in items("/jobs")] == [False, True]


def test_a_listed_job_has_its_newest_run_and_no_payload(history, items, tenant):
    busy, rare, idle = (a_job(tenant, name, at=now() - 80 * DAY) for name in ("a", "b", "c"))
    waiting, long_ago = staged(busy, now() - MINUTE), finished(rare, now() - 70 * DAY)
    others = [finished(busy, now() - HOUR), staged(busy, now() + HOUR)]
    history.add(busy, rare, idle, waiting, long_ago, *others)
    jobs = items("/jobs")
    assert [job["last_run"] and job["last_run"]["id"] for job in jobs] == [
        waiting.id,
        long_ago.id,
        None,
    ]
    assert "payload" not in jobs[0]


def test_an_id_used_again_outranks_its_earlier_life_even_after_pruning(history, items, tenant):
    old = a_job(tenant, description="old")
    deleted = lifecycle.delete(redefined(old, priority="low"), now()).job
    history.add(a_job(tenant, description="new", at=now() - MINUTE))
    history.add(old, deleted, finished(old, now() - HOUR))
    (job,) = items("/jobs")
    assert (job["description"], job["version"], job["last_run"]) == ("new", 1, None)


def test_changes_tell_what_each_version_did_and_no_secret(history, items, tenant):
    target = HttpTarget("https://example.com/", headers={"Key": "secret-one"})
    v1 = a_job(tenant, target=target, on_failure=OnFailure(target), payload=b'"private"')
    v2 = redefined(v1, b'"private too"', timeout=5000)
    v3 = redefined(v2, b'"private too"', target=replace(target, headers={"Key": "secret-two"}))
    v4 = lifecycle.pause(v3, "requested", now()).job
    v5 = lifecycle.resume(v4, now()).job
    v6 = lifecycle.delete(v5, now()).job
    history.add(v1, v2, v3, v4, v5, v6, a_job(tenant, at=now(), after=v6))

    changes = items("/jobs/job/changes", limit=2)[::-1]
    assert " ".join(change["change"] for change in changes) == (
        "created updated updated paused resumed deleted created"
    )
    assert changes[1]["changes"] == [
        {"field": "timeout_seconds", "before": 600, "after": 5},
        {"field": "payload"},
    ]
    assert changes[2]["changes"] == [{"field": "headers"}]
    stored = str(history.rows("SELECT * FROM job_versions WHERE tenant = %(t)s", {"t": tenant}))
    assert "example.com" in stored
    assert "secret-" not in stored
    assert "private" not in stored


def test_a_change_in_a_masked_part_is_listed_beside_the_others(history, items, tenant):
    target = HttpTarget("https://example.com/?code=one", headers={"Key": "one"})
    rekeyed = replace(target, url="https://example.com/?code=two")
    v1 = a_job(tenant, target=target, on_failure=OnFailure(target))
    v2 = redefined(v1, target=replace(target, headers={"Key": "two"}), timeout=5000)
    v3 = redefined(v2, target=replace(rekeyed, headers={"Key": "two"}))
    v4 = redefined(v3, on_failure=OnFailure(replace(rekeyed, headers={"Key": "3"})), timeout=6000)
    history.add(v1, v2, v3, v4, lifecycle.pause(v4, "requested", now()).job)

    changes = [each["changes"] for each in items("/jobs/job/changes")[::-1]]
    assert [{change["field"] for change in each} for each in changes] == [
        set(),
        {"timeout_seconds", "headers"},
        {"target.url"},
        {"timeout_seconds", "headers", "on_failure.notify.url"},
        {"status", "paused_reason"},
    ]
    assert changes[2][0]["after"] == "https://example.com/?code=***"


def test_a_delivered_notice_is_not_the_jobs_last_run(history, items, tenant):
    job = a_job(tenant)
    failed = finished(job, now() - HOUR, "failed")
    history.add(job, failed, replace(finished(job, now() - MINUTE), trigger="notification"))
    assert [job["last_run"]["id"] for job in items("/jobs")] == [failed.id]
