"""The topics that tenants' Kafka targets write to: their names, and their creation."""

import logging
from hashlib import sha256
from time import monotonic

from kafka import KafkaAdminClient
from kafka.errors import InvalidTopicError, NoError, TopicAlreadyExistsError, for_code

from domain.errors import Unavailable
from infra.kafka.topics import admin_client, new_topic_options
from infra.settings import Settings

log = logging.getLogger(__name__)

_LONGEST_NAME = 249
# Counting lists every topic in Kafka, so a tenant at its limit is counted only this often.
_RECOUNT_SECONDS = 10


def alternative_name(usual_name: str) -> str:
    """Returns the name for a topic whose usual name Kafka refuses.

    Kafka refuses a name that differs from another only in `.` and `_`. The last part of this name
    has 65 characters and neither of those two. A tenant's own names have at most 64, so no usual
    name can clash with it.
    """
    suffix = f".h{sha256(usual_name.encode()).hexdigest()}"
    return usual_name[: _LONGEST_NAME - len(suffix)] + suffix


def delete_all(settings: Settings, tenant: str) -> None:
    """Deletes all of the tenant's target topics. Raises Unavailable if Kafka does not."""
    prefix = settings.target_topic_prefix(tenant)
    with admin_client(settings) as admin:
        if names := [name for name in admin.list_topics() if name.startswith(prefix)]:
            admin.delete_topics(names)


class TargetTopics:
    """Finds and creates tenants' topics, within each tenant's limit.

    Its methods block. Several threads may call them at once, for different tenants.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._full_until: dict[str, float] = {}

    def find_or_create(self, tenant: str, usual_names: list[str]) -> dict[str, str | Unavailable]:
        """Returns, for each usual name, the topic to write to or the reason why there is none."""
        with admin_client(self._settings) as admin:
            topics: dict[str, str | Unavailable] = {**_find(admin, usual_names)}
            if missing := [name for name in usual_names if name not in topics]:
                capacity = self._capacity(admin, tenant)
                topics |= self._create(admin, missing[:capacity])
                # Another process may have created some of the rest meanwhile.
                rest = missing[capacity:]
                topics |= dict.fromkeys(rest, self._over_the_limit()) | _find(admin, rest)
            admin.wait_for_topics([name for name in topics.values() if isinstance(name, str)])
        return topics

    def _capacity(self, admin: KafkaAdminClient, tenant: str) -> int:
        """Returns how many more topics the tenant may have."""
        if monotonic() < self._full_until.get(tenant, 0):
            return 0
        prefix = self._settings.target_topic_prefix(tenant)
        count = sum(name.startswith(prefix) for name in admin.list_topics())
        capacity = max(self._settings.kafka_topics_per_tenant - count, 0)
        if not capacity:
            self._full_until[tenant] = monotonic() + _RECOUNT_SECONDS
        return capacity

    def _over_the_limit(self) -> Unavailable:
        return Unavailable(
            f"a tenant may have {self._settings.kafka_topics_per_tenant} topics, and this would be"
            " one more; use one that exists, or ask the operator to delete some or to raise"
            " TICKWELL_KAFKA_TOPICS_PER_TENANT"
        )

    def _create(
        self, admin: KafkaAdminClient, usual_names: list[str]
    ) -> dict[str, str | Unavailable]:
        errors = self._request_creation(admin, usual_names)
        renamed = {
            name: alternative_name(name) for name in errors if errors[name] is InvalidTopicError
        }
        errors |= self._request_creation(admin, list(renamed.values()))
        topics: dict[str, str | Unavailable] = {}
        for usual_name in usual_names:
            name = renamed.get(usual_name, usual_name)
            if errors[name] in (NoError, TopicAlreadyExistsError):
                topics[usual_name] = name
            else:
                topics[usual_name] = Unavailable(
                    f"Kafka refused to create it ({errors[name].__name__});"
                    " the node's log has the reason"
                )
        return topics

    def _request_creation(self, admin: KafkaAdminClient, names: list[str]) -> dict[str, type]:
        """Asks Kafka to create the topics, and returns its error class for each name.

        Kafka's messages are only logged, because they can name other tenants' topics.
        """
        if not names:
            return {}
        wanted = dict.fromkeys(names, new_topic_options(self._settings))
        errors = {}
        for topic in admin.create_topics(wanted, raise_errors=False)["topics"]:
            error = errors[topic["name"]] = for_code(topic["error_code"])
            if error not in (NoError, TopicAlreadyExistsError):
                log.warning("Kafka did not create %s: %s", topic["name"], topic["error_message"])
        return errors


def _find(admin: KafkaAdminClient, usual_names: list[str]) -> dict[str, str]:
    """Returns the topics that exist, by usual name. An alternative name wins over the usual one."""
    if not usual_names:
        return {}
    candidates = {name: name for name in usual_names}
    candidates |= {alternative_name(name): name for name in usual_names}
    described = admin.describe_topics(list(candidates))
    existing = {topic["name"] for topic in described if not topic["error_code"]}
    return {usual_name: name for name, usual_name in candidates.items() if name in existing}
