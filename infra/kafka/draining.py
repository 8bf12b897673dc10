"""Gets everything projected that is in the event topic now."""

from contextlib import closing

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaError

from domain.errors import Unavailable
from infra.clickhouse.projecting import Projector
from infra.kafka.clients import client_config
from infra.kafka.subscriber import Subscriber
from infra.kafka.topics import events_topic, projectors_group
from infra.settings import Settings


def drain(settings: Settings, projector: Projector) -> None:
    """Returns once the projectors have committed the topic's present end in every partition.

    It works as one of the projectors meanwhile, so it ends whether or not others are running.
    """
    topic = events_topic(settings)
    try:
        with (
            closing(_offset_reader(settings)) as offsets,
            closing(Subscriber(settings, projector)) as subscriber,
        ):
            partitions = [TopicPartition(topic, n) for n in offsets.partitions_for_topic(topic)]
            starts, ends = offsets.beginning_offsets(partitions), offsets.end_offsets(partitions)
            for partition in partitions:
                while max(offsets.committed(partition) or 0, starts[partition]) < ends[partition]:
                    subscriber.step()
    except (KafkaError, OSError) as error:
        raise Unavailable(f"Kafka cannot be read ({type(error).__name__})") from error


def _offset_reader(settings: Settings) -> KafkaConsumer:
    """Returns a consumer that reads the projectors' offsets without joining their group."""
    return KafkaConsumer(
        **client_config(settings),
        group_id=projectors_group(settings),
        enable_auto_commit=False,
        allow_auto_create_topics=False,
    )
