"""Names Tickwell's topics, and creates and configures them as the settings say."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import (
    InvalidPartitionsError,
    KafkaError,
    KafkaTimeoutError,
    TopicAlreadyExistsError,
)

from domain.errors import Unavailable
from domain.times import DAY
from infra.kafka.clients import client_config
from infra.settings import DEFAULT_KAFKA_PARTITIONS, DEFAULT_KAFKA_RETENTION_DAYS, Settings

_BROKERS_DEFAULT = -1


def events_topic(settings: Settings) -> str:
    return f"{settings.kafka_prefix}.events"


def projectors_group(settings: Settings) -> str:
    return f"{settings.kafka_prefix}.projectors"


def migrate(settings: Settings) -> None:
    """Creates the event topic, or gives it the partitions and the retention that are set."""
    name = events_topic(settings)
    with admin_client(settings) as admin:
        if _create(admin, settings, name):
            return
        if days := settings.kafka_retention_days:
            topic = ConfigResource(ConfigResourceType.TOPIC, name, _retention(days))
            # Unlike the library's other calls, this one returns an error instead of raising it.
            if (answer := admin.alter_configs([topic])["topic"][name]) != "OK":
                raise Unavailable(f"Kafka did not set the retention of {name}: {answer}")
        if settings.kafka_partitions:
            # Kafka refuses a count that is not above the present one: partitions are only added.
            with suppress(InvalidPartitionsError):
                admin.create_partitions({name: settings.kafka_partitions})


def new_topic_options(settings: Settings) -> dict[str, object]:
    """Returns the options of `create_topics` for the event topic or a target's topic."""
    return {
        "num_partitions": settings.kafka_partitions or DEFAULT_KAFKA_PARTITIONS,
        "replication_factor": settings.kafka_replication or _BROKERS_DEFAULT,
        "configs": _configs(settings),
    }


def _create(admin: KafkaAdminClient, settings: Settings, name: str) -> bool:
    """Creates the topic and waits until it is usable. Returns False if it existed already."""
    try:
        admin.create_topics({name: new_topic_options(settings)}, wait_for_metadata=True)
    except TopicAlreadyExistsError:
        admin.wait_for_topics([name])
        return False
    return True


def _retention(days: float) -> dict[str, str]:
    return {"retention.ms": str(round(days * DAY))}


def _configs(settings: Settings) -> dict[str, str]:
    """Returns the configuration of a new topic.

    An existing topic keeps its number of replicas, so its `min.insync.replicas` must not change.
    """
    configs = _retention(settings.kafka_retention_days or DEFAULT_KAFKA_RETENTION_DAYS)
    if settings.kafka_replication:
        # With a majority, an acknowledged record outlives a broker and writes go on without it.
        configs["min.insync.replicas"] = str(settings.kafka_replication // 2 + 1)
    return configs


@contextmanager
def admin_client(settings: Settings) -> Iterator[KafkaAdminClient]:
    """Opens an admin client, and turns Kafka's errors into Unavailable."""
    try:
        with closing(KafkaAdminClient(**client_config(settings))) as admin:
            yield admin
    except KafkaError as error:
        reason = str(error)
        if isinstance(error, KafkaTimeoutError) and settings.kafka_security_protocol != "PLAINTEXT":
            # The library reports a refused certificate or login as no more than a timeout.
            reason += "; if it is up, check the protocol, the certificates and the login"
        raise Unavailable(f"Kafka did not set up the topic: {reason}") from error
