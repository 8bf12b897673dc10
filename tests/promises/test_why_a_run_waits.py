"""A node's workers, limits, throttles and pauses reach the queries that say why a run waits."""

import time

JOB = {"schedule": {"cron": "@yearly"}, "target": {"type": "queue", "queue": "work"}}


def test_a_waiting_run_names_what_holds_it_back(node, api):
    def waits_for(run, reason):
        node.wait_until(lambda: api.get(f"/runs/{run['id']}").json.get("waiting_for") == reason)

    api.put("/throttles/partner", {"max_in_flight": 5}).expect(201)
    api.put("/jobs/a", JOB | {"throttle": "partner"}).expect(201)
    run = api.post("/jobs/a/trigger").expect(202)
    assert run["queue"] == "work"
    waits_for(run, "worker")
    api.put("/limits", {"max_in_flight": 0}).expect(200)
    waits_for(run, "limit")
    api.put("/throttles/partner", {"max_in_flight": 0}).expect(200)
    waits_for(run, "throttle")

    api.put("/jobs/b", JOB | {"overlap": "queue"}).expect(201)
    api.post("/jobs/b/trigger").expect(202)
    second = api.post("/jobs/b/trigger").expect(202)
    assert second["waiting_for"] == "overlap"
    waits_for(second, "overlap")


def test_a_queue_is_listed_with_its_workers_though_it_has_no_run(node, api):
    def queue_with_both_workers():
        for worker in ("one", "two"):
            api.post("/queues/idle/leases", {"worker": worker, "wait_seconds": 0}).expect(200)
        return [each for each in api.get("/queues").json.get("items", ()) if each["workers"] == 2]

    (queue,) = node.wait_until(queue_with_both_workers)
    assert (queue["queue"], queue["waiting"]) == ("idle", 0)
    assert queue["last_polled_at"]


def test_the_occurrences_of_a_pause_are_one_skipped_run_once_the_job_resumes(node, api):
    def skipped_in_the_pause():
        runs = api.get("/jobs/a/runs", status="skipped").json.get("items", ())
        return [each for each in runs if each["skip_reason"] == "paused"]

    api.put("/jobs/a", JOB | {"schedule": {"every_seconds": 1}}).expect(201)
    api.post("/jobs/a/pause").expect(200)
    # However slow the machine is, at least one occurrence passes.
    time.sleep(1.1)
    api.post("/jobs/a/resume").expect(200)
    (run,) = node.wait_until(skipped_in_the_pause)
    assert api.get(f"/runs/{run['id']}").expect(200) == run | {"attempts": []}
    assert (run["trigger"], run["waiting_for"]) == ("schedule", None)
