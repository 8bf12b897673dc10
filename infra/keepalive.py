"""TCP keepalive for connections that may be silent for minutes.

Cloud NAT gateways and load balancers forget a silent connection after about four minutes, and tell
neither end. Systems send their first probe after two hours unless they are told otherwise.
"""

import socket
import sys

_PROBE_SECONDS = 30

if sys.platform == "darwin":
    _IDLE_OPTION = socket.TCP_KEEPALIVE
else:
    _IDLE_OPTION = socket.TCP_KEEPIDLE

# Each is the arguments of one `setsockopt`.
KEEPALIVE_OPTIONS = (
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, _IDLE_OPTION, _PROBE_SECONDS),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, _PROBE_SECONDS),
)
