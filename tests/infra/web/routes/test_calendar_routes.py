"""Calendars through the API, with the read side. The jobs' days lie in the year 2090."""

from tests.support.waiting import wait_until

SCHEDULE = {"cron": "0 9 * * *", "starts_at": "2090-01-02T00:00:00.000Z", "calendar": "work"}
JOB = {"schedule": SCHEDULE, "target": {"type": "queue", "queue": "q"}}


def nine(day):
    return f"2090-01-{day:02}T09:00:00.000Z"


def test_a_calendar_is_put_read_listed_and_deleted(api):
    days = {"closed_weekdays": ["SAT", "SUN"], "closed_dates": ["2027-12-27/2027-12-31"]}
    made = api.put("/calendars/b", {**days, "closed_weekdays": ["sun", "Sat"]}).expect(201)
    assert made == {"tenant": api.tenant, "name": "b", **days}
    assert api.put("/calendars/b", made).expect(200) == api.get("/calendars/b").json == made
    api.put("/calendars/a", {}).expect(201)
    first = api.get("/calendars", limit=1).expect(200)
    second = api.get("/calendars", limit=1, cursor=first["next_cursor"]).expect(200)
    assert (first["items"][0]["name"], second["items"]) == ("a", [made])
    for field, value in [("closed_weekdays", "FUN"), ("closed_dates", "2027-02-30")]:
        (error,) = api.put("/calendars/b", {field: [value]}).expect(422)["errors"]
        assert error["field"] == field
    for _ in range(2):
        api.delete("/calendars/b").expect(204)
    api.get("/calendars/b").expect(404)
    api.put("/calendars/b", {}).expect(201)


def test_a_job_and_a_preview_need_the_calendar_that_they_name(api):
    preview = {"schedule": SCHEDULE, "count": 1}
    api.put("/calendars/other", {}).expect(201)
    for response in (
        api.put("/jobs/a", JOB),
        api.post("/schedules/preview", preview),
        api.of(None).post("/v1/schedules/preview", preview),
    ):
        assert response.expect(422)["errors"][0]["field"] == "schedule.calendar"
    api.put("/calendars/work", {"closed_dates": ["2090-01-02"]}).expect(201)
    assert api.post("/schedules/preview", preview).json["times"] == [nine(3)]
    assert api.put("/jobs/a", JOB).expect(201)["next_run_at"] == nine(3)
    api.delete("/calendars/work").expect(409)


def test_every_reader_sees_a_change_and_it_reaches_every_job(api):
    api.put("/calendars/work", {}).expect(201)
    ids = [f"{n:02}" for n in range(60)]
    api.post("/batch/jobs", {"jobs": [{**JOB, "id": id} for id in ids]}).expect(200)
    api.put("/calendars/work", {"closed_dates": ["2090-01-02", "2090-01-04"]}).expect(200)

    def listed():
        return api.get("/jobs", limit=100, fresh=True).json["items"]

    assert [job["next_run_at"] for job in listed()] == [nine(3)] * len(ids)
    assert api.get("/jobs/00").json["next_run_at"] == nine(3)
    upcoming = api.get("/jobs/00/upcoming", limit=2).json["items"]
    assert [run["scheduled_at"] for run in upcoming] == [nine(3), nine(5)]

    wait_until(lambda: all(job["version"] == 2 for job in listed()))
    upcoming = api.get("/upcoming", limit=100, until=nine(4)).json["items"]
    assert [(run["job_id"], run["scheduled_at"]) for run in upcoming] == [
        (id, nine(3)) for id in ids
    ]
    change = api.get("/jobs/00/changes").json["items"][0]
    assert (change["change"], change["changes"]) == ("updated", [{"field": "calendar"}])
    assert api.get("/jobs/00/versions/1").json["next_run_at"] == nine(2)
