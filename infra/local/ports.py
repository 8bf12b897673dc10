"""Free loopback ports."""

import random
import socket

# Below the ports that systems give to outgoing connections, one of which could otherwise take a
# server's port while it restarts.
_PORTS = range(12_000, 32_000)
_random = random.SystemRandom()
_reservations: dict[int, socket.socket] = {}


def free_port() -> int:
    while True:
        port = _random.choice(_PORTS)
        if port not in _reservations and reserve(port):
            return port


def reserve(port: int) -> bool:
    """Keeps `free_port` in other processes off the port until this one ends. False if it is taken.

    A server binds its port some seconds after the choice, and lets go of it while it restarts. The
    reservation is the UDP port of the same number, which is not in the server's way.
    """
    if port not in _reservations:
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            reservation.bind(("127.0.0.1", port))
        except OSError:
            reservation.close()
            return False
        _reservations[port] = reservation
    return _is_free(port)


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
