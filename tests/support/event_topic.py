"""Ways in which a test's own event topic loses records."""

from contextlib import closing, suppress

from kafka import KafkaAdminClient, TopicPartition
from kafka.errors import KafkaError

from domain.errors import Unavailable
from infra.kafka import topics
from tests.support.waiting import wait_until

_THE_END = -1


def delete_records(settings):
    """All that it holds, as retention does."""
    topic = topics.events_topic(settings)

    def deleted():
        with suppress(KafkaError), _admin(settings) as admin:
            count = len(admin.describe_topics([topic])[0]["partitions"])
            admin.delete_records({TopicPartition(topic, n): _THE_END for n in range(count)})
            return count

    wait_until(deleted)


def recreate(settings):
    topic = topics.events_topic(settings)
    with _admin(settings) as admin:
        admin.delete_topics([topic])
        wait_until(lambda: topic not in admin.list_topics())

    def created():
        with suppress(Unavailable):
            topics.migrate(settings)
            return True

    wait_until(created)


def _admin(settings):
    return closing(KafkaAdminClient(bootstrap_servers=settings.kafka_servers))
