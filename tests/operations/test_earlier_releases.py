"""What each earlier release stored is migrated and read whole, and its runs go on."""

import time
from collections import Counter
from contextlib import closing
from datetime import datetime

import pytest
from kafka import KafkaConsumer, TopicPartition
from standardwebhooks import Webhook

from infra.local.ports import free_port
from infra.local.services import read_env
from tests.operations.released_data import (
    EVERY_SECOND,
    KEY,
    KEYED_JOB,
    LIMITS,
    PAYLOAD,
    calls_to,
    http,
    lease,
    put,
    read_everything,
    report,
    store_jobs_at_rest,
    without_additions,
)
from tests.operations.releases import RELEASES, release_env, run_python
from tests.operations.trial import fresh, hook, runs_a_job
from tests.support.api import Api
from tests.support.cell import Cell
from tests.support.command import TICKWELL, Running, tickwell
from tests.support.node import Cluster
from tests.support.stores import fresh_name

each_release = pytest.mark.parametrize("commit", RELEASES, ids=lambda commit: commit[:7])

# A scheduler expands a stretch at once, so only a planner with no scheduler leaves one stored.
PLAN_ONCE = """
import os
from commands.duties.planner import plan
from infra.postgres.store import PostgresStore
plan(PostgresStore(os.environ["TICKWELL_POSTGRES_URL"]))
"""


@each_release
def test_the_stores_of_a_release_that_crashed_open_whole_and_its_runs_go_on(
    commit, postgres_url, clickhouse_url, kafka_servers, receiver, tmp_path
):
    old, cell = release_env(commit), Cell(postgres_url)
    env = {
        "TICKWELL_POSTGRES_URL": postgres_url,
        "TICKWELL_CLICKHOUSE_URL": clickhouse_url,
        "TICKWELL_KAFKA_SERVERS": kafka_servers,
        "TICKWELL_KAFKA_PREFIX": fresh_name(),
    }
    Cluster(tmp_path, env | old).migrate()
    with Cluster(tmp_path, env) as cluster:
        # The old nodes end one by one, so that data is left at each stage of its way to history.
        projector = cluster.launch("commands,projector,queries", old)
        scheduler = cluster.launch("scheduler,relay", old | {"TICKWELL_LEASE_SECONDS": 5})
        front = cluster.launch("commands", old)
        for node in cluster.nodes:
            node.wait()
        made = store_jobs_at_rest(projector, projector.api.of("acme"), receiver)
        before = read_everything(projector, projector.api.of("acme"))
        projector.stop()
        # The two answers that the changelog says are different now.
        listed = before["/jobs"]
        listed["yearly"]["target"]["url"] = f"{receiver.url}/yearly?code=***"
        del listed["dead"]["last_run"]

        busy, limited = front.api.of("busy"), front.api.of("limited")
        ticking = [put(busy, "claimed", EVERY_SECOND, http(receiver, "claimed"), catch_up="all")]
        limited.put("/limits", LIMITS).expect(200)
        put(limited, "limited", target=http(receiver, "limited"))
        put(busy, "in-kafka")
        report(busy, lease(front, busy, "in-kafka")["token"], output="in-kafka")
        ((last,),) = cell.sql("SELECT coalesce(max(id), 0) FROM outbox")
        scheduler.wait_until(lambda: not cell.sql("SELECT 1 FROM outbox WHERE id <= %s", last))
        claimed_ahead = "SELECT 1 FROM open_runs WHERE running AND scheduled_at > now_ms() + 2000"
        scheduler.wait_until(lambda: calls_to(receiver, "claimed") and cell.sql(claimed_ahead))
        scheduler.kill()

        put(busy, "in-outbox")
        report(busy, lease(front, busy, "in-outbox")["token"], output="in-outbox")
        behind = {"catch_up": "all", "catch_up_grace_seconds": 1}
        ticking.append(put(busy, "behind", EVERY_SECOND, http(receiver, "behind"), **behind))
        overdue = """
            SELECT 1 FROM job_cursors WHERE next_at < now_ms() - 2000
            AND NOT EXISTS (SELECT FROM leases WHERE scheduler AND expires_at > now_ms())
        """
        front.wait_until(lambda: cell.sql(overdue))
        run_python(PLAN_ONCE, env | old)
        assert cell.sql("SELECT 1 FROM open_runs WHERE lane = '@stretch'")
        assert cell.sql("SELECT 1 FROM open_runs WHERE running AND tenant = 'busy'")
        assert cell.outbox_depth

        new = cluster.migrate().start()
        acme = new.api.of("acme")
        assert_reads_as_before(new, acme, before)
        assert fresh(new, acme, "/jobs", q="dead")[0]["last_run"]["status"] == "failed"
        assert "dead" in [job["id"] for job in fresh(new, acme, "/jobs", health="failing")]
        for id in ("in-kafka", "in-outbox"):
            (run,) = fresh(new, new.api.of("busy"), f"/jobs/{id}/runs")
            (attempt,) = new.api.of("busy").get(f"/runs/{run['id']}").expect(200)["attempts"]
            assert (run["status"], attempt["output"]) == ("succeeded", id)

        # Only adjacent releases run side by side.
        beside = cluster.launch(env=old) if commit == RELEASES[-1] else None
        assert_keys_and_secrets_hold(new, acme, receiver, made, before)
        assert_open_runs_go_on(new, acme, made)
        assert_limits_hold(new, new.api.of("limited"), receiver)
        assert_kafka_record_stands_once(env)
        if beside:
            assert_share_their_work(beside.wait(), new)
        assert_each_second_ran_once(new, new.api.of("busy"), receiver, ticking)
        if beside:
            assert new.stop() == 0
            runs_a_job(beside, hook(receiver))
            assert_each_second_ran_once(beside, beside.api.of("busy"), receiver, ticking)
            assert "Traceback" not in beside.log
        assert "Traceback" not in new.log


