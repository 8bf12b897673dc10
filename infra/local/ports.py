"""Free loopback ports."""

import random
import socket

# Below the ports that systems give to outgoing connections, one of which could otherwise take a
# server's port while it restarts.
_PORTS = range(12_000, 32_000)
_random = random.SystemRandom()
_given: set[int] = set()


def free_port() -> int:
    while True:
        port = _random.choice(_PORTS)
        if port not in _given and is_free(port):
            _given.add(port)
            return port


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
