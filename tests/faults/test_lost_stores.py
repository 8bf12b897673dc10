"""Stores that are away, connections that break, and replies that never come."""

import threading
import time
from contextlib import closing

import pytest

from domain.errors import Unavailable
from domain.ids import job_stream
from infra.local.postgres import Postgres
from infra.postgres.store import PostgresStore
from tests.faults.evidence import now
from tests.faults.rig import sql
from tests.faults.scene import LONG_LEASE, SHORT_LEASE, TENANT, Scene, scheduled_at
from tests.support.node import Cluster
from tests.support.proxy import Proxy
from tests.support.receiver import Answer
from tests.support.waiting import wait_until

EVERY_SECOND = {"every_seconds": 1}
NOW = {"delay_seconds": 0}

_PRUNER_TIMES_OUT = """
    CREATE FUNCTION time_out() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN RAISE query_canceled; END';
    CREATE TRIGGER time_out BEFORE INSERT ON duties EXECUTE FUNCTION time_out()
"""


def test_without_postgres_a_node_starts_refuses_commands_and_recovers(scene, proxy):
    proxy.close()
    node = scene.launch(SHORT_LEASE, proxy).wait("/healthz")
    api = node.api.of(TENANT)
    for _ in ("away from the start", "gone while it works"):
        # Postgres stays away until these are answered, so none of them waited for it.
        for answer in (
            node.api.get("/readyz"),
            api.put("/jobs/other", scene.job(NOW)),
            api.post("/jobs/job/pause"),
            api.post("/queues/work/leases", {"wait_seconds": 60}, timeout=50),
        ):
            assert answer.status == 503, answer
        assert answer.headers["Retry-After"]
        proxy.open()
        scene.put(node.wait(), EVERY_SECOND, catch_up="all")
        scene.next_call()
        scene.assert_sent_as_recorded(scene.ended_runs())
        proxy.close()
    assert "starting it again" not in node.log


def test_a_postgres_that_hangs_gives_503_and_the_node_recovers(scene, proxy):
    node = scene.start(SHORT_LEASE, proxy)
    scene.put(node, EVERY_SECOND)
    proxy.hangs = True
    answer = node.api.of(TENANT).post("/jobs/job/pause", timeout=50)
    assert answer.status == 503, answer
    proxy.hangs = False
    scene.next_call()
    assert "starting it again" not in node.log


def test_without_kafka_and_clickhouse_runs_go_on_and_history_fills_in(kafka_cluster, receiver):
    scene, env = Scene(kafka_cluster, receiver), kafka_cluster.env
    kafka = Proxy(f"kafka://{env['TICKWELL_KAFKA_SERVERS']}")
    clickhouse = Proxy(env["TICKWELL_CLICKHOUSE_URL"])
    away = {
        "TICKWELL_KAFKA_SERVERS": f"127.0.0.1:{kafka.port}",
        "TICKWELL_CLICKHOUSE_URL": clickhouse.url,
    }
    node = scene.launch(LONG_LEASE | away, roles=None).wait("/healthz")
    api = node.api.of(TENANT)
    scene.put(node, EVERY_SECOND)
    scene.next_call()
    runs = scene.ended_runs()
    assert api.get("/runs").status == 503

    def shown():
        return {
            run["id"]
            for run in api.get("/runs", status="succeeded").json_or_problem.get("items", ())
        }

    with kafka, clickhouse:
        wait_until(lambda: shown() >= {run.id for run in runs})
    assert "starting it again" not in node.log


def test_connections_cut_during_a_call_block_no_later_occurrence(scene, proxy):
    def cut_and_answer(_):
        proxy.cut()
        return 200

    scene.receiver.answer(*[cut_and_answer] * 5, 200)
    scene.put(scene.start(LONG_LEASE, proxy), EVERY_SECOND, overlap="skip")
    scene.receiver.wait_for(6)
    runs = [run for run in scene.ended_runs() if run.skip_reason != "overlap"]
    assert {run.outcomes for run in runs} == {("succeeded",)}
    scene.assert_sent_as_recorded(runs)