@each_release
def test_a_release_works_through_migrate_and_its_dev_folder_opens(commit, receiver, tmp_path):
    port, data = free_port(), tmp_path / "data"
    command = [TICKWELL, "dev", "--data", data, "--port", port]
    acme, busy = Api(port).of("acme"), Api(port).of("busy")

    with Running(command, tmp_path / "old.log", release_env(commit)) as dev:
        dev.wait_until(lambda: "Tickwell is ready" in dev.log)
        ticking = [put(busy, "ticking", EVERY_SECOND, http(receiver, "ticking"), catch_up="all")]
        put(acme, "waiting")
        put(acme, "webhook", target=http(receiver, "webhook"))
        dev.wait_until(lambda: fresh(dev, acme, "/runs", status="succeeded"))
        before, logins = read_everything(dev, acme), read_env(data)
        if commit == RELEASES[-1]:
            migrated = tickwell("migrate", env=logins)
            assert migrated.returncode == 0, migrated.stderr
            assert_each_second_ran_once(dev, busy, receiver, ticking)
        assert dev.stop() == 0
        assert "Traceback" not in dev.log

    with Running(command, tmp_path / "new.log") as dev:
        dev.wait_until(lambda: "Tickwell is ready" in dev.log)
        assert_reads_as_before(dev, acme, before)
        report(acme, lease(dev, acme, "waiting")["token"])
        assert_each_second_ran_once(dev, busy, receiver, ticking)
        assert dev.stop() == 0
        assert "Traceback" not in dev.log


def assert_reads_as_before(node, api, before):
    after = read_everything(node, api)
    assert after.keys() == before.keys()
    for path, answer in before.items():
        assert without_additions(after[path], answer) == answer, path


