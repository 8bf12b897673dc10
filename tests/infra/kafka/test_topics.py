from contextlib import closing
from dataclasses import replace

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

from domain.errors import Unavailable
from domain.times import DAY
from infra.kafka import topics
from infra.settings import Settings
from tests.support.stores import fresh_name


@pytest.fixture
def settings(kafka_cluster):
    return Settings.from_env(kafka_cluster.env, roles=())


def test_a_topic_gets_more_partitions_and_a_new_retention_and_keeps_its_majority(
    settings, wait_until
):
    name = topics.events_topic(settings)
    topics.migrate(
        replace(settings, kafka_partitions=6, kafka_retention_days=2, kafka_replication=3)
    )
    with closing(KafkaAdminClient(bootstrap_servers=settings.kafka_servers)) as admin:

        def config(key):
            described = admin.describe_configs(
                [ConfigResource("topic", name, [key])], config_filter="all"
            )
            return described["topic"][name][key]["value"]

        wait_until(lambda: len(admin.describe_topics([name])[0]["partitions"]) == 6)
        assert config("retention.ms") == str(2 * DAY)
        assert config("min.insync.replicas") == "1"


def test_a_retention_that_kafka_refuses_is_an_error(settings):
    with pytest.raises(Unavailable, match="did not set the retention"):
        topics.migrate(replace(settings, kafka_retention_days=-1))


def test_unset_variables_leave_the_retention_and_the_partitions(kafka_servers):
    env = {"TICKWELL_KAFKA_SERVERS": kafka_servers, "TICKWELL_KAFKA_PREFIX": fresh_name()}
    chosen = {"TICKWELL_KAFKA_PARTITIONS": "2", "TICKWELL_KAFKA_RETENTION_DAYS": "30"}
    for variables in (env | chosen, env):
        topics.migrate(settings := Settings.from_env(variables, roles=()))
    name = topics.events_topic(settings)
    with closing(KafkaAdminClient(bootstrap_servers=kafka_servers)) as admin:
        assert len(admin.describe_topics([name])[0]["partitions"]) == 2
        described = admin.describe_configs([ConfigResource("topic", name, ["retention.ms"])])
    assert described["topic"][name]["retention.ms"]["value"] == str(30 * DAY)
