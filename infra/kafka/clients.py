"""How every Kafka client reaches the brokers."""

import socket
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaError

from infra.keepalive import KEEPALIVE_OPTIONS
from infra.settings import Settings


def client_config(settings: Settings) -> dict[str, Any]:
    """Keyword arguments that producers, consumers and admin clients all accept."""
    config: dict[str, Any] = {
        "bootstrap_servers": settings.kafka_servers,
        "client_id": "tickwell",
        "bootstrap_timeout_ms": 5000,
        # The default of 30 s would keep a client away long after its broker is back.
        "reconnect_backoff_max_ms": 1000,
        "socket_options": [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1), *KEEPALIVE_OPTIONS],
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


class DurableProducer(KafkaProducer):  # type: ignore[misc]
    """A record counts once every replica that is in step has it."""

    def __init__(self, settings: Settings, **config: Any) -> None:
        super().__init__(
            **client_config(settings),
            acks="all",
            allow_auto_create_topics=False,
            metrics_enabled=False,
            **config,
        )

    def close(self, timeout: float | None = None, **options: Any) -> None:
        """Records that are not delivered in time are dropped. The library calls it at exit too."""
        try:
            super().close(timeout, **options)
        except KafkaError:
            # It gives up when its flush times out, and leaves its thread retrying for ever.
            self._sender.force_close()
            self._closed = True
