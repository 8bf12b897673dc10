"""Sees the event topic projected up to where it ends now."""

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
    """It works as one of the projectors, so it ends whether or not others are running."""
    topic = events_topic(settings)
    try:
        with (
            closing(_onlooker(settings)) as onlooker,
            closing(Subscriber(settings, projector)) as subscriber,
        ):
            partitions = [TopicPartition(topic, n) for n in onlooker.partitions_for_topic(topic)]
            starts, ends = onlooker.beginning_offsets(partitions), onlooker.end_offsets(partitions)
            for partition in partitions:
                while max(onlooker.committed(partition) or 0, starts[partition]) < ends[partition]:
                    subscriber.step()
    except (KafkaError, OSError) as error:
        raise Unavailable(f"Kafka cannot be read ({type(error).__name__})") from error


def _onlooker(settings: Settings) -> KafkaConsumer:
    """It reads the group's offsets, and does not join it."""
    return KafkaConsumer(
        **client_config(settings),
        group_id=projectors_group(settings),
        enable_auto_commit=False,
        allow_auto_create_topics=False,
    )
