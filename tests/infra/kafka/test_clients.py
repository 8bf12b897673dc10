import socket
from contextlib import closing

from kafka import KafkaAdminClient

from infra.kafka.clients import client_config
from infra.keepalive import KEEPALIVE_OPTIONS
from infra.settings import Settings


def test_connections_to_brokers_are_probed_while_they_are_silent(kafka_servers, monkeypatch):
    options, set_option = set(), socket.socket.setsockopt

    def noted(connection, *option):
        options.add(option)
        set_option(connection, *option)

    monkeypatch.setattr(socket.socket, "setsockopt", noted)
    settings = Settings(kafka_servers=tuple(kafka_servers.split(",")))
    with closing(KafkaAdminClient(**client_config(settings))) as admin:
        admin.describe_cluster()
    assert options >= {*KEEPALIVE_OPTIONS, (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)}
