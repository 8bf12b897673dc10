from pathlib import Path

EXAMPLE = Path(__file__).parents[3] / "examples" / "jobs.yaml"
FILE = """\
jobs:
  a:
    schedule: {cron: "@yearly"}
    target: {type: http, url: "http://127.0.0.1/a", headers: {X-Key: !env KEY}}
    payload: {price: 1.10}
  b:
    schedule:
      cron: 0 2 1 1 *
    target: {type: queue, queue: q}
"""


def actions(plan):
    return {job["id"]: job["action"] for job in plan["jobs"]}


def test_the_example_applies_once(cli):
    assert "2 to create" in cli(f"apply {EXAMPLE} --dry-run").stdout
    assert "2 created" in cli(f"apply {EXAMPLE}").stdout
    assert set(actions(cli.json(f"apply {EXAMPLE}")).values()) == {"keep"}


def test_it_shows_each_difference_but_no_secret(cli, api):
    cli("apply -", input=FILE, KEY="first")
    changed = FILE.replace("0 2 1", "0 3 1").replace("1.10", "1.1")
    shown = cli("apply - --dry-run", input=changed, KEY="first").stdout
    assert 'schedule.cron: "0 2 1 1 *" -> "0 3 1 1 *"' in shown
    assert 'payload: {"price":1.10} -> {"price":1.1}' in shown
    shown = cli("apply -", input=FILE, KEY="second").stdout
    assert "a header's value" in shown
    assert "second" not in shown
    assert [api.get(f"/jobs/{name}").json["version"] for name in "ab"] == [2, 1]


def test_a_difference_deep_in_a_long_payload_is_shown(cli):
    before, after = (FILE.replace("1.10", "x" * 999 + word) for word in ("old", "new"))
    cli("apply -", input=before, KEY="k")
    assert 'xold"} -> …xxx' in cli("apply -", input=after, KEY="k").stdout


def test_a_faulty_file_changes_nothing_and_names_each_line(cli):
    cli("jobs add old --every 1h --queue q")
    faulty = FILE.replace("@yearly", "0 25 * * *") + "    priorty: high\n    status: paused\n"
    errors = cli("apply - --prune", 1, faulty, KEY="k").stderr
    for expected in ("<stdin>:3: a: schedule.cron", "<stdin>:10: b: priorty", "<stdin>:11: b:"):
        assert expected in errors
    cli("jobs show a", 3)
    cli("jobs show old")


def test_only_prune_deletes_and_a_label_narrows_it(cli):
    cli("jobs add old --every 1h --queue q --label source:git")
    cli("jobs add other --every 1h --queue q")
    assert actions(cli.json("apply -", input="jobs: []")) == {}
    both = {"old": "delete", "other": "delete"}
    assert actions(cli.json("apply - --prune --dry-run", input="jobs: []")) == both
    cli("apply - --prune --label source:git", input="jobs: []")
    cli("jobs show old", 3)
    cli("jobs show other")
