"""Tells the requests that another site's page had a browser send."""

import re
from collections.abc import Iterator

from falcon.asgi import Request

_DEFAULT_PORT = re.compile(r":(80|443)$")


def is_from_another_site(request: Request) -> bool:
    """Following a link does not count, since it changes nothing and the other page sees nothing."""
    site = request.get_header("Sec-Fetch-Site")
    if site == "same-origin":
        # The browser knows best: a gateway may have rewritten `Host`.
        return False
    origin = request.get_header("Origin")
    if origin is not None and _plain(origin.partition("://")[2]) not in _own_hosts(request):
        return True
    follows_link = request.method == "GET" and request.get_header("Sec-Fetch-Dest") == "document"
    return site not in (None, "none") and not follows_link


def _own_hosts(request: Request) -> Iterator[str]:
    """The names under which the browser may have reached the node. A page can set none of them."""
    hosts = [request.get_header("Host"), *(hop.host for hop in request.forwarded or ())]
    hosts += (request.get_header("X-Forwarded-Host") or "").split(",")
    return (plain for host in hosts if host and (plain := _plain(host)))


def _plain(host: str) -> str:
    return _DEFAULT_PORT.sub("", host.strip().lower())
