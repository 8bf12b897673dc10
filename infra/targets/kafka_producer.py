"""The blocking side of Kafka targets. Only threads call this, and only they import it."""

from collections.abc import Callable
from typing import Any

from kafka.errors import KafkaError, MessageSizeTooLargeError, TopicAuthorizationFailedError

from commands.dispatch.dispatch import Dispatch
from domain.refusals import Unavailable
from domain.run.attempt import Result, storable
from infra.kafka.clients import DurableProducer
from infra.kafka.topics import create_topic
from infra.settings import Settings
from infra.targets.request import tickwell_headers

_CERTAINLY_REFUSED = (MessageSizeTooLargeError, TopicAuthorizationFailedError)


class Producer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._producer = DurableProducer(
            settings,
            max_block_ms=3000,
            # A record cannot be called back, so it must not linger long after its attempt.
            request_timeout_ms=10_000,
            delivery_timeout_ms=15_000,
        )

    def set_up(self, topic: str) -> None:
        """Create the topic and learn its partitions, so that `send` does not wait for them."""
        try:
            create_topic(self._settings, topic)
        except Unavailable as refusal:
            # An operator may create the topics and give Tickwell no right to.
            try:
                self._producer.partitions_for(topic)
            except KafkaError:
                raise refusal from None
        self._producer.partitions_for(topic)

    def send(
        self, topic: str, dispatch: Dispatch, await_report: bool, done: Callable[[Result], None]
    ) -> None:
        """`done` is called once, on this thread or the producer's own."""

        def acknowledged(record: Any) -> None:
            done(
                Result("succeeded", output=f"partition {record.partition}, offset {record.offset}")
            )

        def failed(error: Exception) -> None:
            reason = storable(f"Kafka did not acknowledge the record: {error}")
            done(Result("failed", reason, unknown=not isinstance(error, _CERTAINLY_REFUSED)))

        headers = [(name, text.encode()) for name, text in tickwell_headers(dispatch, await_report)]
        try:
            future = self._producer.send(topic, dispatch.payload, dispatch.job_id.encode(), headers)
        except Exception as error:
            done(Result("failed", storable(f"Kafka did not take the record: {error}")))
        else:
            future.add_callback(acknowledged).add_errback(failed)

    def close(self) -> None:
        self._producer.close(1)
