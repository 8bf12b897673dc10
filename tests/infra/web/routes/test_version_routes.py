import pytest

QUEUE = {"type": "queue", "queue": "q"}
JOB = {"schedule": {"cron": "0 2 1 1 *"}, "target": QUEUE}


def hook(url, key):
    return {**JOB, "target": {"type": "http", "url": url, "headers": {"X-Key": key}}}


def test_every_version_reads_as_the_job_did_even_after_a_delete(api):
    answers = [
        api.put("/jobs/a", {**hook("http://127.0.0.1/a", "first-secret"), "payload": {"n": 1}}),
        api.post("/jobs/a/pause"),
        api.put("/jobs/a", {**JOB, "payload": [2]}),
    ]
    api.delete("/jobs/a").expect(204)
    for version, answer in enumerate(answers, 1):
        assert api.get(f"/jobs/a/versions/{version}").body == answer.body
    assert answers[0].json["target"]["headers"] == {"X-Key": "***"}
    last = api.get("/jobs/a/versions/4").json
    assert (last["status"], last["payload"]) == ("deleted", [2])
    assert "its latest is 4" in api.get("/jobs/a/versions/5").expect(404)["detail"]
    assert "no job b" in api.post("/jobs/b/restore", {"version": 1}).expect(404)["detail"]


@pytest.mark.parametrize("version", ["0", "-1", "1.0", "latest", "2147483648", "9" * 500])
def test_a_version_is_a_small_whole_number(api, version):
    assert "is not a version" in api.get(f"/jobs/a/versions/{version}").expect(422)["detail"]
    problem = api.post("/jobs/a/restore", {"version": version}).expect(422)
    assert problem["errors"][0]["field"] == "version"


def test_a_deleted_job_comes_back_paused_with_its_secrets(api, receiver, wait_until):
    api.put("/jobs/a", {**hook(receiver.url, "first-secret"), "payload": 1}).expect(201)
    api.put("/jobs/a", {**hook(receiver.url, "second-secret"), "payload": 2}).expect(200)
    api.delete("/jobs/a").expect(204)
    answer = api.post("/jobs/a/restore", {"version": 1})
    job = answer.expect(200)
    assert (job["version"], job["status"], answer.headers["ETag"]) == (4, "paused", '"4"')
    assert b"first-secret" not in answer.body
    api.post("/jobs/a/trigger").expect(202)
    request = wait_until(lambda: receiver.requests)[0]
    assert (request.headers["X-Key"], request.body) == ("first-secret", b"1")


def test_a_restore_is_checked_as_a_put_is(api):
    api.put("/throttles/partner", {}).expect(201)
    api.put("/jobs/a", {**JOB, "throttle": "partner"}).expect(201)
    api.put("/jobs/a", JOB).expect(200)
    api.delete("/throttles/partner").expect(204)
    assert "partner" in api.post("/jobs/a/restore", {"version": 1}).expect(422)["detail"]
    assert api.post("/jobs/a/restore", {"version": 2}).json["version"] == 2
    api.put("/throttles/partner", {}).expect(201)
    job = api.post("/jobs/a/restore", {"version": 1}).json
    assert (job["version"], job["status"], job["throttle"]) == (3, "active", "partner")
    api.delete("/throttles/partner").expect(409)
