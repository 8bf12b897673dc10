import msgspec
import pytest

CRONTAB = """\
GREETING="good day"
0 2 1 1 * cd /srv && ./backup.sh --password hunter2
0 3 1 1 * cd /srv && ./backup.sh --password hunter2
CRON_TZ=Asia/Tokyo
@yearly report
"""
IMPORT = "import crontab - --queue web1"


def test_importing_twice_changes_nothing(cli, api):
    assert "Assumed the zone" in cli(IMPORT, input=CRONTAB).stderr
    saved_on_windows = b"\xef\xbb\xbf" + CRONTAB.strip().replace("\n", "\r\n").encode()
    plan = cli.json(IMPORT, input=saved_on_windows)
    assert [job["action"] for job in plan["jobs"]] == ["keep"] * 3
    first, _, last = (api.get(f"/jobs/{job['id']}").json for job in plan["jobs"])
    assert first["id"].startswith("web1-backup-")
    assert "hunter2" not in str(first | {"payload": None})
    assert first["schedule"]["timezone"] == plan["timezone"]
    assert last["schedule"] == {"cron": "@yearly", "timezone": "Asia/Tokyo"}
    assert last["payload"] == {"command": "report", "environment": {"GREETING": "good day"}}


def test_a_retimed_line_keeps_its_job_and_a_removed_one_is_pruned(cli):
    cli("jobs add other --every 1h --queue web1")
    cli(IMPORT, input="@yearly one\n@yearly two")
    plan = cli.json(f"{IMPORT} --prune", input="0 0 2 1 * two")
    assert [job["action"] for job in plan["jobs"]] == ["update", "delete"]


def test_lines_that_cannot_be_carried_over_are_named_and_keep_their_jobs(cli):
    cli(IMPORT, input="@yearly one\n@yearly two\n@yearly three\n@yearly gone")
    lines = "@yaerly one\n0~9 0 1 1 * two\n@yearly -n three\n@yearly new\n@reboot gone"
    plan = cli.json(f"{IMPORT} --prune", 6, lines)
    assert [error["line"] for error in plan["left_out"]] == [1, 2, 3, 5]
    assert [(job["action"], job["id"].split("-")[1]) for job in plan["jobs"]] == [
        ("create", "new"),
        ("delete", "gone"),
    ]


def test_a_garbled_line_stops_pruning(cli):
    cli(IMPORT, input="0 0 1 1 * one -v")
    result = cli(f"{IMPORT} --prune", 6, "0 0 1 1 one -v\n@yearly two")
    assert "nothing was pruned" in result.stderr
    assert len(cli.json("jobs list")) == 2


def at(*hours):
    return "".join(f"0 {hour} 1 1 * sync-mail\n" for hour in hours)


def hours(cli):
    jobs = cli.json("jobs list")
    return sorted((int(job["schedule"]["cron"].split()[1]), job["status"]) for job in jobs)


@pytest.mark.parametrize(
    ("after", "options", "paused", "active"),
    [
        ((12, 18), "", 12, [8, 18]),
        ((12, 18), "--prune", 12, [18]),
        ((6, 18, 12, 8), "", 12, [6, 8, 18]),
        ((13, 18), "--prune", 13, [18]),
        ((11, 15, 21), "", 15, [11, 21]),
    ],
)
def test_each_line_of_one_command_keeps_its_job(cli, after, options, paused, active):
    _, noon, _ = cli.json(IMPORT, input=at(8, 12, 18))["jobs"]
    cli(f"jobs pause {noon['id']}")
    cli(f"{IMPORT} {options}", input=at(*after))
    assert hours(cli) == sorted([(paused, "paused"), *((hour, "active") for hour in active)])
    again = cli.json(f"{IMPORT} {options}", input=at(*after))
    assert {job["action"] for job in again["jobs"]} == {"keep"}


def test_the_first_releases_jobs_keep_their_ids_and_pauses(cli, api):
    command = 'GREETING="good day" report'
    ids = [f"web1-day-9eeb097e{end}" for end in ("", "-2", "-3")]
    for job_id, hour in zip(ids, (8, 12, 18), strict=True):
        job = {
            "schedule": {"cron": f"0 {hour} 1 1 *", "timezone": "UTC"},
            "target": {"type": "queue", "queue": "web1"},
            "payload": {"command": command},
            "labels": {"crontab": "web1"},
            "retry": {"max_attempts": 1},
            "delivery": "at_most_once",
            "catch_up": "skip",
            "timeout_seconds": 3600,
        }
        api.put(f"/jobs/{job_id}", body=msgspec.json.encode(job)).expect(201)
    cli(f"jobs pause {ids[1]}")
    lines = f"0 12 1 1 * {command}\n0 18 1 1 * {command}"
    plan = cli.json(f"{IMPORT} --prune --timezone UTC", input=lines)
    assert [(job["id"], [c["field"] for c in job["changes"]]) for job in plan["jobs"]] == [
        (ids[1], ["expires_after_seconds"]),
        (ids[2], ["expires_after_seconds"]),
        (ids[0], []),
    ]
    assert hours(cli) == [(12, "paused"), (18, "active")]


def test_an_id_has_the_programs_name_and_nothing_else(cli):
    commands = [
        "KEY='open sesame' B=\"c d\" /opt/report.sh --key sesame",
        "KEY=$(cat sesame key) env A= report>sesame",
        "export KEY=sesame; cd '/srv/open sesame' && ./report;sesame",
        '(. ~/.sesame; KEY=open\\ sesame "$HOME/my bin/report")',
        'KEY="$(echo "open sesame now")" report',
        "KEY=${KEY:-open sesame now} report",
        "KEY=$(echo $(id) sesame now) report",
    ]
    plan = cli.json(f"{IMPORT} --dry-run", input="\n".join(f"@yearly {c}" for c in commands))
    assert [job["id"][:-9] for job in plan["jobs"]] == ["web1-report"] * 6 + ["web1-job"]


def test_a_run_waits_for_its_worker_only_until_the_next_is_due(cli, api):
    crons = ["* * * * *", "*/5 9 * * *", "10,55 * * * *", "0 2 * * *", "@daily"]
    lines = "\n".join(f"{cron} report {number}" for number, cron in enumerate(crons))
    jobs = cli.json(f"{IMPORT} --paused", input=lines)["jobs"]
    expiries = [api.get(f"/jobs/{job['id']}").json["expires_after_seconds"] for job in jobs]
    assert expiries == [60, 300, 900, 3600, 3600]


def test_importing_again_keeps_the_edits_that_a_crontab_cannot_express(cli, api):
    (job,) = cli.json(IMPORT, input="0 0 1 1 * report")["jobs"]
    hook = {"type": "http", "url": "http://127.0.0.1:1/?key=k", "headers": {"Key": "k"}}
    edit = {"overlap": "skip", "on_failure": {"notify": hook}, "labels": {"team": "a"}}
    edited = api.patch(f"/jobs/{job['id']}", edit | {"expires_after_seconds": 7}).expect(200)
    assert cli.json(IMPORT, input="0 0 1 1 * report")["jobs"][0]["action"] == "keep"
    cli(IMPORT, input="0,5 0 1 1 * report")
    now = api.get(f"/jobs/{job['id']}").json
    assert now["schedule"]["cron"] == "0,5 0 1 1 *"
    assert all(now[field] == edited[field] for field in [*edit, "expires_after_seconds"])
