"""Detects cross-site requests: those that a browser sends for a page of another site."""

import re
from collections.abc import Iterator

from falcon.asgi import Request

_DEFAULT_PORT = re.compile(r":(80|443)$")


def is_from_another_site(request: Request) -> bool:
    """Tells whether a browser sent the request for a page of another site.

    Following a link does not count, since it changes nothing and the other page sees nothing.
    """
    site = request.get_header("Sec-Fetch-Site")
    if site == "same-origin":
        # The browser's own verdict is trusted over `Host`, which a gateway may have rewritten.
        return False
    origin = request.get_header("Origin")
    if origin is not None and _normalize_host(origin.partition("://")[2]) not in _own_hosts(
        request
    ):
        return True
    follows_link = request.method == "GET" and request.get_header("Sec-Fetch-Dest") == "document"
    return site not in (None, "none") and not follows_link


def _own_hosts(request: Request) -> Iterator[str]:
    """Yields the hosts by which the browser may have reached the node. No page can forge them."""
    hosts = [request.get_header("Host"), *(hop.host for hop in request.forwarded or ())]
    hosts += (request.get_header("X-Forwarded-Host") or "").split(",")
    return (name for host in hosts if host and (name := _normalize_host(host)))


def _normalize_host(host: str) -> str:
    return _DEFAULT_PORT.sub("", host.strip().lower())
