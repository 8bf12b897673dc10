"""How every Kafka client reaches the brokers."""

from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaError

from infra.settings import Settings


def client_config(settings: Settings) -> dict[str, Any]:
    """Keyword arguments that producers, consumers and admin clients all accept."""
    config: dict[str, Any] = {
        "bootstrap_servers": settings.kafka_servers,
        "client_id": "tickwell",
        "bootstrap_timeout_ms": 5000,
        # The default of 30 s would keep a client away long after its broker is back.
        "reconnect_backoff_max_ms": 1000,
        "security_protocol": settings.kafka_security_protocol,
        "ssl_cafile": settings.kafka_ca_file,
        "ssl_certfile": settings.kafka_cert_file,
        "ssl_keyfile": settings.kafka_key_file,
    }
    if settings.kafka_security_protocol.startswith("SASL"):
        config["sasl_mechanism"] = settings.kafka_sasl_mechanism
        config["sasl_plain_username"] = settings.kafka_username
        config["sasl_plain_password"] = settings.kafka_password
    return config


def close_producer(producer: KafkaProducer, seconds: float) -> None:
    """Records that are not delivered by then are dropped."""
    try:
        producer.close(timeout=seconds)
    except KafkaError:
        # The library gives up when its flush times out, and leaves its thread retrying for ever.
        producer._sender.force_close()
        producer._closed = True
