"""`tickwell serve`."""

import errno
import logging
import os
import socket
import time

import click

from infra import logs
from infra.cli.stopping import run_forever, stoppable
from infra.node.supervisor import running_node
from infra.settings import DEFAULT_HOST, DEFAULT_PORT, ROLES, Settings, SettingsError, is_loopback

_log = logging.getLogger(__name__)

port_option = click.option(
    "--port",
    type=click.IntRange(1, 65_535),
    default=DEFAULT_PORT,
    show_default=True,
    help="Port of the API and the dashboard.",
)


@click.command()
@click.option("--roles", default=",".join(ROLES), show_default=True, help="What this node does.")
@click.option("--host", default=DEFAULT_HOST, show_default=True, help="Address to listen on.")
@port_option
def serve(roles: str, host: str, port: int) -> None:
    """Run one node on the stores that the TICKWELL_* variables name.

    Any number of nodes may run each role. SIGTERM or Ctrl-C lets attempts in flight end first.
    """
    names = [name.strip().lower() for name in roles.split(",")]
    settings = Settings.from_env(os.environ, names, host, port)
    if not (is_loopback(host) or settings.checks_callers):
        raise SettingsError(
            f"--host {host!r} would let anyone who can reach it act as any tenant: set"
            " TICKWELL_TOKEN_SECRET or TICKWELL_JWKS_URL, or TICKWELL_TRUST_PROXY=true"
            " if a gateway in front checks callers"
        )
    require_free_port(host, port)
    logs.configure(settings)
    with stoppable(), running_node(settings) as node:
        _log.info("Starting on %s port %d as %s", host, port, ",".join(names))
        run_forever(node.tend)


def require_free_port(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # A node that was killed an instant ago may not have let go yet.
    deadline = time.monotonic() + 1
    while True:
        try:
            return socket.create_server((host, port), family=family).close()
        except (OSError, TypeError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise SettingsError(
                    f"cannot listen on {host!r} port {port}: {error}; change --host or --port"
                ) from error
            if time.monotonic() > deadline:
                raise SettingsError(
                    f"port {port} is in use: stop what listens there, or choose another --port"
                ) from error
        time.sleep(0.05)
