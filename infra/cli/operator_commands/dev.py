"""`tickwell dev`."""

import os
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import click

from infra import logs
from infra.cli.operator_commands.serve import port_option, require_free_port
from infra.cli.operator_commands.services import data_option, kafka_option
from infra.cli.stopping import run_forever, stoppable
from infra.lifetime import python_module, spawn
from infra.local.services import Services, claimed, require_local_servers, running_in
from infra.node.supervisor import running_node
from infra.settings import DEFAULT_HOST, Settings

_DEFAULTS = {
    "TICKWELL_ALLOWED_NETWORKS": (
        "127.0.0.0/8,::1/128,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,fc00::/7"
    ),
    "TICKWELL_LOG_FORMAT": "text",
    "TICKWELL_PROCESSES": "1",
}
# Left in a shell from other work, these would point a trial at real stores.
_STORE_SETTINGS = (
    "TICKWELL_POSTGRES_",
    "TICKWELL_CELLS",
    "TICKWELL_CLICKHOUSE_",
    "TICKWELL_KAFKA_",
)


@click.command()
@data_option
@port_option
@kafka_option
def dev(data: Path, port: int, kafka: bool) -> None:
    """Run local servers, migrate them, and run a node with every role.

    Targets on loopback and private networks are allowed. Data is kept from one start to the next.
    """
    require_local_servers()
    own = {k: v for k, v in os.environ.items() if not k.startswith(_STORE_SETTINGS)}
    env = own | {name: own.get(name) or value for name, value in _DEFAULTS.items()}
    logs.configure(Settings.from_env(env, roles=()))
    with stoppable(), claimed(data):
        require_free_port(DEFAULT_HOST, port)
        click.echo(f"Starting the local servers in {data}")
        with running_in(data, kafka) as local:
            env |= local.env
            _migrate(env)
            with running_node(Settings.from_env(env, port=port)) as node:
                while not _is_ready(port):
                    local.tend()
                    node.tend()
                    time.sleep(0.1)
                click.echo(_ready_message(local, data, port))
                run_forever(local.tend, node.tend)


def _migrate(env: dict[str, str]) -> None:
    """In a process of its own, so that this one does not keep the stores' libraries loaded."""
    command = python_module("infra.cli", "migrate")
    with spawn(command, env=env, stdout=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            if code := process.wait():
                raise click.exceptions.Exit(code)
        finally:
            process.kill()


def _is_ready(port: int) -> bool:
    try:
        with closing(HTTPConnection(DEFAULT_HOST, port, timeout=2)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False


def _ready_message(local: Services, data: Path, port: int) -> str:
    node, clickhouse = f"http://{DEFAULT_HOST}:{port}", local.clickhouse
    return f"""
Tickwell is ready. Ctrl-C stops it.

  Dashboard  {node}/
  API        {node}/v1  (reference: {node}/docs)
  SQL        http://127.0.0.1:{clickhouse.port}/play  (ClickHouse, database tickwell, read-only)
             user analyst, password {clickhouse.analyst_password}
  Settings   {data / "env"}
"""
