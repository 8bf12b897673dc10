"""Records that the event topic loses are noticed and sent again, and nothing passes them."""

from contextlib import ExitStack, closing, suppress
from dataclasses import replace

import pytest
from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from commands.duties.pruner import Pruner
from domain.errors import Unavailable
from domain.times import HOUR, MINUTE
from infra import metrics
from infra.clickhouse.projecting import Projector
from infra.kafka import topics
from infra.kafka.chains import Link, Receipt
from infra.kafka.channel import TopicChannel
from infra.kafka.subscriber import Subscriber
from infra.postgres.store import PostgresStore
from infra.relay import relay as relaying
from infra.settings import Settings
from projections.batch import decode
from queries.freshness import freshness
from tests.support import event_topic
from tests.support.cell import Cell
from tests.support.history import a_job, finished, now
from tests.support.node import Cluster
from tests.support.waiting import wait_until


class Pipeline(ExitStack):
    """A relay and a projector, stepped by hand."""

    def __init__(self, env):
        super().__init__()
        self.settings = Settings.from_env(env)
        self.cell, self.projector = Cell(env["TICKWELL_POSTGRES_URL"]), Projector(self.settings)
        channel = self.enter_context(closing(TopicChannel(self.settings, "main")))
        self.relay = self.enter_context(closing(relaying.Relay(self.settings, "main", channel)))
        self.subscriber = self.enter_context(closing(Subscriber(self.settings, self.projector)))
        # This holds the time at which each run was committed.
        self.runs = {}

    def commit(self):
        run = finished(a_job("acme"), now() - 3 * HOUR)
        self.cell.append(run)
        # The outbox row is as old as its run, so only this row keeps the run from the pruner.
        self.cell.sql("UPDATE outbox SET recorded_at = %s", run.scheduled_at)
        self.runs[run.id] = now()

    def publish(self):
        self.commit()
        wait_until(self.step_relay)

    def step_relay(self):
        with suppress(Unavailable):
            self.relay.step()
            return True

    def shown(self):
        return {row["id"] for row in self.projector.clickhouse.rows("SELECT id FROM runs")}

    def as_of(self):
        return freshness(self.projector.clickhouse)[0]

    def settle(self):
        began = now()

        def settled():
            self.step_relay()
            with suppress(Unavailable):
                self.subscriber.step()
            as_of = self.as_of()
            assert {run for run, at in self.runs.items() if at <= as_of} <= self.shown()
            return as_of > began and not self.cell.outbox_depth

        wait_until(settled)
        assert self.shown() == set(self.runs)

    def prune(self):
        with closing(PostgresStore(self.cell.url)) as store:
            Pruner(store, MINUTE).prune()
        return self.cell.sql("SELECT count(*) FROM events")[0][0]


@pytest.fixture
def pipeline(stores, tmp_path):
    env = {"TICKWELL_KAFKA_PARTITIONS": "2"}
    with (
        Cluster.fresh(stores, tmp_path, kafka=True, env=env) as cluster,
        Pipeline(cluster.env) as pipeline,
    ):
        yield pipeline


def gaps():
    families = text_string_to_metric_families(metrics.exposition().decode())
    return next(f.samples[0].value for f in families if f.name == "tickwell_history_gaps")


def test_what_expires_before_any_projector_runs_is_kept_in_postgres_and_sent_again(
    pipeline, caplog
):
    before = gaps()
    for _ in range(5):
        pipeline.publish()
    event_topic.delete_records(pipeline.settings)
    pipeline.step_relay()
    assert pipeline.prune() == 5

    pipeline.settle()
    assert gaps() == before + 1
    assert [r.levelname for r in caplog.records if "gap in history" in r.message] == ["ERROR"]
    assert pipeline.prune() == 0


def skip_to_the_end(settings):
    """Skips records, as an operator does who resets the group's offsets."""
    topic, group = topics.events_topic(settings), topics.projectors_group(settings)
    with closing(KafkaConsumer(bootstrap_servers=settings.kafka_servers, group_id=group)) as tool:
        ends = tool.end_offsets([TopicPartition(topic, n) for n in range(2)])
        tool.commit({partition: OffsetAndMetadata(end) for partition, end in ends.items()})


def recreate_smaller(settings):
    event_topic.recreate(replace(settings, kafka_partitions=1))


@pytest.mark.parametrize(
    "lose", [event_topic.delete_records, event_topic.recreate, recreate_smaller, skip_to_the_end]
)
def test_records_lost_while_the_projector_was_down_are_sent_again(pipeline, lose):
    pipeline.publish()
    pipeline.settle()
    pipeline.subscriber.close()
    pipeline.publish()
    lose(pipeline.settings)
    pipeline.publish()
    pipeline.settle()


def test_a_running_projector_goes_on_when_the_log_becomes_shorter_than_its_offset(pipeline):
    """This imitates an unclean failover, which a single broker cannot have."""
    pipeline.publish()
    pipeline.settle()
    pipeline.commit()
    event_topic.recreate(pipeline.settings)
    pipeline.settle()


def test_a_projector_that_starts_again_finds_no_gap(pipeline):
    before = gaps()
    for _ in range(2):
        pipeline.publish()
        pipeline.settle()
        pipeline.subscriber.close()
    assert gaps() == before


def test_with_too_much_in_flight_the_relay_waits_and_then_goes_on(pipeline, monkeypatch):
    monkeypatch.setattr(relaying, "_MAX_ROWS_IN_FLIGHT", 2)
    for _ in range(4):
        pipeline.publish()
    ends = now()

    def projected():
        pipeline.subscriber.step()
        return len(pipeline.shown()) >= 2 and pipeline.as_of()

    assert wait_until(projected) < ends
    assert len(pipeline.shown()) == 2
    pipeline.settle()


def test_a_projector_that_writes_no_receipts_is_trusted_while_its_offsets_rise(pipeline):
    """A projector of the first release commits offsets with no receipt after each insert."""
    settings = pipeline.settings
    consumer = KafkaConsumer(
        topics.events_topic(settings),
        bootstrap_servers=settings.kafka_servers,
        group_id=topics.projectors_group(settings),
        auto_offset_reset="earliest",
        enable_auto_commit=False,
    )

    def drained():
        pipeline.step_relay()
        for records in consumer.poll(timeout_ms=300).values():
            for record in records:
                pipeline.projector.write(decode(record.value))
            consumer.commit()
        return not pipeline.cell.outbox_depth

    before = gaps()
    with closing(consumer):
        pipeline.publish()
        wait_until(drained)
    assert pipeline.shown() == set(pipeline.runs)
    pipeline.publish()
    pipeline.settle()
    assert gaps() == before


@pytest.mark.parametrize(
    ("numbers", "unbroken"),
    [
        ([0, 1, 2], [0, 1, 2]),
        ([1, 2], []),
        ([0, 1, 3, 4], [0, 1]),
        ([0, 1, 2, 1, 2, 3], [0, 1, 2, 1, 2, 3]),
    ],
    ids=["whole", "start lost", "middle lost", "repeated"],
)
def test_a_chain_counts_up_to_its_first_gap(numbers, unbroken):
    receipt = Receipt()
    receipt.add(Link("eu", "other", 0))
    assert [n for n in numbers if receipt.add(Link("main", "chain", n))] == unbroken
    assert not receipt.add(Link("main", "earlier", 1))
    assert Receipt.read(receipt.write()).covers(Link("eu", "other", 0))
