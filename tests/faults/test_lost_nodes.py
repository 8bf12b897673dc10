"""Nodes that are killed, frozen or restarted, or whose clock is wrong."""

import threading
import time

import pytest

from domain.schedule.instants import parse_instant
from tests.faults.evidence import now
from tests.faults.rig import sql
from tests.faults.scene import LONG_LEASE, SHORT_LEASE, TENANT, scheduled_at
from tests.support.clock import clock_off_by
from tests.support.receiver import Answer
from tests.support.waiting import wait_until

EVERY_SECOND = {"every_seconds": 1}


def test_kills_just_after_a_call_leave_one_run_at_each_time_first_noted(scene):
    node = scene.start(SHORT_LEASE, roles=None)
    scene.put(node, EVERY_SECOND, catch_up="all")
    ask = node.api.of(TENANT).get
    upcoming = wait_until(lambda: ask("/jobs/job/upcoming", limit=300).json_or_problem.get("items"))
    noted = [parse_instant(each["scheduled_at"], "scheduled_at") for each in upcoming]
    for _ in range(5):
        scene.next_call()
        node.kill()
        node = scene.launch(SHORT_LEASE)
    runs = scene.ended_runs()
    scene.assert_sent_as_recorded([run for run in runs if run.outcomes != ("lost",) * 5])
    times = [run.scheduled_at for run in runs if run.scheduled_at >= noted[0]]
    assert times and times == noted[: len(times)]


def test_a_rolling_restart_repeats_nothing(scene):
    scene.receiver.answer(lambda _: time.sleep(1.2) or 200)  # so that a call is always out
    nodes = [scene.launch(LONG_LEASE), scene.start(LONG_LEASE)]
    scene.put(nodes[0].wait(), EVERY_SECOND)
    for node in nodes:
        _until_just_before_a_due_time(scene)
        assert node.stop() == 0
        node.start()
    runs = scene.ended_runs()
    scene.assert_sent_as_recorded(runs)
    assert {run.outcomes for run in runs} == {("succeeded",)}


def test_killing_each_node_just_before_a_due_time_drops_and_doubles_nothing(scene):
    nodes = [scene.launch(SHORT_LEASE), scene.start(SHORT_LEASE)]
    scene.put(nodes[0].wait(), EVERY_SECOND, catch_up="all")
    for node in nodes:
        _until_just_before_a_due_time(scene)
        node.kill()
        node.start()
    scene.assert_sent_as_recorded(scene.ended_runs())


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_another_node_takes_over_and_the_former_holder_has_no_say(scene, fault):
    answered = threading.Event()
    scene.receiver.answer(Answer(500, after=answered), 200)
    holder = scene.start(SHORT_LEASE)
    scene.put(holder, EVERY_SECOND, retry={"max_attempts": 1})
    scene.receiver.wait_for(1)
    getattr(holder, fault)()
    heir = scene.launch(SHORT_LEASE)
    assert scene.ended_runs()[0].outcomes == ("lost", "succeeded")

    # A frozen node wakes with an outcome in hand, and with claims whose time has come.
    answered.set()
    holder.thaw()
    if fault == "freeze":
        heir.stop()
    scene.next_call()
    scene.assert_sent_as_recorded(scene.ended_runs())


@pytest.mark.parametrize("seconds", [-120, 120])
def test_a_wrong_clock_makes_nothing_early_doubled_or_held_up(scene, seconds):
    right, wrong = scene.launch(LONG_LEASE), scene.start(LONG_LEASE | clock_off_by(seconds))
    scene.put(wrong, EVERY_SECOND)
    living = "SELECT id FROM leases WHERE NOT dead"
    leases = wait_until(lambda: len(found := set(sql(scene.postgres_url, living))) == 4 and found)
    scene.next_call()
    assert set(sql(scene.postgres_url, living)) == leases
    # Alone, it shows that it sends by the database's clock: the wait is shorter than its error.
    right.stop()
    scene.next_call()
    runs = scene.ended_runs()
    scene.assert_sent_as_recorded(runs)
    assert {run.outcomes for run in runs} == {("succeeded",)}
    assert all(run.scheduled_at <= run.started_at <= now() for run in runs)


def test_after_everything_was_stopped_each_policy_accounts_for_what_it_missed(scene):
    node = scene.start(LONG_LEASE)
    for policy in ("skip", "once", "all"):
        scene.put(node, EVERY_SECOND, policy, catch_up=policy, catch_up_grace_seconds=1)
    scene.next_call()
    node.stop()
    time.sleep(4)  # the outage itself
    node.launch()
    scene.next_call()
    ((began, ended),) = sql(scene.postgres_url, "SELECT began, ended FROM outages ORDER BY 2")[-1:]
    for policy in ("skip", "once", "all"):
        runs = scene.ended_runs(policy)
        missed = [run for run in runs if began < run.scheduled_at < ended - 1000]
        fates = [run.skip_reason or run.trigger for run in missed for _ in range(run.occurrences)]
        made_up = {"skip": 0, "once": 1, "all": len(fates)}[policy]
        assert len(fates) >= 3
        assert fates == ["missed"] * (len(fates) - made_up) + ["catch_up"] * made_up
        assert {(r.trigger, r.status) for r in runs if r not in missed} == {
            ("schedule", "succeeded")
        }
        scene.assert_sent_as_recorded([run for run in runs if not run.skip_reason])


def test_limits_hold_across_nodes(scene):
    out, counts = set(), []

    def answer(request):
        out.add(id(request))
        counts.append(len(out))
        time.sleep(0.05)
        out.remove(id(request))
        return 200

    scene.receiver.answer(answer)
    nodes = [scene.launch(LONG_LEASE), scene.start(LONG_LEASE)]
    api = nodes[0].wait().api.of(TENANT)
    api.put("/limits", {"max_in_flight": 3}).expect(200)
    api.post("/batch/jobs", {"jobs": [scene.job({"delay_seconds": 0})] * 40}).expect(200)
    scene.receiver.wait_for(40)
    assert max(counts) <= 3

    api.put("/limits", {"max_in_flight": None, "max_starts_per_second": 10}).expect(200)
    began = now()
    api.post("/batch/jobs", {"jobs": [scene.job({"delay_seconds": 0})] * 30}).expect(200)
    # Up to a second's worth may start at once.
    assert scene.receiver.wait_for(70)[-1].at - began >= 1900


def _until_just_before_a_due_time(scene):
    time.sleep((scheduled_at(scene.next_call()) - 30 - now()) % 1000 / 1000)
