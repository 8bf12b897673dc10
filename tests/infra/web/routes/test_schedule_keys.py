"""`rrule` and `count` through the API: how they read back, are patched, and reach the queries."""

TARGET = {"type": "queue", "queue": "q"}
RULE = "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU"
LINES = (
    f"DTSTART;TZID=Europe/Berlin:20490316T090000\r\nrrule:{RULE.lower()}\r\n"
    "EXDATE;TZID=Europe/Berlin:20490330T090000\r\n"
)
READ_BACK = {
    "rrule": RULE,
    "timezone": "Europe/Berlin",
    "starts_at": "2049-03-16T08:00:00.000Z",
    "except": ["2049-03-30T07:00:00.000Z"],
}


def test_pasted_lines_read_back_as_keys_that_change_nothing(api):
    job = api.put("/jobs/a", {"schedule": {"rrule": LINES, "count": 2}, "target": TARGET}).expect(
        201
    )
    assert job["schedule"] == READ_BACK | {"count": 2}
    again = api.put("/jobs/a", {"schedule": job["schedule"], "target": TARGET}).expect(200)
    assert again["version"] == 1
    upcoming = api.get("/upcoming", fresh=True, until="2050-01-01T00:00Z").expect(200)["items"]
    assert [item["local_time"] for item in upcoming] == [
        "2049-03-16T09:00:00.000+01:00",
        "2049-04-13T09:00:00.000+02:00",
    ]


def test_a_patch_drops_the_stored_keys_that_it_contradicts(api):
    former = {"cron": "@yearly", "starts_at": "2048-01-01T00:00Z", "except": ["2049-01-01"]}
    api.put("/jobs/a", {"schedule": former | {"count": 9}, "target": TARGET}).expect(201)
    patched = api.patch("/jobs/a", {"schedule": {"rrule": LINES}}).expect(200)
    assert patched["schedule"] == READ_BACK | {"count": 9}
    once = api.patch("/jobs/a", {"schedule": {"at": "2050-01-01T00:00Z"}}).expect(200)
    assert not {"rrule", "count"} & once["schedule"].keys()


def test_a_backfill_covers_a_rules_past_occurrences(api):
    schedule = {"rrule": "FREQ=YEARLY", "starts_at": "2015-01-01T00:00Z", "count": 100}
    api.put(
        "/jobs/a", {"schedule": schedule | {"except": ["2016-01-01"]}, "target": TARGET}
    ).expect(201)
    years = {"from": "2010-01-01T00:00Z", "to": "2020-01-01T00:00Z"}
    assert api.post("/jobs/a/backfill", years, dry_run=True).expect(202) == {"runs": 4}


def test_a_preview_warns_and_refuses(node):
    def preview(**schedule):
        return node.api.post("/v1/schedules/preview", {"schedule": schedule})

    (warning,) = preview(every_seconds=1_209_600, timezone="Europe/Berlin").expect(200)["warnings"]
    assert "FREQ=WEEKLY;INTERVAL=2" in warning
    assert "warnings" not in preview(rrule=LINES).expect(200)
    assert "BYEASTER" in preview(rrule="FREQ=YEARLY;BYEASTER=0").expect(422)["detail"]