def test_commits_whose_replies_are_lost_happen_once_even_if_they_land_late(scene, proxy):
    api = scene.start(LONG_LEASE, proxy).api.of(TENANT)
    for event in (b"job.created", b"attempt.claimed", b"attempt.ended"):
        trap = proxy.lose_commits(most=1, containing=event, delay=0.5)
        body = scene.job(NOW, idempotency_key=event.hex())
        first = api.post("/jobs", body)
        assert first.status == (503 if event == b"job.created" else 201)
        job_id = api.post("/jobs", body).expect(200)["id"]
        wait_until(lambda: [run.status for run in scene.runs(job_id)] == ["succeeded"])  # noqa: B023
        assert trap.sprung == 1
        assert scene.runs(job_id)[0].outcomes == ("succeeded",)
    assert len(scene.receiver.requests) == 3


def test_a_frozen_transaction_loses_its_locks_and_cannot_commit(scene):
    node = scene.start(LONG_LEASE)
    scene.put(node, {"every_seconds": 3600})
    with (
        closing(PostgresStore(scene.postgres_url, lease=1000)) as store,
        pytest.raises(Unavailable),
        store.transaction() as frozen,
    ):
        assert frozen.jobs.lock([job_stream(TENANT, "job")])
        paused = node.api.of(TENANT).post("/jobs/job/pause")
    assert paused.status == 200


def test_a_node_cut_off_from_postgres_aborts_its_call_when_its_lease_runs_out(scene, proxy):
    answered = threading.Event()
    scene.receiver.answer(Answer(500, after=answered), 200)
    node = scene.start(SHORT_LEASE, proxy)
    scene.put(node, NOW, retry={"max_attempts": 1})
    scene.receiver.wait_for(1)
    (dispatcher,) = node.running("infra.node.dispatcher")

    def calls():
        ports = [each.raddr.port for each in dispatcher.net_connections() if each.raddr]
        return ports.count(scene.receiver.server_port)

    assert calls()
    proxy.close()
    wait_until(lambda: not calls())
    answered.set()
    proxy.open()
    wait_until(lambda: scene.runs()[0].outcomes == ("lost", "succeeded"))


def test_a_worker_gets_one_lease_to_renew_after_postgres_was_away(scene, proxy):
    node = scene.start(LONG_LEASE, proxy)
    api = node.api.of(TENANT)
    scene.put(node, NOW, target={"type": "queue", "queue": "work"})
    (run,) = api.post("/queues/work/leases", {"lease_seconds": 2}).expect(200)["runs"]
    proxy.close()
    time.sleep(3.2)  # the worker's lease, and the slack of its hand-over
    proxy.open()
    # Once this has been called, the duties are at work again.
    scene.put(node, {"delay_seconds": 2.1}, "other")
    scene.receiver.wait_for(1)
    beat = api.post("/heartbeats", {"tokens": [run["token"]]}).expect(200)
    assert beat["results"][0]["state"] == "running"


def test_a_duty_that_keeps_failing_does_not_put_off_the_reaper(scene):
    sql(scene.postgres_url, _PRUNER_TIMES_OUT)
    node = scene.start(LONG_LEASE)
    wait_until(lambda: "Postgres is back" in node.log)
    scene.put(node, NOW, target={"type": "queue", "queue": "work"})
    wish = {"lease_seconds": 2, "wait_seconds": 60}
    for attempt in (1, 2):
        (run,) = node.api.of(TENANT).post("/queues/work/leases", wish).expect(200)["runs"]
        assert run["attempt"] == attempt


def test_nothing_is_sent_that_the_synchronous_standby_does_not_know_of(tmp_path, receiver):
    def require_standby(name):
        sql(postgres.url, f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        sql(postgres.url, "SELECT pg_reload_conf()")

    with (
        Postgres(tmp_path / "postgres") as postgres,
        Cluster(tmp_path, {"TICKWELL_POSTGRES_URL": postgres.url}).migrate() as cluster,
    ):
        scene = Scene(cluster, receiver)
        scene.put(scene.start(LONG_LEASE), EVERY_SECOND)
        scene.next_call()
        require_standby("absent")
        waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        wait_until(lambda: sql(postgres.url, waiting))
        since = now()
        time.sleep(1.5)  # a run that is already claimed falls due in this time
        assert [each for each in receiver.requests if scheduled_at(each) > since] == []
        require_standby("")
        scene.assert_sent_as_recorded(scene.ended_runs())
