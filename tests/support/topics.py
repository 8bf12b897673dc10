"""Reading a cluster's Kafka topics."""

from contextlib import closing

from kafka import KafkaConsumer, TopicPartition


def records_of(cluster, topic):
    """All that the topic holds by now."""
    topic = f"{cluster.env['TICKWELL_KAFKA_PREFIX']}.{topic}"
    with closing(KafkaConsumer(bootstrap_servers=cluster.env["TICKWELL_KAFKA_SERVERS"])) as reader:
        parts = [TopicPartition(topic, number) for number in reader.partitions_for_topic(topic)]
        reader.assign(parts)
        reader.seek_to_beginning()
        ends, records = reader.end_offsets(parts), []
        while any(reader.position(part) < end for part, end in ends.items()):
            records += [record for batch in reader.poll(500).values() for record in batch]
        return records
