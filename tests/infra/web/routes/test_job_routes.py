import json
from concurrent.futures import ThreadPoolExecutor

import pytest

JOB = {"schedule": {"cron": "0 2 1 1 *"}, "target": {"type": "queue", "queue": "q"}}
HTTP = {"type": "http", "url": "http://127.0.0.1:9/hook", "headers": {"Authorization": "s3cret"}}
FULL = {
    "schedule": {
        "every_seconds": 3600.5,
        "timezone": "America/Chicago",
        "starts_at": "2090-01-04T08:00:00.000Z",
        "ends_at": "2091-01-04T08:00:00.000Z",
        "except": ["2090-12-25", "2090-06-01T00:00:00.000Z"],
        "jitter_seconds": 1.1,
    },
    "target": {**HTTP, "method": "PUT", "headers": {}, "await_report": True},
    "payload": {"a": [1]},
    "priority": "high",
    "timeout_seconds": 0.25,
    "retry": {
        "max_attempts": 2,
        "initial_delay_seconds": 0.1,
        "multiplier": 1.5,
        "max_delay_seconds": 7,
        "give_up_on": [410],
    },
    "catch_up": "all",
    "catch_up_grace_seconds": 5,
    "overlap": "queue",
    "delivery": "at_most_once",
    "expires_after_seconds": 30,
    "on_failure": {
        "notify": {"type": "queue", "queue": "alerts"},
        "pause_after": 3,
        "late_after_seconds": 90,
    },
    "idempotency_key": "clé",
    "description": "Ünïcode <b>",
    "labels": {"team": "a:b"},
}
ODD_PAYLOAD = rb'{"z": 1.10, "a":123456789012345678901234567890,"z":"\u0000\u00e9", "e": [ 1E400 ]}'


def with_payload(payload, **fields):
    return json.dumps({**JOB, **fields}).encode()[:-1] + b', "payload": ' + payload + b"}"


def test_a_new_job_has_the_documented_defaults(api):
    response = api.post("/jobs", JOB)
    job = response.expect(201)
    assert response.headers["Location"] == f"/v1/tenants/{api.tenant}/jobs/{job['id']}"
    assert response.headers["ETag"] == '"1"'
    assert job.pop("next_run_at").endswith("-01-01T02:00:00.000Z")
    assert job.pop("created_at") == job.pop("updated_at")
    assert job == {
        "tenant": api.tenant,
        "id": job["id"],
        "version": 1,
        "status": "active",
        "paused_reason": None,
        "paused_until": None,
        "pause_note": None,
        "outcome": None,
        "schedule": {"cron": "0 2 1 1 *", "timezone": "UTC"},
        "target": JOB["target"],
        "payload": None,
        "priority": "medium",
        "timeout_seconds": 600,
        "retry": {
            "max_attempts": 6,
            "initial_delay_seconds": 10,
            "multiplier": 2,
            "max_delay_seconds": 3600,
            "give_up_on": [],
        },
        "catch_up": "once",
        "catch_up_grace_seconds": 60,
        "overlap": "allow",
        "delivery": "at_least_once",
        "expires_after_seconds": None,
        "throttle": None,
        "on_failure": None,
        "idempotency_key": None,
        "description": "",
        "labels": {},
    }


def test_every_field_reads_back_and_a_get_can_be_put_back(api):
    api.put("/jobs/a", FULL).expect(201)
    job = api.get("/jobs/a").expect(200)
    assert {name: job[name] for name in FULL} == FULL
    assert api.put("/jobs/a", job).expect(200) == job
    assert api.patch("/jobs/a", {}).expect(200) == job
    assert api.put("/jobs/a", {**job, "priority": "low"}).expect(200)["version"] == 2


