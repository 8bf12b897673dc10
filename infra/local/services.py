"""The local servers together, in one data folder."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from infra.local.clickhouse import ClickHouse
from infra.local.errors import LocalError
from infra.local.files import lock_within, write_private
from infra.local.kafka import Kafka
from infra.local.postgres import Postgres
from infra.local.server import Server

_FORMAT = "1"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Services:
    postgres: Postgres
    clickhouse: ClickHouse
    kafka: Kafka | None

    @property
    def servers(self) -> list[Server]:
        return [server for server in (self.postgres, self.clickhouse, self.kafka) if server]

    @property
    def env(self) -> dict[str, str]:
        return {
            "TICKWELL_POSTGRES_URL": self.postgres.url,
            "TICKWELL_CLICKHOUSE_URL": self.clickhouse.url,
            "TICKWELL_ANALYST_URL": self.clickhouse.analyst_url,
            **({"TICKWELL_KAFKA_SERVERS": self.kafka.servers} if self.kafka else {}),
        }

    def tend(self) -> None:
        """Start again a server that has died."""
        for server in self.servers:
            if not server.running:
                _log.warning("%s has ended; starting it again", server.name)
                server.start()


def require_local_servers() -> None:
    if not find_spec("chdb"):
        raise LocalError(
            "this installation has no local servers, as the container image has none:"
            " use `tickwell serve` with stores of your own, or docker/compose.yml"
        )


@contextmanager
def running_services(folder: Path, kafka: bool) -> Iterator[Services]:
    require_local_servers()
    with claimed(folder), running_in(folder, kafka) as services:
        yield services


@contextmanager
def running_in(folder: Path, kafka: bool) -> Iterator[Services]:
    """In a claimed folder. `folder/env` exists only while the servers that it names answer."""
    (folder / "env").unlink(missing_ok=True)
    services = Services(
        Postgres(folder / "postgres"),
        ClickHouse(folder / "clickhouse"),
        Kafka(folder / "kafka") if kafka else None,
    )
    with ExitStack() as stack:
        for server in services.servers:
            stack.callback(server.stop)
            server.launch()
        for server in services.servers:
            server.wait()
        stack.callback((folder / "env").unlink, missing_ok=True)
        write_private(folder / "env", "".join(f"{k}={v}\n" for k, v in services.env.items()))
        yield services


def read_env(folder: Path) -> dict[str, str]:
    return dict(line.split("=", 1) for line in (folder / "env").read_text().splitlines())


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """The folder, made if need be, for this process alone."""
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            # A process that was killed an instant ago may not have let go yet.
            if not lock_within(descriptor, seconds=1):
                raise LocalError(
                    f"{folder} is in use by another `tickwell dev` or `tickwell services`:"
                    " stop that one, or choose another --data"
                )
            _check_format(folder)
        except OSError as error:
            raise LocalError(
                f"cannot keep data in {folder} ({error.strerror}): choose another --data"
            ) from error
        yield


def _check_format(folder: Path) -> None:
    marker = folder / "format"
    if not marker.exists():
        write_private(marker, _FORMAT + "\n")
    elif (found := marker.read_text(errors="replace").strip()) != _FORMAT:
        raise LocalError(
            f"{folder} holds data of format {found[:20]!r}, and this release reads {_FORMAT!r}:"
            " use the release that wrote it, or choose another --data"
        )
