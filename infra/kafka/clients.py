"""The configuration with which every Kafka client reaches the brokers."""

import socket
from typing import Any

from infra.keepalive import KEEPALIVE_OPTIONS
from infra.settings import Settings


def client_config(settings: Settings) -> dict[str, Any]:
    """Returns keyword arguments that producers, consumers and admin clients all accept."""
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
