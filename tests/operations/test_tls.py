"""The stores over TLS, with logins."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from infra.local.kafka import Kafka
from infra.local.ports import free_port
from tests.operations.servers import TlsFront, certificate
from tests.operations.trial import runs_a_job
from tests.support.command import refusal
from tests.support.node import Cluster

USER, PASSWORD = "tickwell", "correct-horse"
_LOGIN = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    """The settings for each protected listener of one broker."""
    folder = tmp_path_factory.mktemp("kafka")
    (server, server_key), (client, client_key) = (
        certificate(folder, n) for n in ("broker", "node")
    )
    (folder / "both.pem").write_text(server_key.read_text() + server.read_text())
    broker, ports = Kafka(folder), {"SSL": free_port(), "SASL_SSL": free_port()}
    listeners = ",".join(
        f"{name}://127.0.0.1:{port}" for name, port in {"PLAINTEXT": broker.port, **ports}.items()
    )
    scram, jaas = f"{_LOGIN}.scram.ScramLoginModule required;", "sasl.jaas.config"
    plain = f'{_LOGIN}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
    broker.config = {
        "listeners": f"{listeners},CONTROLLER://127.0.0.1:{broker.controller_port}",
        "advertised.listeners": listeners,
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL"
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "both.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": client,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        f"listener.name.sasl_ssl.plain.{jaas}": plain,
        f"listener.name.sasl_ssl.scram-sha-256.{jaas}": scram,
        f"listener.name.sasl_ssl.scram-sha-512.{jaas}": scram,
    }
    own = {
        "SSL": {"TICKWELL_KAFKA_CERT_FILE": client, "TICKWELL_KAFKA_KEY_FILE": client_key},
        "SASL_SSL": {"TICKWELL_KAFKA_USERNAME": USER, "TICKWELL_KAFKA_PASSWORD": PASSWORD},
    }
    with broker:
        with closing(KafkaAdminClient(bootstrap_servers=broker.servers)) as admin:
            for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
                login = UserScramCredentialUpsertion(USER, mechanism, PASSWORD)
                admin.alter_user_scram_credentials([login])
        yield {
            name: own[name]
            | {
                "TICKWELL_KAFKA_SERVERS": f"127.0.0.1:{port}",
                "TICKWELL_KAFKA_SECURITY_PROTOCOL": name,
                "TICKWELL_KAFKA_CA_FILE": server,
            }
            for name, port in ports.items()
        }
        broker.kill()


@pytest.fixture
def clickhouse(clickhouse_url, tmp_path):
    """The local server cannot listen for HTTPS itself."""
    port = urlsplit(clickhouse_url).port
    with TlsFront(tmp_path / "nginx", port) as front:
        url = clickhouse_url.replace("http:", "https:").replace(f":{port}/", f":{front.port}/")
        yield {"TICKWELL_CLICKHOUSE_URL": url, "TICKWELL_CLICKHOUSE_CA_FILE": front.certificate}


def test_a_whole_node_works_over_tls_with_a_login(kafka, clickhouse, postgres_url, tmp_path):
    env = kafka["SASL_SSL"] | clickhouse | {"TICKWELL_POSTGRES_URL": postgres_url}
    env["TICKWELL_KAFKA_SASL_MECHANISM"] = "scram-sha-512"
    with Cluster(tmp_path, env) as cluster:
        node = cluster.migrate().start()
        runs_a_job(node, {"type": "kafka", "topic": "reports"})
        assert PASSWORD not in node.log


@pytest.mark.parametrize(
    ("protocol", "mechanism"), [("SSL", None), ("SASL_SSL", "plain"), ("SASL_SSL", "scram-sha-256")]
)
def test_kafka_takes_each_other_kind_of_login(kafka, protocol, mechanism, tmp_path):
    Cluster(tmp_path, kafka[protocol] | {"TICKWELL_KAFKA_SASL_MECHANISM": mechanism}).migrate()


def test_a_refused_login_or_certificate_is_pointed_to(kafka, clickhouse):
    mistakes = [
        kafka["SASL_SSL"] | {"TICKWELL_KAFKA_PASSWORD": "hunter2"},
        kafka["SASL_SSL"] | {"TICKWELL_KAFKA_CA_FILE": None},
        clickhouse | {"TICKWELL_CLICKHOUSE_CA_FILE": None},
    ]
    # At once, since Kafka's client tries for some seconds.
    with ThreadPoolExecutor() as threads:
        password, *untrusted = threads.map(lambda env: refusal("migrate", env=env), mistakes)
    assert "login" in password
    assert "hunter2" not in password
    assert all("certificate" in line for line in untrusted)
