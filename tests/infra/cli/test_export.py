import re

YEARLY = {"cron": "0 2 1 1 *", "timezone": "America/Chicago"}
QUEUE = {"type": "queue", "queue": "1e5"}
HOOK = {"type": "http", "url": "http://127.0.0.1/a?key=k3y", "headers": {"X-Key": "hunter2"}}
JOBS = {
    "a.b": {
        "schedule": YEARLY | {"except": ["2098-01-01"], "jitter_seconds": 0.5},
        "target": HOOK,
        "on_failure": {"notify": HOOK, "pause_after": 3},
        "payload": {"spaced": ["as", "most", "programs", "send", "it"], "é": None},
        "labels": {"no": "1.10", "empty": ""},
        "description": "two\nlines: # \u202e\x1b[31m",
        "retry": {"multiplier": 1.5, "give_up_on": [410]},
        "throttle": "partner",
        "idempotency_key": "007",
    },
    "a-b": {"schedule": {"every_seconds": 86400}, "target": HOOK, "on_failure": {}},
    "12": {"schedule": {"at": "2099-01-01T00:00:00.001Z"}, "target": QUEUE, "payload": {}},
}
STATE = {"tenant", "version", "created_at", "updated_at", "next_run_at"}


def actions(plan):
    return {each["action"] for each in plan["jobs"] + plan["throttles"]}


def test_an_export_applies_with_no_change_and_copies_to_another_tenant(cli, api, node, tenant):
    api.put("/throttles/partner", {"max_in_flight": 0}).expect(201)
    for id, job in JOBS.items():
        api.put(f"/jobs/{id}", job).expect(201)
    api.post("/jobs/12/pause").expect(200)
    file = cli("export").stdout
    assert "hunter2" not in file
    assert file.replace("\n", "").isprintable()
    names = re.findall(r"!env (\w+)", file)
    assert names == ["HEADER_A_B_X_KEY", "HEADER_A_B_X_KEY_2", "HEADER_A_B_NOTIFY_X_KEY"]
    for value in ("hunter2", "***"):
        env = dict.fromkeys(names, value)
        assert actions(cli.json("apply - --prune", input=file, **env)) == {"keep"}

    copy, env = node.api.of(f"{tenant}-copy"), dict.fromkeys(names, "staging")
    assert actions(cli.json(f"apply - --tenant {copy.tenant}", input=file, **env)) == {"create"}
    for id in JOBS:
        ours, theirs = (each.get(f"/jobs/{id}").json for each in (api, copy))
        assert {name for name in ours if ours[name] != theirs[name]} <= STATE
    assert cli(f"export --tenant {copy.tenant}").stdout == file
    copy.post("/jobs/12/resume").expect(200)
    assert actions(cli.json(f"apply - --tenant {copy.tenant}", input=file, **env)) == {"keep"}
    assert copy.get("/jobs/12").json["status"] == "active"
    copy.post("/batch/jobs/delete", {"all": True}).expect(202)


def test_filters_narrow_an_export_and_an_empty_one_still_applies(cli):
    assert cli.json("apply -", input=cli("export").stdout)["jobs"] == []
    cli("jobs add a --every 1d --queue q --label team:x")
    cli("jobs add b --every 1d --queue q --paused")
    for options, id in (("--label team:x", "a"), ("--status paused", "b")):
        plan = cli.json("apply -", input=cli(f"export {options}").stdout)
        assert [job["id"] for job in plan["jobs"]] == [id]
    cli("export --tenant -", 2)


def test_apply_can_start_every_new_job_paused(cli):
    file = "jobs:\n a: {schedule: {every_seconds: 60}, target: {type: queue, queue: q}}"
    assert "paused" in cli("apply - --paused", input=file).stdout
    assert cli.json("jobs show a")["status"] == "paused"


def test_a_version_is_found_shown_and_restored(cli):
    cli("jobs add a --every 1d --queue q --payload 1")
    cli("jobs edit a --priority low --payload 2")
    cli("jobs delete a")
    listed = cli("jobs changes a").stdout.splitlines()
    assert [line.split()[0] for line in listed[1:]] == ["3", "2", "1"]
    assert listed[2].split()[3:] == ["-", "updated", "priority,", "payload"]
    assert cli.json("jobs changes a")[1]["changes"] == [
        {"field": "priority", "before": "medium", "after": "low"},
        {"field": "payload"},
    ]
    assert cli.json("jobs show a --version 2")["payload"] == 2
    cli("jobs restore a --version 9", 3)
    cli("jobs restore a --version 1 --dry-run")
    cli("jobs show a", 3)
    assert cli("jobs restore a --version 1").stdout == "Restored a. It is paused.\n"
    assert cli.json("jobs show a")["payload"] == 1
