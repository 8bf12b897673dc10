import subprocess
import sys
from contextlib import closing
from itertools import islice

import pytest
from kafka import KafkaConsumer, TopicPartition

from domain.job.target import KafkaTarget
from infra.kafka.clients import client_config
from infra.targets import calls, kafka_route
from tests.infra.targets.rig import until
from tests.support.stores import fresh_name

REPORTS = KafkaTarget("reports")


@pytest.fixture
def records(rig, kafka_servers, monkeypatch):
    """Points the rig at the broker, and reads so many records of a tenant's topic."""
    monkeypatch.setattr(calls, "PATIENCE", 600)
    servers = tuple(kafka_servers.split(","))
    rig.configure(kafka_servers=servers, kafka_prefix=fresh_name(), kafka_partitions=1)

    def read(tenant, count):
        config = client_config(rig.settings)
        with closing(KafkaConsumer(**config, consumer_timeout_ms=60_000)) as consumer:
            topic = f"{rig.settings.kafka_prefix}.out.{tenant}.reports"
            consumer.assign([TopicPartition(topic, 0)])
            consumer.seek_to_beginning()
            return list(islice(consumer, count))

    return read


async def test_a_record_has_the_job_id_the_payload_and_the_headers(rig, records):
    (run_id,) = rig.release(KafkaTarget("reports", await_report=True), payload=b'{"a": 1.10}')
    (result,) = await rig.results([run_id])
    assert (result.outcome, result.output) == ("succeeded", "partition 0, offset 0")
    (record,) = records("acme", 1)
    assert (record.key, record.value) == (b"nightly", b'{"a": 1.10}')
    assert dict(record.headers) == {
        "Tickwell-Tenant": b"acme",
        "Tickwell-Job-Id": b"nightly",
        "Tickwell-Run-Id": run_id.encode(),
        "Tickwell-Attempt": b"1",
        "Tickwell-Scheduled-At": b"2027-01-04T08:00:00.000Z",
        "Tickwell-Token": b"the-token",
    }


async def test_a_herd_waits_outside_a_bounded_buffer_that_leaves_others_room(rig, records):
    await rig.call(REPORTS, tenant="small")
    herd = rig.release(REPORTS, 1500)
    small = rig.release(REPORTS, tenant="small")
    fits = kafka_route._BUFFER // kafka_route._RECORD_CHARGE // 2
    assert rig.sender.backlog() == {"acme": 1500 - fits}
    assert {result.outcome for result in await rig.results(herd + small)} == {"succeeded"}
    assert [dict(one.headers)["Tickwell-Run-Id"].decode() for one in records("acme", 1500)] == herd


async def test_what_is_cancelled_or_given_back_never_reaches_the_topic(rig, records):
    cancelled, drained = rig.release(REPORTS, 2)
    rig.sender.cancel(cancelled)
    rig.sender.give_back(rig.notes)
    rig.notes.leased = False
    (unleased,) = rig.release(REPORTS)
    await until(lambda: rig.notes.given_back == [drained, unleased])
    rig.notes.leased = True
    assert (await rig.call(REPORTS)).output == "partition 0, offset 0"
    assert rig.notes.results[cancelled].outcome == "cancelled"


async def test_brokers_that_are_away_fail_the_attempt_and_hold_up_no_webhook(rig):
    rig.configure(kafka_servers=(f"127.0.0.1:{rig.refusing_port()}",))
    run_ids = rig.release(REPORTS)
    assert (await rig.call((await rig.serve()).url)).outcome == "succeeded"
    assert run_ids[0] not in rig.notes.results
    (result,) = await rig.results(run_ids)
    assert (result.outcome, result.unknown) == ("failed", False)
    assert "tickwell.out.acme.reports" in result.error


async def test_with_no_kafka_the_error_names_the_setting(rig):
    assert "TICKWELL_KAFKA_SERVERS" in (await rig.call(REPORTS)).error


def test_the_client_is_not_loaded_until_a_record_is_sent():
    check = "import sys, infra.targets.sender; print('kafka' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"
