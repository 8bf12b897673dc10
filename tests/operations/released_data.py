"""What an earlier release is made to store through its API, and how all of it is read back."""

from tests.operations.trial import fresh

NOW = {"delay_seconds": 0}
EVERY_SECOND = {"cron": "* * * * * *"}
PAYLOAD = {"text": "é\n", "numbers": [1, 2.5, None]}
KEY = {"Idempotency-Key": "once"}
KEYED_JOB = {"schedule": {"at": "2099-01-01T00:00:00Z"}, "target": {"type": "queue", "queue": "k"}}
LIMITS = {"max_in_flight": 0, "max_starts_per_second": 50}


def http(receiver, path, **fields):
    headers = {"Authorization": "Bearer hunter2"}
    return {"type": "http", "url": f"{receiver.url}/{path}", "headers": headers, **fields}


def put(api, id, schedule=NOW, target=None, **fields):
    """By default the job runs now, on a queue that has the job's id for its name."""
    target = target or {"type": "queue", "queue": id}
    job = {"schedule": schedule, "target": target, "payload": PAYLOAD, **fields}
    return api.put(f"/jobs/{id}", job).expect(201)


def lease(node, api, queue):
    def ask():
        return api.post(f"/queues/{queue}/leases", {"lease_seconds": 3600}).expect(200)["runs"]

    (run,) = node.wait_until(ask)
    assert run["payload"] == PAYLOAD
    return run


def report(api, token, outcome="succeeded", **fields):
    reports = [{"token": token, "outcome": outcome, **fields}]
    (answer,) = api.post("/reports", {"reports": reports}).expect(200)["results"]
    assert answer["result"] == "recorded"


def calls_to(receiver, path):
    return [call for call in receiver.requests if call.path.partition("?")[0] == f"/{path}"]


def store_jobs_at_rest(node, api, receiver):
    """Jobs of every kind, whose runs have ended or stay open. Gives what only their makers know."""
    put(api, "webhook", target=http(receiver, "webhook", method="PUT"))
    put(api, "kafka", target={"type": "kafka", "topic": "reports"})
    put(api, "reporting", target=http(receiver, "reporting", await_report=True))
    put(api, "dead", retry={"max_attempts": 1}, on_failure={"notify": http(receiver, "notice")})
    put(api, "retrying", retry={"initial_delay_seconds": 0.1})
    for id in ("worked", "waiting", "held", "deleted"):
        put(api, id)
    yearly = {"cron": "0 2 1 1 *", "timezone": "America/Chicago", "jitter_seconds": 30}
    put(
        api,
        "yearly",
        yearly | {"except": ["2098-01-01"], "ends_at": "2099-01-01T00:00:00Z"},
        http(receiver, "yearly?code=k3y"),
        priority="high",
        timeout_seconds=90,
        retry={"max_attempts": 3, "multiplier": 1.5, "give_up_on": [410]},
        catch_up="skip",
        overlap="queue",
        delivery="at_most_once",
        expires_after_seconds=7200,
        on_failure={"pause_after": 3},
        labels={"team": "sales"},
    )
    api.patch("/jobs/yearly", {"description": "edited"}).expect(200)
    past = {"from": "2020-01-01T00:00:00Z", "to": "2022-01-01T00:00:00Z"}
    assert api.post("/jobs/yearly/backfill", past).expect(202) == {"runs": 2}
    put(api, "paused", {"every_seconds": 86_400})
    api.post("/jobs/paused/pause").expect(200)
    triggered = api.post("/jobs/paused/trigger", headers=KEY).expect(202)
    keyed = api.post("/jobs", KEYED_JOB, headers=KEY).expect(201)

    report(api, lease(node, api, "worked")["token"], output="done")
    report(api, lease(node, api, "retrying")["token"], "failed", error="not yet")
    report(api, lease(node, api, "dead")["token"], "failed", error="broken")
    api.delete("/jobs/deleted").expect(204)
    held = lease(node, api, "held")
    # The webhook, the Kafka record, the worker's run, the notice and the two of the backfill.
    node.wait_until(lambda: len(fresh(node, api, "/runs", status="succeeded")) == 6)
    reporting = node.wait_until(lambda: calls_to(receiver, "reporting"))[-1]
    return {
        "keyed job": keyed["id"],
        "triggered run": triggered["id"],
        "tokens": [held["token"], reporting.headers["Tickwell-Token"]],
    }


def read_everything(node, api):
    """The tenant's answer for each path that leads to stored data."""
    runs, jobs = fresh(node, api, "/runs"), fresh(node, api, "/jobs")
    paths = ["/limits", "/signing-secret", *(f"/runs/{run['id']}" for run in runs)]
    paths += [f"/jobs/{job['id']}" for job in jobs]
    answers = {path: api.get(path).expect(200) for path in paths}
    for id in {run["job_id"] for run in runs} | {job["id"] for job in jobs}:
        for path in (f"/jobs/{id}/changes", f"/jobs/{id}/upcoming"):
            answers[path] = api.get(path).expect(200)["items"]
    listed = {job["id"]: job for job in jobs}
    return answers | {"/runs": runs, "/jobs": listed, "/queues": fresh(node, api, "/queues")}


def without_additions(new, old):
    """`new` without the fields that `old` lacks, since a later release may add fields."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: without_additions(new[name], old[name]) for name in new if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_additions, new, old))
    return new
