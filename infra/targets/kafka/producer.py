"""The blocking Kafka client for targets. Only `KafkaSender`'s threads import and call it."""

from collections.abc import Callable
from typing import Any

from kafka.errors import MessageSizeTooLargeError, TopicAuthorizationFailedError

from commands.dispatch.dispatch import Dispatch
from domain.errors import Unavailable
from domain.run.attempt import Result, storable
from infra.kafka.durable_producer import DurableProducer
from infra.kafka.target_topics import TargetTopics
from infra.settings import Settings
from infra.targets.request import tickwell_headers

_CERTAINLY_REFUSED = (MessageSizeTooLargeError, TopicAuthorizationFailedError)


class Producer:
    """Sets up tenants' topics, and produces a record for each attempt."""

    def __init__(self, settings: Settings) -> None:
        self._topics = TargetTopics(settings)
        self._producer = DurableProducer(
            settings,
            max_block_ms=3000,
            # A record cannot be cancelled, so it must not be retried for long after its attempt.
            request_timeout_ms=10_000,
            delivery_timeout_ms=15_000,
        )

    def set_up(self, tenant: str, usual_names: list[str]) -> dict[str, str | Unavailable]:
        """Finds or creates the topics, and learns their partitions so that `send` need not wait.

        Returns each topic's name in Kafka, or the error that explains why it has none.
        """
        topics = self._topics.find_or_create(tenant, usual_names)
        names = [name for name in topics.values() if isinstance(name, str)]
        # All are tracked first, so that one request for metadata serves them all.
        for name in names:
            self._producer.track(name)
        for name in names:
            self._producer.partitions_for(name)
        return topics

    def send(
        self,
        topic: str,
        dispatch: Dispatch,
        done: Callable[[Result], None],
        *,
        await_report: bool,
        is_renamed: bool,
    ) -> None:
        """Produces an attempt's record. `done` gets the result, on this thread or the client's."""
        if not self._producer.knows(topic):
            # The library would wait for the topic, on the thread that all tenants share.
            done(Result("failed", f"Kafka no longer has the topic {topic}"))
            return

        def acknowledged(record: Any) -> None:
            place = f"partition {record.partition}, offset {record.offset}"
            done(Result("succeeded", output=f"topic {topic}, {place}" if is_renamed else place))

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
