from msgspec.structs import replace

from tests.support.builders import a_job, waiting


def a_run(priority, second, background=False):
    return replace(waiting(a_job(priority=priority), second), background=background)


def test_priority_comes_first_then_on_time_before_background_then_time():
    in_order = [
        a_run("high", 70),
        a_run("high", 60, background=True),
        a_run("medium", 40),
        a_run("medium", 50),
        a_run("medium", 30, background=True),
        a_run("low", 20),
        a_run("low", 10, background=True),
    ]
    backwards = in_order[::-1]
    assert sorted(backwards, key=lambda run: run.claim_order) == in_order
