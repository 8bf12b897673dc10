"""One node that is stopped, gently or by force, and started again."""

import threading
import time
from collections import Counter
from datetime import datetime

from domain.times import SECOND, format_instant
from tests.support.receiver import Answer


def instant(text):
    return round(datetime.fromisoformat(text).timestamp() * SECOND)


def job_for(receiver, schedule, **fields):
    return {"schedule": schedule, "target": {"type": "http", "url": receiver.url}, **fields}


def test_kills_leave_no_gap_and_repeat_only_what_was_lost(cluster, receiver, finished_runs):
    node = cluster.start(env={"TICKWELL_LEASE_SECONDS": 3})
    api = node.api.of("acme")
    job = job_for(receiver, {"every_seconds": 1}, catch_up="all", catch_up_grace_seconds=1)
    created_at = instant(api.put("/jobs/job", job).expect(201)["created_at"])
    for _ in range(5):
        receiver.wait_for(len(receiver.requests) + 1)
        node.kill()
        node.start()
    changed = api.patch("/jobs/job", {"schedule": {"delay_seconds": 0}}).expect(200)

    runs = finished_runs(api)
    end = instant(changed["updated_at"])
    expected = sorted({*range(created_at + SECOND, end + 1, SECOND), end})
    assert [instant(run["scheduled_at"]) for run in runs] == expected
    calls = Counter(request.headers["Tickwell-Run-Id"] for request in receiver.requests)
    assert calls.keys() == {run["id"] for run in runs}
    for run in runs:
        assert calls[run["id"]] <= run["attempt_count"]
        if run["attempt_count"] > 1:
            *earlier, _ = api.get(f"/runs/{run['id']}").expect(200)["attempts"]
            assert {attempt["outcome"] for attempt in earlier} == {"lost"}


def test_after_a_stop_of_every_node_history_accounts_for_each_occurrence(
    cluster, receiver, finished_runs, wait_until
):
    assert cluster.start("scheduler").stop() == 0
    # With no scheduler, so that no job fires before the outage, however slow the machine.
    clerk = cluster.start("commands")
    times = [int(time.time() + 2 + number) * SECOND for number in range(6)]
    span = {"starts_at": format_instant(times[0]), "ends_at": format_instant(times[-1])}
    schedule = {"every_seconds": 1, **span}
    jobs = [
        job_for(receiver, schedule, id=policy, catch_up=policy, catch_up_grace_seconds=1)
        for policy in ("skip", "once", "all")
    ]
    results = clerk.api.of("acme").post("/batch/jobs", {"jobs": jobs}).expect(200)["results"]
    assert [result["status"] for result in results] == [201] * 3
    created_at = instant(clerk.api.of("acme").get("/jobs/all").json["created_at"])
    times = [each for each in times if each > created_at]
    assert clerk.stop() == 0
    wait_until(lambda: time.time() * SECOND > times[-1] + SECOND)
    api = cluster.start().api.of("acme")

    for policy, caught_up in [("skip", []), ("once", times[-1:]), ("all", times)]:
        runs = finished_runs(api, policy)
        ran = [run for run in runs if run["skip_reason"] != "missed"]
        assert [instant(run["scheduled_at"]) for run in ran] == caught_up
        assert all((run["trigger"], run["status"]) == ("catch_up", "succeeded") for run in ran)
        assert sum(run["occurrences"] for run in runs) == len(times)
    assert len(receiver.requests) == len(times) + 1


def test_sigterm_lets_an_attempt_end_and_loses_none(cluster, receiver, finished_runs, wait_until):
    node = cluster.start(env={"TICKWELL_DRAIN_SECONDS": 120})
    api = node.api.of("acme")
    receiver.answer(Answer(after=(may_answer := threading.Event())), 200)
    api.put("/jobs/slow", job_for(receiver, {"delay_seconds": 0})).expect(201)
    receiver.wait_for(1)
    api.put("/jobs/next", job_for(receiver, {"delay_seconds": 3})).expect(201)

    def is_unready():
        try:
            return node.api.get("/readyz").status == 503
        except OSError:
            return True

    node.process.terminate()
    wait_until(is_unready)
    assert node.process.poll() is None
    may_answer.set()
    assert node.process.wait(120) == 0
    node.start()
    for job in ("slow", "next"):
        (run,) = finished_runs(api, job)
        assert (run["status"], run["attempt_count"]) == ("succeeded", 1)
    assert len(receiver.requests) == 2
