import asyncio
import json
import signal
import sys
import threading

import pytest

from tests.support.node import Cluster
from tests.support.receiver import Answer
from tickwell_client import ApiError, Client, RunCancelled, RunFailed, Worker


def add_run(client, payload=None, attempts=1):
    job = client.create_job(
        schedule={"cron": "@yearly"},
        target={"type": "queue", "queue": "q"},
        payload=payload,
        retry={"max_attempts": attempts, "initial_delay_seconds": 0.1},
    )
    return client.trigger_job(job.id).id


def ended(client, run_id, wait_until):
    return wait_until(lambda: (run := client.get_run(run_id)).ended_at and run)


def scripted(run):
    match run.payload:
        case "raise":
            raise KeyError("region")
        case "exit":
            sys.exit(3)
        case "final":
            raise RunFailed("no use", output="so far", retry=False)
        case "odd":
            return "\udc80" + "x" * 100_000 + "é\0" * 1000 + "last line"
    return {"got": run.payload}


async def scripted_async(run):
    await asyncio.sleep(0)
    return scripted(run)


@pytest.mark.parametrize("handler", [scripted, scripted_async, lambda run: scripted_async(run)])
def test_how_a_handler_ends_is_the_outcome(client, start_worker, wait_until, handler):
    ids = [add_run(client, word, attempts=2) for word in (10**30, "raise", "exit", "final", "odd")]
    start_worker(handler, name="tester")
    fine, raised, exited, final, odd = (ended(client, each, wait_until) for each in ids)
    assert json.loads(fine.attempts[0].output) == {"got": 10**30}
    assert fine.attempts[0].holder == "tester"
    assert (raised.status, raised.attempt_count, raised.error) == (
        "failed",
        2,
        "KeyError: 'region'",
    )
    assert exited.error == "SystemExit: 3"
    assert [(each.error, each.output) for each in final.attempts] == [("no use", "so far")]
    assert odd.status == "succeeded"
    assert odd.attempts[0].output.startswith("[earlier output is left out]\n")
    assert odd.attempts[0].output.endswith("last line")


def test_cancelling_reaches_plain_and_async_handlers(client, start_worker, wait_until):
    started = threading.Semaphore(0)

    def plain(run):
        started.release()
        run.cancelled.wait(60)
        run.raise_if_cancelled()

    async def sleeping(run):
        started.release()
        await asyncio.sleep(60)

    ids = [add_run(client), add_run(client)]
    for handler in (plain, sleeping):
        start_worker(handler, concurrency=1, lease_seconds=6)
        assert started.acquire(timeout=60)
    for each in ids:
        assert client.cancel_run(each).cancel_requested
    for each in ids:
        assert [a.outcome for a in ended(client, each, wait_until).attempts] == ["cancelled"]


def test_it_leases_what_it_has_room_for_and_drains_that(client, start_worker, wait_until):
    started, release = [], threading.Event()
    ids = [add_run(client) for _ in range(3)]

    def handler(run):
        started.append(run.run_id)
        release.wait(60)

    worker, thread = start_worker(handler, concurrency=2, drain_seconds=60)
    wait_until(lambda: len(started) == 2)
    worker.stop()
    release.set()
    thread.join(60)
    assert not thread.is_alive()
    statuses = sorted(run.status for run in client.list_runs(fresh=True) if run.id in ids)
    assert statuses == ["succeeded", "succeeded", "waiting"]


def test_a_handler_sees_its_trigger_and_says_when_to_try_again(client, start_worker, wait_until):
    def handler(run):
        raise RunFailed(f"{run.trigger} {run.labels} {run.payload}", retry_after_seconds=1e99)

    job = {"schedule": {"cron": "@yearly"}, "target": {"type": "queue", "queue": "q"}}
    client.put_job("a", **job, payload=1, labels={"team": "x"}, paused=True)
    run_id = client.trigger_job("a", payload=None).id
    start_worker(handler, lease_seconds=300)
    wait_until(lambda: client.get_run(run_id).status == "retrying")
    run = client.get_run(run_id)
    assert run.error == "manual {'team': 'x'} None"
    assert (run.next_attempt_at - run.attempts[-1].ended_at).total_seconds() == 3600


def test_it_moves_to_another_node_with_its_run(node, client, start_worker, wait_until, tmp_path):
    started, release = threading.Event(), threading.Event()
    with Cluster(tmp_path, node.env) as cluster:
        doomed = cluster.start("commands")
        both = Client([doomed.url, node.url], tenant=client.tenant)
        start_worker(lambda run: started.set() or release.wait(60), both, lease_seconds=60)
        held = add_run(client)
        assert started.wait(60)
    release.set()
    for run_id in (held, add_run(client)):
        assert [a.outcome for a in ended(client, run_id, wait_until).attempts] == ["succeeded"]


