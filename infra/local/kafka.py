"""A local Apache Kafka broker, which is its own controller."""

import secrets
from collections.abc import Mapping
from pathlib import Path

from infra.local.files import write_private
from infra.local.kafka_programs import class_path, java
from infra.local.server import Command, Server

# The quick compiler and the serial collector: half the start-up time, and no busy threads after.
_JVM = ["-Xms64m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
_LOGGING = """\
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d %p %m%n
rootLogger=WARN, out
logger.start.name=kafka.server.KafkaRaftServer
logger.start.level=INFO
"""


class Kafka(Server):
    name = "Kafka"

    def __init__(
        self, folder: Path, config: Mapping[str, str] | None = None, node_id: int = 1
    ) -> None:
        """`config` is further broker properties."""
        super().__init__(folder)
        self.config = dict(config or {})
        self.node_id = node_id
        self.port = self._port("port")
        self.controller_port = self._port("controller_port")
        self._brokers = [self]

    @classmethod
    def cluster(
        cls, folder: Path, size: int, config: Mapping[str, str] | None = None
    ) -> list["Kafka"]:
        """Brokers that form one cluster. `launch` them all, then `wait` for each."""
        brokers = [cls(folder / str(number), config, number) for number in range(1, size + 1)]
        for broker in brokers:
            broker._brokers = brokers
        return brokers

    @property
    def servers(self) -> str:
        """The whole cluster, as TICKWELL_KAFKA_SERVERS takes it."""
        return ",".join(f"127.0.0.1:{broker.port}" for broker in self._brokers)

    def _prepare(self) -> Command:
        properties = "".join(f"{name}={value}\n" for name, value in self._properties().items())
        write_private(self.folder / "server.properties", properties)
        write_private(self.folder / "log4j2.properties", _LOGGING)
        logging = "-Dlog4j2.configurationFile=log4j2.properties"
        jvm: Command = [java(), *_JVM, logging, "-cp", class_path()]
        if not (self.folder / "data" / "meta.properties").exists():
            cluster_id = self._brokers[0]._remember("cluster_id", _cluster_id)
            options = ["--cluster-id", cluster_id, "--config", "server.properties"]
            self._run([*jvm, "kafka.tools.StorageTool", "format", *options])
        return [*jvm, "kafka.Kafka", "server.properties"]

    def _properties(self) -> dict[str, object]:
        replicas = min(len(self._brokers), 3)
        voters = (f"{each.node_id}@127.0.0.1:{each.controller_port}" for each in self._brokers)
        listener = f"PLAINTEXT://127.0.0.1:{self.port}"
        return {
            "process.roles": "broker,controller",
            "node.id": self.node_id,
            # A fixed list, which unlike a dynamic quorum is not stored: the ports may change.
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listener},CONTROLLER://127.0.0.1:{self.controller_port}",
            "advertised.listeners": listener,
            "inter.broker.listener.name": "PLAINTEXT",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "log.dirs": "data",
            "auto.create.topics.enable": "false",
            "default.replication.factor": replicas,
            "min.insync.replicas": replicas // 2 + 1,
            "offsets.topic.replication.factor": replicas,
            "offsets.topic.num.partitions": 4,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": replicas // 2 + 1,
            "group.initial.rebalance.delay.ms": 0,
            "num.network.threads": 2,
            "num.io.threads": 2,
            "log.cleaner.dedupe.buffer.size": 8 * 2**20,
            **self.config,
        }

    def _answers(self) -> bool:
        # The port opens well before the broker serves; this line comes once it does.
        return b"Kafka Server started" in self.log.read_bytes()


def _cluster_id() -> str:
    """16 bytes in URL-safe base64. A leading dash would be read as an option."""
    return "t" + secrets.token_urlsafe(16)[1:]
