"""A local Postgres, as durable as a production one."""

import os
import shutil
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import psycopg
from psycopg import sql

from infra.local.files import write_private
from infra.local.postgres_programs import account, postgres_bin
from infra.local.server import Command, Server

_USER = _DATABASE = "tickwell"
_CONFIG = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "max_connections": "300",
    "fsync": "on",
    "synchronous_commit": "on",
    "shared_buffers": "512MB",
    "work_mem": "16MB",
    "wal_buffers": "32MB",
    "wal_compression": "off",
    "max_wal_size": "4GB",
    "checkpoint_timeout": "15min",
    "random_page_cost": "1.1",
    "jit": "off",
    "timezone": "UTC",
    # A failed statement's text or row may hold a payload.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}


class Postgres(Server):
    name = "Postgres"
    stop_signal = signal.SIGINT  # "fast": SIGTERM would wait for clients to leave
    orphan_signal = signal.SIGQUIT  # unlike SIGKILL, it frees the shared memory

    def __init__(
        self,
        folder: Path,
        config: Mapping[str, str] | None = None,
        standby_of: "Postgres | None" = None,
    ) -> None:
        """A standby begins as a copy of its running primary, and streams from it as "standby"."""
        super().__init__(folder)
        self.config = {**_CONFIG, **(config or {})}
        self.port = self._port("port")
        self.password: str = standby_of.password if standby_of else self._password("password")
        self._primary = standby_of

    @property
    def url(self) -> str:
        return self.url_of(_DATABASE)

    def url_of(self, database: str) -> str:
        return f"postgresql://{_USER}:{self.password}@127.0.0.1:{self.port}/{database}"

    def wait(self) -> Self:
        super().wait()
        with psycopg.connect(self.url_of("postgres"), autocommit=True) as connection:
            found = connection.execute("SELECT FROM pg_database WHERE datname = %s", [_DATABASE])
            if not found.rowcount:
                connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(_DATABASE)))
        return self

    def _prepare(self) -> Command:
        data = self.folder / "data"
        self._hand_over(self.folder)
        if not data.exists():
            self._create(data)
        # We hold the folder's lock, so the process named there is gone, whoever has its id now.
        (data / "postmaster.pid").unlink(missing_ok=True)
        programs = postgres_bin(int((data / "PG_VERSION").read_text()))
        options = [f"--{name}={value}" for name, value in self.config.items()]
        return [programs / "postgres", "-D", self._reach(data), f"--port={self.port}", *options]

    def _create(self, data: Path) -> None:
        """Under another name first, so that an interrupted start leaves no half of a cluster."""
        draft = self.folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        if self._primary:
            source = self._primary.url + "?application_name=standby"
            copy = ["--dbname", source, "--write-recovery-conf", "--checkpoint=fast"]
            self._run([postgres_bin() / "pg_basebackup", "-D", self._reach(draft), *copy])
        else:
            password = self.folder / "password"
            write_private(password, self.password)
            self._hand_over(password)
            login = ["-U", _USER, "--auth=scram-sha-256", f"--pwfile={self._reach(password)}"]
            text = ["--encoding=UTF8", "--locale=C"]
            # Commits wait while a new segment is filled with zeros: 35 ms for the usual 16 MB.
            options = [*login, *text, "--wal-segsize=4"]
            self._run([postgres_bin() / "initdb", "-D", self._reach(draft), *options])
            password.unlink()
        draft.rename(data)

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.url_of("postgres"), connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True

    def _process_options(self) -> dict[str, Any]:
        return {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}, **account()}

    def _hand_over(self, path: Path) -> None:
        if owner := account():
            os.chown(path, owner["user"], owner["group"])

    def _reach(self, path: Path) -> Path:
        """The folder's parents may be closed to Postgres's user; its open descriptor is not."""
        return Path(f"/proc/self/fd/{self._descriptor}", path.name) if account() else path
