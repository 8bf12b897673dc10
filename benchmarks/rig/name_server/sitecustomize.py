"""Answers for the names under `.test`, in each Python process with this folder on its PYTHONPATH.

Those that begin with `hung` fail after half a minute, and the others are loopback.
"""

import socket
import time

_getaddrinfo = socket.getaddrinfo


def _look_up(host, *arguments, **options):
    if isinstance(host, str) and host.endswith(".test"):
        if host.startswith("hung"):
            time.sleep(30)
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        host = "127.0.0.1"
    return _getaddrinfo(host, *arguments, **options)


socket.getaddrinfo = _look_up
