JOB = {"schedule": {"delay_seconds": 0}, "target": {"type": "queue", "queue": "q"}}


def test_a_throttle_is_put_read_listed_and_deleted(api):
    made = api.put("/throttles/b", {"max_starts_per_second": 0.5}).expect(201)
    limits = {"max_in_flight": None, "max_starts_per_second": 0.5}
    assert made == {"tenant": api.tenant, "name": "b", **limits}
    assert api.put("/throttles/b", made).expect(200) == api.get("/throttles/b").json == made
    api.put("/throttles/a", {}).expect(201)
    first = api.get("/throttles", limit=1).expect(200)
    second = api.get("/throttles", limit=1, cursor=first["next_cursor"]).expect(200)
    assert (first["items"][0]["name"], second["items"], second["next_cursor"]) == (
        "a",
        [made],
        None,
    )
    api.get("/throttles", cursor="Ilx1MDAwMCI").expect(422)
    api.put("/throttles/a:b", {}).expect(422)
    for _ in range(2):
        api.delete("/throttles/b").expect(204)
    api.get("/throttles/b").expect(404)
    api.put("/throttles/b", {}).expect(201)


def test_a_worker_gets_what_the_throttle_allows(api):
    def lease(wait):
        return api.post("/queues/q/leases", {"max_runs": 9, "wait_seconds": wait}).json["runs"]

    job = {**JOB, "throttle": "partner"}
    assert api.post("/jobs", job).expect(422)["errors"][0]["field"] == "throttle"
    api.put("/throttles/partner", {"max_in_flight": 1}).expect(201)
    for _ in range(2):
        assert api.post("/jobs", job).expect(201)["throttle"] == "partner"
    api.delete("/throttles/partner").expect(409)
    (first,) = lease(0)
    assert lease(0) == []
    api.post("/reports", {"reports": [{"token": first["token"], "outcome": "succeeded"}]})
    assert len(lease(0)) == 1
