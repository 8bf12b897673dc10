"""The node's web process: a gunicorn master, and a worker for each of `settings.processes`."""

import logging
import math
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from domain.times import SECOND
from infra.settings import Settings
from infra.web.gunicorn_worker import BACKLOG, Worker


def main(settings: Settings) -> None:
    _Server(settings).run()


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        super().__init__()

    def load_config(self) -> None:
        settings = self.settings
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        options = {
            "bind": f"{host}:{settings.port}",
            "backlog": BACKLOG,
            "workers": settings.processes,
            # On one shared socket, the first worker awake takes nearly every connection.
            "reuse_port": True,
            "worker_class": Worker,
            "asgi_loop": "uvloop",
            # The worker builds on this one. The other needs a compiler.
            "http_parser": "python",
            # Longer than load balancers keep a connection, which is up to 10 minutes. If the node
            # closed first, a request that crossed its FIN would get a 502.
            "keepalive": 620,
            # The master kills what is left after this. A worker needs a little time to close.
            "graceful_timeout": math.ceil(settings.drain / SECOND) + 3,
            "limit_request_line": 8190,
            # The tokens of some identity systems are longer than the default.
            "limit_request_field_size": 16 * 1024,
            "logger_class": _Logger,
            # It would write under the home folder.
            "control_socket_disable": True,
        }
        for name, value in options.items():
            self.cfg.set(name, value)


class _Logger(Logger):  # type: ignore[misc]
    # gunicorn would work this out again for each request.
    access_log_enabled = False

    def setup(self, cfg: Any) -> None:
        """Leave the format and the level to the node's own logging."""
        self.loglevel = logging.WARNING
        self.error_log.propagate = True
