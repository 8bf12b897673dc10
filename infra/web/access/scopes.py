"""Who may call a route."""

from functools import lru_cache
from urllib.parse import urlsplit

from falcon.asgi import Request

from infra.settings import Settings, is_loopback
from infra.web.access.other_sites import is_from_another_site
from infra.web.protocol.problems import Forbidden, Unauthenticated
from infra.web.protocol.route import ALL_TENANTS, Route
from infra.web.schemas.fields import shown

OPERATOR = "*"

# The beginnings of the names of headers that proxies and tunnels add.
_PROXY_HEADERS = (
    b"forwarded",
    b"x-forwarded",
    b"via",
    b"x-real-ip",
    b"x-client-ip",
    b"true-client-ip",
    b"cf-connecting-ip",
    b"x-envoy-",
)
_SETTINGS = "TICKWELL_TOKEN_SECRET, TICKWELL_JWKS_URL or TICKWELL_TRUST_PROXY"


class Access:
    def __init__(self, settings: Settings) -> None:
        self._local_only = not settings.checks_callers
        self._trusts_proxy = settings.trust_proxy
        self._tokens = None
        if settings.token_secret or settings.jwks_url:
            from infra.web.access.tokens import (
                Tokens,  # Its cryptography takes memory in each process.
            )

            self._tokens = Tokens(settings)

    async def check(self, route: Route, request: Request, tenant: str | None) -> None:
        if self._local_only:
            _refuse_other_machines(request)
        if self._may_be_let_in_unasked(request) and is_from_another_site(request):
            raise Forbidden("this node refuses requests from other sites' pages")
        if self._tokens is None or route.scope is None:
            return
        scheme, _, token = (request.get_header("Authorization") or "").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated("this route needs a token; send `Authorization: Bearer <token>`")
        caller = await self._tokens.caller(token.strip())
        if caller.tenant != OPERATOR:
            if route.operator_only or tenant in (None, ALL_TENANTS):
                raise Forbidden('only the operator may do this, with a token whose tenant is "*"')
            if tenant != caller.tenant:
                raise Forbidden(f"the token is for the tenant {shown(caller.tenant)} alone")
        if route.scope not in caller.scopes:
            raise Forbidden(f'this route needs the scope "{route.scope}", which the token lacks')

    def _may_be_let_in_unasked(self, request: Request) -> bool:
        """Whether a browser would get in with no token from the page that sends the request.

        A gateway lets it in by a cookie or its address, and may turn a cookie into a bearer token.
        """
        return self._local_only or self._trusts_proxy or request.get_header("Cookie") is not None


def _refuse_other_machines(request: Request) -> None:
    """Listening on loopback does not keep out what a proxy or a browser on this machine relays."""
    for name, _ in request.scope["headers"]:
        if name.startswith(_PROXY_HEADERS):
            raise Forbidden(
                "with no tokens set up, this node refuses what comes through a proxy, as the header"
                f" {shown(name.decode('latin-1'))} shows; set {_SETTINGS}"
            )
    host = request.get_header("Host") or "localhost"
    if not _is_local(host):
        # A page can point a name of its own at 127.0.0.1, and is then of the same origin.
        raise Forbidden(
            f"with no tokens set up, this node answers to localhost only, not to {shown(host)};"
            f" set {_SETTINGS}"
        )


@lru_cache(maxsize=64)
def _is_local(host: str) -> bool:
    try:
        return "@" not in host and is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
