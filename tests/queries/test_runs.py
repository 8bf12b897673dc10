import pytest
from msgspec.structs import replace

from domain.ids import run_id
from domain.job_runs import new_runs
from domain.run import attempting, lifecycle
from domain.run.public import public_form
from domain.schedule.schedule import Schedule
from domain.times import DAY, HOUR, MINUTE, format_instant
from tests.support.history import a_job, claimed, ended, finished, now, staged


def ids(runs):
    return [run["id"] if isinstance(run, dict) else run.id for run in runs]


def test_a_run_reads_as_the_command_side_shows_it_with_every_attempt(history, api, tenant):
    job = a_job(tenant)
    first = ended(job, claimed(job, staged(job, now() - HOUR)), "failed", error="é'\\%s")
    last = ended(job, claimed(job, first), output="done", http_status=200)
    history.add(first)
    assert api.get("/runs").expect(200)["items"] == [public_form(first) | {"waiting_for": "worker"}]
    history.add(last)

    run = api.get(f"/runs/{last.id}").expect(200)
    one, two = run.pop("attempts")
    assert run == public_form(last)
    assert (one["number"], one["outcome"], one["error"]) == (1, "failed", "é'\\%s")
    assert two == {
        "number": 2,
        "holder": "node-1",
        "started_at": format_instant(last.attempt.started_at),
        "ended_at": format_instant(last.ended_at),
        "outcome": "succeeded",
        "http_status": 200,
        "error": None,
        "output": "done",
    }


def test_history_has_no_run_that_is_not_due_withdrawn_or_expired(history, items, api, tenant):
    job = a_job(tenant)
    waiting = staged(job, now() - MINUTE)
    hidden = [
        claimed(job, staged(job, now() + HOUR)),
        lifecycle.withdraw(staged(job, now() - HOUR), now()).run,
        finished(job, now() - 90 * DAY - MINUTE),
    ]
    history.add(waiting, *hidden)
    assert ids(items("/runs")) == ids(items("/jobs/job/runs")) == [waiting.id]
    assert [api.get(f"/runs/{run.id}").status for run in hidden] == [404] * 3


def test_a_retry_claimed_ahead_is_still_retrying_and_can_be_taken_back(history, items, api, tenant):
    job = a_job(tenant)
    failed = ended(job, claimed(job, staged(job, now() - MINUTE)), "failed", error="no")
    failed = replace(failed, ready_at=now() + HOUR)
    ahead = claimed(job, failed)
    for state in (failed, ahead, attempting.revoke(ahead, now()).run):
        history.add(state)
        run = api.get(f"/runs/{failed.id}").expect(200)
        assert [attempt["number"] for attempt in run.pop("attempts")] == [1]
        assert [run] == items("/runs", status="retrying") == [public_form(failed)]
        assert items("/runs", status="running") == []


def test_an_attempt_that_was_never_sent_leaves_no_trace(history, api, tenant):
    job = a_job(tenant)
    running = claimed(job, staged(job, now() - MINUTE))
    history.add(running)
    assert api.get(f"/runs/{running.id}").expect(200)["attempts"][0]["outcome"] is None
    history.add(attempting.revoke(running, now()).run)
    run = api.get(f"/runs/{running.id}").expect(200)
    assert (run["status"], run["attempt_count"], run["attempts"]) == ("waiting", 0, [])


def test_paging_neither_repeats_nor_skips_while_runs_arrive(history, api, tenant):
    start = now() - MINUTE
    jobs = [a_job(tenant, f"job-{n}") for n in range(5)]
    runs = [finished(job, start - age) for job in jobs for age in (0, HOUR, 2 * DAY, 40 * DAY)]
    history.add(*runs)
    seen, query = [], {"limit": 3}
    while True:
        page = api.get("/runs", **query).expect(200)
        seen += page["items"]
        if not page["next_cursor"]:
            break
        query["cursor"] = page["next_cursor"]
        history.add(finished(jobs[0], start + len(seen)), *runs[:4])
    assert sorted(ids(seen)) == sorted(ids(runs))
    times = [run["scheduled_at"] for run in seen]
    assert times == sorted(times, reverse=True)


def test_filters_see_only_a_runs_latest_state(history, items, tenant):
    red, blue = a_job(tenant, "red", labels={"colour": "red", "a": ""}), a_job(tenant, "blue")
    start = now() - HOUR
    failed, revived = finished(red, start, "failed"), finished(blue, start + 1, "failed")
    manual = new_runs.triggered(blue, "request", None, start + 2)
    history.add(red, blue, failed, revived, manual)
    history.add(lifecycle.retry(revived, blue.definition, now()).run)

    assert ids(items("/runs", status="FAILED")) == [failed.id]
    assert ids(items("/runs", status=["failed", "waiting"])) == [manual.id, failed.id]
    assert ids(items("/runs", trigger="manual")) == [manual.id]
    assert ids(items("/runs", label=["colour:red", "a:"])) == [failed.id]
    assert items("/runs", label="b:") == items("/runs", label="x:') OR 1 -- %(tenant)s") == []
    assert ids(items("/runs", job_id="red")) == ids(items("/jobs/red/runs")) == [failed.id]
    between = {"from": format_instant(start + 1), "to": format_instant(start + 2)}
    assert ids(items("/runs", **between)) == [revived.id]
    forever = {"from": "0001-01-02T00:00:00Z", "to": "9999-12-30T00:00:00Z"}
    assert len(items("/runs", **forever)) == 3


def test_a_backfill_of_years_is_kept_from_when_it_was_asked_for(history, items, api, tenant):
    job = a_job(tenant, schedule=Schedule(cron="0 0 * * *"))
    runs = new_runs.backfilled(job, now() - 1000 * DAY, now(), "request", now() - MINUTE)
    history.add(*runs)
    assert ids(items("/jobs/job/runs", limit=400)) == ids(reversed(runs))
    assert api.get(f"/runs/{runs[0].id}").expect(200)["trigger"] == "backfill"


def test_a_stretch_cancelled_halfway_is_history(history, items, api, tenant):
    job, start = a_job(tenant), now() - 3 * DAY
    stretch = replace(new_runs.stretch(job, start, now(), None), scheduled_at=now() - HOUR)
    history.add(lifecycle.cancel(stretch, now()).run)
    assert ids(items("/runs")) == [api.get(f"/runs/{stretch.id}").expect(200)["id"]]


def test_only_the_operator_sees_across_tenants(history, items, api, tenant):
    at = now() - 3 * DAY
    own, foreign = (finished(a_job(name, tenant), at) for name in (tenant, tenant + "x"))
    history.add(own, foreign)
    assert ids(items("/runs")) == [own.id]
    assert api.get(f"/runs/{foreign.id}").status == 404
    assert api.get(f"/runs/{run_id(2**47, 'far')}").status == 404
    everyone = items("/runs", of=api.of("-"), job_id=tenant, limit=1)
    assert sorted(ids(everyone)) == sorted([own.id, foreign.id])


@pytest.mark.parametrize("path", ["runs", "jobs", "upcoming", "stats", "queues", "jobs/a/changes"])
def test_a_made_up_cursor_is_refused(api, path):
    for cursor in ("é", "bm9uc2Vuc2U", "WzFlOTksImEiXQ"):
        assert api.get(f"/{path}", cursor=cursor).expect(422)["errors"][0]["field"] == "cursor"
