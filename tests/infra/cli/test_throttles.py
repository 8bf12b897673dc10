FILE = """\
throttles:
  partner: {max_starts_per_second: 0.5, max_in_flight: 2}
jobs:
  a:
    schedule: {cron: "@yearly"}
    target: {type: queue, queue: q}
    throttle: partner
"""


def actions(plan):
    return {each["name"]: each["action"] for each in plan["throttles"]}


def test_a_throttle_is_set_named_shown_and_deleted(cli):
    assert (
        "no throttle partner" in cli("jobs add a --every 1h --queue q --throttle partner", 1).stderr
    )
    cli("throttles set partner --max-in-flight 9 --dry-run")
    cli("throttles show partner", 3)
    said = cli("throttles set partner --max-in-flight 2 --max-starts-per-second 0.5").stdout
    assert said == "Saved partner: 0.5 a second, 2 at once.\n"
    assert cli("throttles list").stdout.splitlines()[1].split() == ["partner", "2", "0.5"]
    cli("jobs add a --every 1h --queue q --throttle partner")
    assert cli.json("jobs edit a --priority low")["throttle"] == "partner"
    assert "the job a names" in cli("throttles delete partner", 1).stderr
    cli("jobs edit a --unset throttle")
    cli("throttles delete partner")
    assert cli.json("throttles list") == []


def test_apply_makes_a_throttle_before_the_jobs_that_name_it(cli):
    cli("jobs add a --cron @yearly --queue q")
    shown = cli("apply - --dry-run", input=FILE).stdout
    assert "+ throttle partner  0.5 a second, 2 at once" in shown
    assert 'throttle: null -> "partner"' in shown
    assert cli.json("throttles list") == []
    cli("apply -", input=FILE)
    assert cli.json("jobs show a")["throttle"] == "partner"
    assert actions(cli.json("apply -", input=FILE)) == {"partner": "keep"}
    assert "max_in_flight: 2 -> 3" in cli("apply -", input=FILE.replace("2}", "3}")).stdout
    assert cli.json("throttles show partner")["max_in_flight"] == 3


def test_a_faulty_throttle_changes_nothing_and_names_its_line(cli):
    errors = cli("apply -", 1, FILE.replace("0.5", "-1")).stderr
    assert "<stdin>:2: partner: max_starts_per_second" in errors
    errors = cli("apply -", 1, FILE.replace("throttle: partner", "throttle: other")).stderr
    assert "<stdin>:7: a: throttle: there is no throttle other" in errors
    assert cli.json("throttles list") == []


def test_prune_deletes_only_in_the_sections_that_the_file_has(cli):
    cli("apply -", input=FILE)
    assert "the job a names" in cli("apply - --prune", 6, "throttles: []").stderr
    assert actions(cli.json("apply - --prune --dry-run", input="jobs: []")) == {}
    plan = cli.json("apply - --prune", input="jobs: []\nthrottles: []")
    assert (actions(plan), cli.json("throttles list")) == ({"partner": "delete"}, [])
