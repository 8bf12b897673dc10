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


def test_lines_that_cannot_be_carried_over_are_named_and_stop_only_pruning(cli):
    cli(IMPORT, input="@yearly one")
    result = cli(f"{IMPORT} --prune", 6, "@yaerly one\n@yearly two\n@reboot three")
    assert "<stdin>:1:" in result.stderr
    assert "<stdin>:3:" in result.stderr
    assert len(cli.json("jobs list")) == 2
