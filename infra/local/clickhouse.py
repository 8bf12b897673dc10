"""A local ClickHouse, from its makers' wheel."""

from contextlib import closing
from http.client import HTTPConnection, HTTPException
from importlib.resources import files
from pathlib import Path
from string import Template

from infra.lifetime import python_module
from infra.local.files import write_private
from infra.local.server import Command, Server


class ClickHouse(Server):
    name = "ClickHouse"

    def __init__(self, folder: Path, config: str = "") -> None:
        """`config` is further elements for config.xml."""
        super().__init__(folder)
        self.config = config
        self.port = self._port("port")
        self.tcp_port = self._port("tcp_port")
        self.password = self._password("password")
        self.analyst_password = self._password("analyst_password")

    @property
    def url(self) -> str:
        return f"http://tickwell:{self.password}@127.0.0.1:{self.port}"

    @property
    def analyst_url(self) -> str:
        return f"http://analyst:{self.analyst_password}@127.0.0.1:{self.port}"

    def _prepare(self) -> Command:
        self._write("config.xml", http_port=self.port, tcp_port=self.tcp_port, extra=self.config)
        self._write("users.xml", password=self.password, analyst_password=self.analyst_password)
        return python_module("infra.local.clickhouse_process")

    def _write(self, name: str, **values: object) -> None:
        template = Template(files("infra.local").joinpath(f"clickhouse_{name}").read_text())
        write_private(self.folder / name, template.substitute(values))

    def _answers(self) -> bool:
        login = {"X-ClickHouse-User": "tickwell", "X-ClickHouse-Key": self.password}
        try:
            with closing(HTTPConnection("127.0.0.1", self.port, timeout=5)) as connection:
                connection.request("GET", "/?query=SELECT+1", headers=login)
                return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
