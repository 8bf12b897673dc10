from contextlib import closing

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from infra.local.kafka import Kafka


def test_records_survive_a_crash_and_the_address_stays(tmp_path):
    # A broker that crashed is let back in once its session has run out.
    session = {"broker.session.timeout.ms": "4000", "broker.heartbeat.interval.ms": "500"}
    with Kafka(tmp_path, session) as kafka:
        servers = kafka.servers
        with closing(KafkaAdminClient(bootstrap_servers=servers)) as admin:
            topic = {"kept": {"num_partitions": 1, "replication_factor": 1}}
            admin.create_topics(topic, wait_for_metadata=True)
        with closing(KafkaProducer(bootstrap_servers=servers)) as producer:
            producer.send("kept", b"seven").get(60)

        kafka.kill()
        kafka.start()

        options = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 60_000}
        with closing(KafkaConsumer(bootstrap_servers=servers, **options)) as consumer:
            consumer.assign([TopicPartition("kept", 0)])
            assert next(consumer).value == b"seven"
