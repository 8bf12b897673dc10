"""Each test exercises a use of kafka-python's private names, against a real broker."""

import threading
from contextlib import closing

import pytest
from kafka.errors import IllegalStateError, KafkaTimeoutError

from infra.kafka.durable_producer import DurableProducer
from infra.kafka.topics import admin_client
from infra.settings import Settings
from tests.support.stores import fresh_name


@pytest.fixture
def settings(kafka_servers):
    return Settings(kafka_servers=tuple(kafka_servers.split(",")))


def test_a_tracked_topic_becomes_known_along_with_another(settings, wait_until):
    tracked, asked_for, other = names = [fresh_name() for _ in range(3)]
    with admin_client(settings) as admin, closing(DurableProducer(settings)) as producer:
        admin.create_topics(names, wait_for_metadata=True)
        assert not producer.knows(tracked)
        producer.track(tracked)
        producer.partitions_for(asked_for)
        wait_until(lambda: producer.knows(tracked))
        assert not producer.knows(other)
        admin.delete_topics(names)


def test_a_producer_whose_flush_times_out_still_closes(settings, monkeypatch, wait_until):
    def time_out(timeout):
        raise KafkaTimeoutError

    before = set(threading.enumerate())
    producer = DurableProducer(settings)
    threads = set(threading.enumerate()) - before
    assert threads
    monkeypatch.setattr(producer, "flush", time_out)
    producer.close(0)
    wait_until(lambda: not any(thread.is_alive() for thread in threads))
    with pytest.raises(IllegalStateError, match="closed"):
        producer.send("unused", b"")