class Stage:
    """Plays a node that hands out `count` runs, for faults that a real one will not show on cue."""

    def __init__(self, receiver, count=1, **fields):
        times = dict.fromkeys(("scheduled_at", "deadline"), "2027-01-04T08:00:00.000Z")
        run = {"tenant": "t", "job_id": "j", "attempt": 1, "payload": None, **times, **fields}
        self.runs = [{**run, "run_id": str(n), "token": str(n)} for n in range(count)]
        self.state, self.takes_reports = "running", True
        self.beats, self.batches, self.refused = [], [], []
        self.leases = []
        self.client = Client(receiver.url, tenant="t")
        receiver.answer(self.answer)

    def answer(self, request):
        if request.path.endswith("/leases"):
            self.leases.append(asked := request.json)
            runs, self.runs = self.runs[: asked["max_runs"]], self.runs[asked["max_runs"] :]
            results = [{"result": "recorded"} for _ in asked.get("reports", ())]
            answer = Answer(200, json.dumps({"runs": runs, "results": results}).encode())
            return answer if runs else 503
        if request.path.endswith("/heartbeats"):
            self.beats.append(tokens := request.json["tokens"])
            results = self.state and [{"token": token, "state": self.state} for token in tokens]
        else:
            reports, taken = request.json["reports"], self.takes_reports
            (self.batches if taken else self.refused).append(reports)
            results = taken and [{"result": "recorded"} for _ in reports]
        return Answer(200, json.dumps({"results": results}).encode()) if results else 503


def test_reports_wait_out_an_outage_in_one_batch_with_their_leases_kept(
    receiver, start_worker, wait_until
):
    stage = Stage(receiver, count=5)
    stage.takes_reports = False
    start_worker(lambda run: None, stage.client, lease_seconds=2)
    wait_until(lambda: stage.refused and len(stage.refused[-1]) == 5)
    stage.beats.clear()
    assert len(wait_until(lambda: stage.beats)[0]) == 5
    stage.takes_reports = True
    assert len(wait_until(lambda: stage.batches)[0]) == 5


def test_a_busy_worker_reports_in_its_lease_requests_and_apart_when_one_fails(
    receiver, start_worker, wait_until
):
    stage = Stage(receiver, count=3)

    def handler(run):
        # Until its lease request has had time to return, nothing would take the report along.
        wait_until(lambda: [run.run_id] in stage.beats)

    worker, thread = start_worker(
        handler, stage.client, concurrency=1, lease_seconds=2, drain_seconds=600
    )
    wait_until(lambda: stage.batches)
    worker.stop()
    thread.join(60)
    assert not thread.is_alive()
    carrying = [asked for asked in stage.leases if "reports" in asked]
    assert [tokens(asked["reports"]) for asked in carrying] == [["0"], ["1"], ["2"]]
    assert {asked["wait_seconds"] for asked in carrying} == {0}
    assert [tokens(batch) for batch in stage.batches] == [["2"]]


def tokens(reports):
    return [report["token"] for report in reports]


def test_a_backlog_is_worked_off_with_each_run_done_once(client, start_worker, wait_until):
    ids, seen = [add_run(client) for _ in range(12)], []
    start_worker(lambda run: seen.append(run.run_id), concurrency=2, lease_seconds=60)
    for each in ids:
        assert [a.outcome for a in ended(client, each, wait_until).attempts] == ["succeeded"]
    assert sorted(seen) == sorted(ids)


@pytest.mark.parametrize(
    ("state", "fields", "outcome"),
    [
        ("stale", {}, "lost"),
        ("stale", {"delivery": "at_most_once", "overlap": "queue"}, "lost"),
        (None, {}, "lost"),
        ("running", {"seconds_left": 1}, "timed_out"),
        (None, {"seconds_left": 3, "delivery": "at_most_once"}, "timed_out"),
    ],
)
def test_a_handler_is_stopped_when_its_time_is_up_and_its_output_is_reported(
    receiver, start_worker, wait_until, state, fields, outcome
):
    stage = Stage(receiver, **fields)
    stage.state = state

    def handler(run):
        assert run.cancelled.wait(60)
        raise RunCancelled(output=str(run.seconds_left()))

    start_worker(handler, stage.client, lease_seconds=60 if state == "running" else 2)
    (report,) = wait_until(lambda: stage.batches)[0]
    assert report["outcome"] == outcome
    assert float(report["output"]) < 0.5


@pytest.mark.parametrize("state", [None, "stale"])
def test_an_attempt_that_nobody_else_will_get_goes_on_without_its_lease(
    receiver, start_worker, wait_until, state
):
    stage = Stage(receiver, delivery="at_most_once")
    stage.state = state
    start_worker(lambda run: run.cancelled.wait(2.5), stage.client, lease_seconds=2)
    (report,) = wait_until(lambda: stage.batches)[0]
    assert stage.beats
    assert (report["outcome"], report["output"]) == ("succeeded", "false")


def test_run_async_leaves_signals_to_its_host_and_gives_back_what_the_host_cancels(receiver):
    stage = Stage(receiver)

    def handlers():
        return [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)]

    async def host():
        started, before = asyncio.Event(), handlers()

        async def handler(run):
            started.set()
            await asyncio.sleep(60)

        task = asyncio.create_task(Worker(stage.client, "q", handler).run_async())
        await started.wait()
        assert handlers() == before
        return task

    assert asyncio.run(host()).cancelled()
    assert stage.batches[0][0]["outcome"] == "lost"


def test_cancelling_run_async_drains_in_the_callers_loop(receiver):
    stage = Stage(receiver)

    async def main():
        started, release = asyncio.Event(), asyncio.Event()

        async def handler(run):
            started.set()
            await release.wait()

        task = asyncio.create_task(Worker(stage.client, "q", handler).run_async())
        await started.wait()
        task.cancel()
        release.set()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert stage.batches[0][0]["outcome"] == "succeeded"


def test_a_refused_lease_ends_the_worker(client):
    with pytest.raises(ApiError, match="lease_seconds"):
        Worker(client, "q", print, lease_seconds=1).run()
