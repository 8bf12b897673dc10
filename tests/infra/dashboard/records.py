"""Jobs and runs for the dashboard to show, made through the API."""

from datetime import UTC, datetime, timedelta

from tests.support.waiting import wait_until

YEARLY = {"schedule": {"cron": "0 0 1 1 *"}, "target": {"type": "queue", "queue": "work"}}


def put_job(api, job_id, **fields):
    return api.put(f"/jobs/{job_id}", YEARLY | fields).expect(201)


def put_jobs(api, ids):
    api.post("/batch/jobs", {"jobs": [YEARLY | {"id": job_id} for job_id in ids]}).expect(200)


def put_minutely_job(api, job_id, **fields):
    """It can be backfilled up to yesterday, and does not fire while a test lasts."""
    today = datetime.now(UTC).date()
    days = [str(today + timedelta(days=ahead)) for ahead in range(3)]
    return put_job(api, job_id, schedule={"cron": "* * * * *", "except": days}, **fields)


def backfill(api, job_id, count, ago=timedelta(days=3)):
    start = (datetime.now(UTC) - ago).replace(second=0, microsecond=0)
    span = {"from": start.isoformat(), "to": (start + timedelta(minutes=count)).isoformat()}
    assert api.post(f"/jobs/{job_id}/backfill", span).expect(202) == {"runs": count}


def lease(api, count=1, worker="worker"):
    runs = []

    def has_all():
        wanted = {"worker": worker, "max_runs": count - len(runs), "lease_seconds": 600}
        runs.extend(api.post("/queues/work/leases", wanted).expect(200)["runs"])
        return len(runs) == count

    wait_until(has_all)
    return runs


def end(api, runs, outcome="failed", **report):
    """Gives the ids of these leased runs. A failure is final, unless `retry` is given."""
    reports = [{"token": run["token"], "outcome": outcome, "retry": False} | report for run in runs]
    api.post("/reports", {"reports": reports}).expect(200)
    return [run["run_id"] for run in runs]


def run_once(api, job_id, outcome="failed", worker="worker", **report):
    api.post(f"/jobs/{job_id}/trigger").expect(202)
    [run_id] = end(api, lease(api, worker=worker), outcome, **report)
    return run_id


def wait_for_history(api):
    wait_until(lambda: api.get("/queues", fresh=True).status == 200)


def run_ids(api, **filters):
    wait_for_history(api)
    return {run["id"] for run in api.get("/runs", limit=1000, **filters).expect(200)["items"]}
