"""The Kafka producer for the event topic and for tenants' targets.

This is the only module that uses private names of kafka-python. pyproject.toml therefore pins the
library's minor version, and tests/infra/kafka/test_durable_producer.py exercises each use.
"""

from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaError

from infra.kafka.clients import client_config
from infra.settings import Settings


class DurableProducer(KafkaProducer):  # type: ignore[misc]
    """A producer whose records count as sent only once every in-sync replica has them."""

    def __init__(self, settings: Settings, **config: Any) -> None:
        super().__init__(
            **client_config(settings),
            acks="all",
            allow_auto_create_topics=False,
            metrics_enabled=False,
            **config,
        )

    def track(self, topic: str) -> None:
        """Includes the topic in the next request for metadata, without waiting for the answer."""
        self._sender.add_topic(topic)

    def knows(self, topic: str) -> bool:
        """Returns whether the topic's partitions are cached, so that `send` would not block."""
        return self._metadata.partitions_for_topic(topic) is not None

    def close(self, timeout: float | None = None, **options: Any) -> None:
        """Drops the records that are not delivered in time. The library also calls it at exit."""
        try:
            super().close(timeout, **options)
        except KafkaError:
            # When its flush times out, the library raises and leaves its thread retrying for ever.
            self._sender.force_close()
            self._closed = True
