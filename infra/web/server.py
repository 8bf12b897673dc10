"""The entry point of a node's web server: a gunicorn master with `settings.processes` workers."""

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
            # Each worker gets its own socket. On a shared one, one worker takes most connections.
            "reuse_port": True,
            "worker_class": Worker,
            "asgi_loop": "uvloop",
            # `gunicorn_connection.py` extends this parser. The C one would need a compiler.
            "http_parser": "python",
            # This outlasts the 10 minutes for which a load balancer may keep an idle connection. If
            # the node closed it first, a request that was already on its way would get a 502.
            "keepalive": 620,
            # The master kills a worker after this long. The extra seconds are for closing stores.
            "graceful_timeout": math.ceil(settings.drain / SECOND) + 3,
            "limit_request_line": 8190,
            # The access tokens of some identity systems are longer than gunicorn's default allows.
            "limit_request_field_size": 16 * 1024,
            # gunicorn gets no log handler of its own.
            "errorlog": None,
            "loglevel": "warning",
            "logger_class": _Logger,
            # The control socket would be created under the home folder.
            "control_socket_disable": True,
        }
        for name, value in options.items():
            self.cfg.set(name, value)


class _Logger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        """Passes gunicorn's messages on to the node's own log handler."""
        super().setup(cfg)
        logging.getLogger("gunicorn.error").propagate = True
