import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from hashlib import sha256
from itertools import islice

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from domain.job.target import KafkaTarget
from domain.names import NAME
from infra.kafka.clients import client_config
from infra.kafka.target_topics import TargetTopics, alternative_name
from infra.targets import calls
from infra.targets.kafka import kafka_sender
from infra.targets.sender import Sender
from tests.infra.targets.rig import until
from tests.support.stores import fresh_name

REPORTS = KafkaTarget("reports")


@pytest.fixture
def records(rig, kafka_servers, monkeypatch):
    """Points the rig at the broker, and reads so many records of a tenant's topic."""
    monkeypatch.setattr(calls, "MAX_WAIT", 600)
    servers = tuple(kafka_servers.split(","))
    rig.configure(kafka_servers=servers, kafka_prefix=fresh_name(), kafka_partitions=1)

    def read(tenant, count, name="reports"):
        config = client_config(rig.settings)
        with closing(KafkaConsumer(**config, consumer_timeout_ms=60_000)) as consumer:
            topic = f"{rig.settings.kafka_prefix}.out.{tenant}.{name}"
            consumer.assign([TopicPartition(topic, 0)])
            consumer.seek_to_beginning()
            return list(islice(consumer, count))

    return read


async def test_a_record_has_the_job_id_the_payload_and_the_headers(rig, records):
    (run_id,) = rig.dispatch(KafkaTarget("reports", await_report=True), payload=b'{"a": 1.10}')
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


async def test_a_record_has_the_trace_context_of_its_own_run(rig, records):
    trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    await rig.call(REPORTS, traceparent=trace)
    await rig.call(REPORTS)
    found = [dict(record.headers).get("traceparent") for record in records("acme", 2)]
    assert found == [trace.encode(), None]


async def test_a_herd_waits_outside_a_bounded_buffer_that_leaves_others_space(rig, records):
    await rig.call(REPORTS, tenant="small")
    herd = rig.dispatch(REPORTS, 1500)
    small = rig.dispatch(REPORTS, tenant="small")
    fits = kafka_sender._BUFFER // kafka_sender._RECORD_CHARGE // 2
    assert rig.sender.backlog() == {"acme": 1500 - fits}
    assert {result.outcome for result in await rig.results(herd + small)} == {"succeeded"}
    assert [dict(one.headers)["Tickwell-Run-Id"].decode() for one in records("acme", 1500)] == herd


async def test_what_is_cancelled_or_relinquished_never_reaches_the_topic(rig, records):
    cancelled, drained = rig.dispatch(REPORTS, 2)
    rig.sender.cancel(cancelled)
    rig.sender.relinquish(rig.notes)
    rig.notes.leased = False
    (unleased,) = rig.dispatch(REPORTS)
    await until(lambda: rig.notes.relinquished == [drained, unleased])
    rig.notes.leased = True
    assert (await rig.call(REPORTS)).output == "partition 0, offset 0"
    assert rig.notes.results[cancelled].outcome == "cancelled"


async def restart(rig, **settings):
    await rig.sender.close()
    rig.sender = Sender(replace(rig.settings, **settings))


async def test_topics_that_kafka_takes_for_one_both_work_and_keep_their_names(rig, records):
    usual = f"{rig.settings.kafka_prefix}.out.acme_eu.orders"
    suffix = f".h{sha256(usual.encode()).hexdigest()}"
    first = await rig.call(KafkaTarget("eu_orders"), payload=b"1")
    second = await rig.call(KafkaTarget("orders"), tenant="acme_eu", payload=b"2")
    assert first.output == "partition 0, offset 0"
    assert second.output == f"topic {usual}{suffix}, partition 0, offset 0"
    assert records("acme", 1, "eu_orders")[0].value == b"1"
    assert records("acme_eu", 1, f"orders{suffix}")[0].value == b"2"

    with closing(KafkaAdminClient(**client_config(rig.settings))) as admin:
        admin.delete_topics([f"{rig.settings.kafka_prefix}.out.acme.eu_orders"])
    await restart(rig)
    third = await rig.call(KafkaTarget("orders"), tenant="acme_eu")
    assert third.output == f"topic {usual}{suffix}, partition 0, offset 1"


def test_an_alternative_name_fits_kafka_and_ends_as_no_usual_name_can():
    prefix = f"{'p' * 64}.out.{'t' * 64}."
    one, other = (alternative_name(prefix + "n" * 63 + last) for last in "ab")
    assert (len(one), one.startswith(prefix), one == other) == (249, True, False)
    assert not NAME.fullmatch(one.replace("_", ".").rpartition(".")[2])


async def test_a_tenant_has_a_limit_of_topics_and_those_that_exist_work_beyond_it(rig, records):
    await restart(rig, kafka_topics_per_tenant=2)
    results = await rig.results([rig.dispatch(KafkaTarget(name))[0] for name in "abc"])
    assert [result.outcome for result in results] == ["succeeded", "succeeded", "failed"]
    assert "may have 2 topics" in results[2].error
    assert not results[2].unknown

    await restart(rig, kafka_topics_per_tenant=1)
    results = await rig.results([rig.dispatch(KafkaTarget(name))[0] for name in "abc"])
    assert [result.outcome for result in results] == ["succeeded", "succeeded", "failed"]
    assert (await rig.call(REPORTS, tenant="acm")).outcome == "succeeded"


async def test_a_newcomer_waits_for_one_batch_of_a_tenant_with_many_topics(
    rig, records, monkeypatch
):
    batches, find_or_create = [], TargetTopics.find_or_create

    def noted(topics, tenant, names):
        batches.append((tenant, len(names)))
        return find_or_create(topics, tenant, names)

    monkeypatch.setattr(TargetTopics, "find_or_create", noted)
    monkeypatch.setattr(kafka_sender, "_SET_UP_THREADS", 1)
    await restart(rig, kafka_topics_per_tenant=1)
    for number in range(5000):
        rig.dispatch(KafkaTarget(f"topic-{number}"))
    assert (await rig.call(REPORTS, tenant="small")).outcome == "succeeded"
    assert batches[:2] == [("acme", 20), ("small", 1)]


async def test_kafkas_own_words_for_an_error_stay_out_of_the_error(rig, records, caplog):
    await restart(rig, kafka_replication=9)
    result = await rig.call(REPORTS)
    assert result.error.endswith("(InvalidReplicationFactorError); the node's log has the reason")
    assert "replication factor" in caplog.text


async def test_brokers_that_are_unavailable_fail_the_attempt_and_hold_up_no_webhook(rig):
    rig.configure(kafka_servers=(f"127.0.0.1:{rig.refusing_port()}",))
    run_ids = rig.dispatch(REPORTS)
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