def test_a_payload_is_kept_byte_for_byte_on_every_way_in_and_out(api):
    assert ODD_PAYLOAD in api.put("/jobs/put", body=with_payload(ODD_PAYLOAD)).body
    assert ODD_PAYLOAD in api.patch("/jobs/put", {"priority": "low"}).body
    batch = b'{"jobs": [' + with_payload(ODD_PAYLOAD, id="batched") + b"]}"
    api.post("/batch/jobs", body=batch).expect(200)
    api.put("/jobs/patched", {**JOB, "payload": {"old": 1}}).expect(201)
    api.patch("/jobs/patched", body=b'{"payload":' + ODD_PAYLOAD + b"}").expect(200)
    for job_id in ("put", "batched", "patched"):
        assert b'"payload":' + ODD_PAYLOAD in api.get(f"/jobs/{job_id}").body
    api.post("/jobs/put/trigger").expect(202)
    assert b'"payload":' + ODD_PAYLOAD in api.post("/queues/q/leases").body


def test_header_values_are_masked_and_the_mask_keeps_them(api):
    job = api.put("/jobs/a", {**FULL, "target": HTTP, "on_failure": {"notify": HTTP}})
    assert b"s3cret" not in job.body
    assert job.json["target"]["headers"] == {"Authorization": "***"}
    assert api.put("/jobs/a", job.json).expect(200)["version"] == 1
    moved = api.patch("/jobs/a", {"target": {"url": "http://127.0.0.1:10/"}}).expect(422)
    assert moved["errors"][0]["field"] == "target.headers.Authorization"


def test_a_masked_content_type_still_rules_the_payload(api):
    target = {**HTTP, "headers": {"Content-Type": "text/plain"}}
    api.put("/jobs/a", {**FULL, "target": target, "payload": "text"}).expect(201)
    assert api.patch("/jobs/a", {"payload": {}}).expect(422)["errors"][0]["field"] == "payload"


def test_an_idempotency_key_means_the_same_in_the_header_and_the_body(api):
    first = api.post("/jobs", JOB, headers={"Idempotency-Key": "clé".encode()}).expect(201)
    assert api.post("/jobs", {**JOB, "idempotency_key": "clé"}).expect(200) == first
    reused = api.post("/jobs", {**JOB, "idempotency_key": "clé", "payload": 1}).expect(409)
    assert reused["type"] == "urn:tickwell:problem:idempotency-key-reused"
    api.post("/jobs", {**JOB, "idempotency_key": "a"}, headers={"Idempotency-Key": "b"}).expect(422)


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("PUT", "/jobs/a", {**JOB, "priority": "low"}, 200),
        ("PATCH", "/jobs/a", {"priority": "low"}, 200),
        ("POST", "/jobs/a/pause", None, 200),
        ("DELETE", "/jobs/a", None, 204),
    ],
)
def test_a_write_honours_if_match_and_dry_run(api, method, path, body, status):
    before = api.put("/jobs/a", JOB).expect(201)
    for stale in ('"2"', "nonsense"):
        api.request(method, path, body, headers={"If-Match": stale}).expect(412)
    api.request(method, path, body, dry_run=True).expect(status)
    assert api.get("/jobs/a").json == before
    api.request(method, path, body, headers={"If-Match": '"7", W/"1"'}).expect(status)
    assert api.get("/jobs/a").json_or_problem != before


def test_if_none_match_creates_only_and_spares_a_read(api):
    api.put("/jobs/a", JOB, headers={"If-None-Match": "*"}).expect(201)
    api.put("/jobs/a", JOB, headers={"If-None-Match": "*"}).expect(412)
    api.get("/jobs/a", headers={"If-None-Match": '"1"'}).expect(304)
    api.get("/jobs/a", headers={"If-None-Match": '"0"'}).expect(200)


def test_a_dry_run_creates_nothing_and_a_job_can_start_paused(api):
    assert api.put("/jobs/a", JOB, dry_run=True).expect(201)["next_run_at"]
    api.get("/jobs/a").expect(404)
    assert api.put("/jobs/a", JOB, paused=True).expect(201)["status"] == "paused"
    assert api.post("/jobs/a/resume").expect(200)["status"] == "active"
    api.delete("/jobs/a").expect(204)
    api.delete("/jobs/a").expect(204)