def assert_keys_and_secrets_hold(node, api, receiver, made, before):
    assert api.post("/jobs", KEYED_JOB, headers=KEY).expect(200)["id"] == made["keyed job"]
    api.post("/jobs", KEYED_JOB | {"priority": "low"}, headers=KEY).expect(409)
    assert api.post("/jobs/paused/trigger", headers=KEY).json["id"] == made["triggered run"]

    run = api.post("/jobs/yearly/trigger").expect(202)
    call, *_ = node.wait_until(
        lambda: [call for call in receiver.requests if call.headers["webhook-id"] == run["id"]]
    )
    assert (call.path, call.headers["Authorization"]) == ("/yearly?code=k3y", "Bearer hunter2")
    signer = Webhook(before["/signing-secret"]["secret"])
    assert signer.verify(call.body, dict(call.headers)) == PAYLOAD


def assert_open_runs_go_on(node, api, made):
    beats = api.post("/heartbeats", {"tokens": made["tokens"]}).expect(200)["results"]
    assert [beat["state"] for beat in beats] == ["running"] * 2
    for token in made["tokens"]:
        report(api, token)
    assert api.post("/batch/runs/retry", {"all": True}).expect(202) == {"runs": 1}
    attempts = {"waiting": 1, "paused": 1, "retrying": 2, "dead": 2}
    for id in attempts:
        report(api, lease(node, api, id)["token"])
    for id, count in (attempts | {"held": 1, "worked": 1}).items():
        runs = [
            run for run in fresh(node, api, f"/jobs/{id}/runs") if run["trigger"] != "notification"
        ]
        assert [(run["status"], run["attempt_count"]) for run in runs] == [("succeeded", count)], id
    assert [run["status"] for run in fresh(node, api, "/jobs/reporting/runs")] == ["succeeded"]


def assert_limits_hold(node, api, receiver):
    assert without_additions(api.get("/limits").expect(200), LIMITS) == LIMITS
    assert not calls_to(receiver, "limited")
    api.put("/limits", {"max_in_flight": 1}).expect(200)
    node.wait_until(lambda: calls_to(receiver, "limited"))


def assert_kafka_record_stands_once(env):
    topic = f"{env['TICKWELL_KAFKA_PREFIX']}.out.acme.reports"
    with closing(KafkaConsumer(bootstrap_servers=env["TICKWELL_KAFKA_SERVERS"])) as consumer:
        partitions = [TopicPartition(topic, each) for each in consumer.partitions_for_topic(topic)]
        assert sum(consumer.end_offsets(partitions).values()) == 1


def assert_share_their_work(old, new):
    """Each node hands out a run that the other made, and reads the history of both."""
    for id, maker, other in (("old", old, new), ("new", new, old)):
        put(maker.api.of("both"), id)
        report(maker.api.of("both"), lease(other, other.api.of("both"), id)["token"])
    for node in (old, new):
        runs = fresh(node, node.api.of("both"), "/runs", status="succeeded")
        assert sorted(run["job_id"] for run in runs) == ["new", "old"]


def assert_each_second_ran_once(node, api, receiver, jobs):
    """Up to now, each second has one run. Only a lost attempt lets a target see a run again."""
    until = int(time.time())
    for job in jobs:

        def ended_runs(id=job["id"]):
            runs = fresh(node, api, f"/jobs/{id}/runs")
            past = [run for run in runs if seconds(run["scheduled_at"]) <= until]
            return all(run["ended_at"] for run in past) and past

        expected = list(range(until, seconds(job["created_at"]), -1))
        node.wait_until(lambda: len(ended_runs() or ()) >= len(expected))  # noqa: B023
        runs = ended_runs()
        assert [seconds(run["scheduled_at"]) for run in runs] == expected
        calls = [call.headers for call in calls_to(receiver, job["id"])]
        sent = Counter((call["Tickwell-Scheduled-At"], call["Tickwell-Attempt"]) for call in calls)
        assert set(sent.values()) == {1}
        for run in runs:
            count = run["attempt_count"]
            assert run["status"] == "succeeded"
            assert (run["scheduled_at"], str(count)) in sent
            assert (run["scheduled_at"], str(count + 1)) not in sent
            if count > 1:
                *earlier, _ = api.get(f"/runs/{run['id']}").expect(200)["attempts"]
                assert {attempt["outcome"] for attempt in earlier} == {"lost"}


def seconds(time):
    return int(datetime.fromisoformat(time).timestamp())
