JOB = {"schedule": {"cron": "0 2 1 1 *"}, "target": {"type": "queue", "queue": "q"}}


def test_a_run_can_be_triggered_cancelled_and_retried(api):
    api.put("/jobs/a", JOB).expect(201)
    run = api.post("/jobs/a/trigger", headers={"Idempotency-Key": "k"}).expect(202)
    assert (run["trigger"], run["status"]) == ("manual", "waiting")
    assert api.post("/jobs/a/trigger", headers={"Idempotency-Key": "k"}).json["id"] == run["id"]
    api.post(f"/runs/{run['id']}/retry").expect(409)
    assert api.post(f"/runs/{run['id'].upper()}/cancel").expect(200)["status"] == "cancelled"
    api.post(f"/runs/{run['id']}/cancel").expect(409)
    api.post(f"/runs/{run['id']}/retry").expect(202)
    api.post("/queues/q/leases").expect(200)
    assert api.post(f"/runs/{run['id']}/cancel").expect(202)["cancel_requested"] is True
    api.post("/runs/nonsense/cancel").expect(404)


def test_backfilled_runs_can_be_cancelled_by_filter(api):
    api.put("/jobs/a", JOB).expect(201)
    years = {"from": "2015-01-01 02:00Z", "to": "2020-01-01T02:00:00Z"}
    assert api.post("/jobs/a/backfill", years, dry_run=True).expect(202) == {"runs": 5}
    assert api.post("/jobs/a/backfill", years).expect(202) == {"runs": 5}
    some = {"job_id": "a", "trigger": "backfill", "from": "2018-01-01T00:00:00Z"}
    assert api.post("/batch/runs/cancel", some).expect(202) == {"runs": 2}
    assert api.post("/batch/runs/cancel", {"all": True}, dry_run=True).expect(202) == {"runs": 3}
    assert api.post("/batch/runs/retry", {"all": True}).expect(202) == {"runs": 0}
    api.post("/jobs/a/backfill", {"from": years["to"], "to": years["from"]}).expect(422)


def test_limits_and_the_signing_secret_read_back(api):
    assert api.get("/limits").expect(200) == {"max_in_flight": None, "max_starts_per_second": None}
    api.put("/limits", {"max_in_flight": 0}).expect(200)
    assert api.get("/limits").json == {"max_in_flight": 0, "max_starts_per_second": None}
    first = api.get("/signing-secret").expect(200)
    assert api.put("/signing-secret").expect(200) != first
    assert api.put("/signing-secret", first).expect(200) == api.get("/signing-secret").json == first
    api.put("/signing-secret", {"secret": "short"}).expect(422)


def test_a_preview_gives_times_and_words(node):
    schedule = {"cron": "0 2 * * *", "timezone": "America/Chicago"}
    asked = {"schedule": schedule, "after": "2027-01-04T08:00:00Z", "count": 2}
    preview = node.api.post("/v1/schedules/preview", asked).expect(200)
    assert preview["times"] == ["2027-01-05T08:00:00.000Z", "2027-01-06T08:00:00.000Z"]
    assert preview["description"].startswith("At 02:00 every day")
    assert len(node.api.post("/v1/schedules/preview", {"schedule": schedule}).json["times"]) == 5