def test_a_patch_merges_and_null_restores_a_default(api):
    api.put("/jobs/a", {**FULL, "target": HTTP}).expect(201)
    patch = {
        "retry": {"max_attempts": 9, "give_up_on": None},
        "target": {"headers": {"authorization": "new", "X-More": "1"}},
        "labels": {"team": None, "tier": "1"},
        "on_failure": {"notify": None, "pause_after": None, "late_after_seconds": None},
        "priority": None,
    }
    job = api.patch("/jobs/a", patch).expect(200)
    assert job["retry"] == {**FULL["retry"], "max_attempts": 9, "give_up_on": []}
    assert job["target"]["headers"] == {"authorization": "***", "X-More": "***"}
    assert (job["labels"], job["on_failure"], job["priority"]) == ({"tier": "1"}, None, "medium")
    assert job["idempotency_key"] == FULL["idempotency_key"]
    assert "description" in api.patch("/jobs/a", {"discription": None}).expect(422)["detail"]


def test_a_patch_to_another_kind_drops_the_old_kinds_fields(api):
    schedule = {"at": "2090-01-01 00:00", "timezone": "Asia/Tokyo"}
    api.put("/jobs/a", {"schedule": schedule, "target": HTTP}).expect(201)
    job = api.patch("/jobs/a", JOB).expect(200)
    assert job["schedule"] == {**JOB["schedule"], "timezone": "Asia/Tokyo"}
    assert job["target"] == JOB["target"]


def test_patches_that_race_are_all_kept(api):
    api.put("/jobs/a", JOB).expect(201)
    labels = {f"n{n}": "x" for n in range(12)}
    with ThreadPoolExecutor(len(labels)) as pool:
        list(pool.map(lambda n: api.patch("/jobs/a", {"labels": {n: "x"}}).expect(200), labels))
    assert api.get("/jobs/a").json["labels"] == labels


def test_each_job_of_a_batch_succeeds_or_fails_alone(api):
    api.put("/jobs/old", JOB).expect(201)
    past = {**JOB, "schedule": {"at": "2001-01-01T00:00:00Z"}}
    large = {**JOB, "payload": "x" * 300_000}
    jobs = [{**JOB, "id": "new"}, {}, {**JOB, "id": "old"}, 7, past, {**JOB, "id": "?"}, large, JOB]
    results = api.post("/batch/jobs", {"jobs": jobs}).expect(200)["results"]
    assert [each["status"] for each in results] == [201, 422, 200, 422, 422, 422, 413, 201]
    assert results[4]["problem"]["errors"][0]["field"] == "schedule.at"
    api.get(f"/jobs/{results[-1]['id']}").expect(200)


def spoiled(value, odd):
    """Yields copies of `value`, each with one part of it replaced by `odd`."""
    yield odd
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from ({**value, name: each} for each in spoiled(inner, odd))
    elif isinstance(value, list):
        yield from ([each] for each in spoiled(value[0], odd))


def test_no_odd_value_in_any_field_gives_a_500(api):
    odd_values = [None, True, 0, -1, 1e-9, 2**64, 1e300, "", "\0", "9999-12-31 23:59-23", [[]], {}]
    keyless = {name: value for name, value in FULL.items() if name != "idempotency_key"}
    jobs = [job for odd in odd_values for job in spoiled(keyless, odd)]
    results = api.post("/batch/jobs", {"jobs": jobs}, dry_run=True).expect(200)["results"]
    assert {each["status"] for each in results} == {201, 422}
    api.put("/jobs/a", FULL).expect(201)
    patches = [patch for odd in (None, {"a": {"b": None}}) for patch in spoiled(FULL, odd) if patch]
    assert {api.patch("/jobs/a", patch, dry_run=True).status for patch in patches} == {200, 422}


def test_a_full_batch_with_an_idempotency_key_can_be_sent_again(api):
    def send():
        batch = api.post("/batch/jobs", {"jobs": [JOB] * 1000}, headers={"Idempotency-Key": "k"})
        return [each["id"] for each in batch.expect(200)["results"]]

    first = send()
    assert len(set(first)) == 1000
    assert send() == first


def test_a_filtered_action_takes_the_jobs_that_match(api):
    for job_id, team in (("a", "x"), ("b", "x"), ("c", "y")):
        api.put(f"/jobs/{job_id}", {**JOB, "labels": {"team": team}}).expect(201)
    for no_filter in ({}, {"all": False}, {"label": []}):
        assert '"all": true' in api.post("/batch/jobs/delete", no_filter).expect(422)["detail"]
    assert api.post("/batch/jobs/delete", {"ids": []}).expect(202) == {"jobs": 0}
    assert api.post("/batch/jobs/delete", {"all": True}, dry_run=True).expect(202) == {"jobs": 3}
    assert api.post("/batch/jobs/pause", {"label": "team:x"}).expect(202) == {"jobs": 2}
    resume = {"ids": ["b", "c"], "paused_reason": "Requested"}
    assert api.post("/batch/jobs/resume", resume).expect(202) == {"jobs": 1}
    statuses = [api.get(f"/jobs/{job_id}").json["status"] for job_id in "abc"]
    assert statuses == ["paused", "active", "active"]


def test_if_none_match_gives_the_new_value_once_the_next_run_has_moved(api, wait_until):
    created = api.put("/jobs/a", {**JOB, "schedule": {"every_seconds": 1}})
    wait_until(lambda: api.get("/jobs/a").json["next_run_at"] != created.json["next_run_at"])
    job = api.get("/jobs/a", headers={"If-None-Match": created.headers["ETag"]}).expect(200)
    assert job["next_run_at"] > created.json["next_run_at"]
    api.post("/jobs/a/pause", headers={"If-Match": created.headers["ETag"]}).expect(200)


def test_a_dry_run_gives_no_tag_that_a_real_version_could_match(api):
    assert "ETag" not in api.put("/jobs/a", JOB, dry_run=True).headers


def test_a_listed_job_is_refused_with_the_advice_to_get_it(api):
    api.put("/jobs/a", {**JOB, "payload": 1}).expect(201)
    (listed,) = api.get("/jobs", fresh=True).expect(200)["items"]
    assert "GET the job" in api.put("/jobs/a", listed).expect(422)["detail"]
    (result,) = api.post("/batch/jobs", {"jobs": [listed]}).expect(200)["results"]
    assert "GET the job" in result["problem"]["detail"]
    assert api.get("/jobs/a").json["payload"] == 1


@pytest.mark.parametrize(
    ("typed", "guess"),
    [
        ("concurrency_key", None),
        ("ttl_seconds", None),
        ("delay_seconds", None),
        ("on_success", None),
        ("idempotence_key", "idempotency_key"),
        ("timeout", "timeout_seconds"),
        ("timeoutSeconds", "timeout_seconds"),
        ("timeout_secs", "timeout_seconds"),
        ("shedule", "schedule"),
        ("lables", "labels"),
    ],
)
def test_a_name_is_guessed_only_if_it_is_close(api, typed, guess):
    detail = api.put("/jobs/a", {**JOB, typed: 1}).expect(422)["detail"]
    assert (f'did you mean "{guess}"?' if guess else "write one of schedule, target") in detail


def test_a_patch_of_nothing_but_read_only_fields_is_refused(api):
    job = api.put("/jobs/a", JOB).expect(201)
    assert "/pause" in api.patch("/jobs/a", {"status": "paused"}).expect(422)["detail"]
    assert api.patch("/jobs/a", job).expect(200) == job
