"""Decides whether a caller may use a route."""

from functools import lru_cache
from urllib.parse import urlsplit

from falcon.asgi import Request

from domain.constraints import show_value
from infra.settings import Settings, is_loopback
from infra.web.access.other_sites import is_from_another_site
from infra.web.protocol.problems import Forbidden, Unauthenticated
from infra.web.protocol.route import ALL_TENANTS, Route

# The tenant in the operator's access token.
OPERATOR = "*"

# Proxies and tunnels add headers whose names begin with one of these.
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
    """Checks where each request comes from, and that its access token allows the route."""

    def __init__(self, settings: Settings) -> None:
        self._local_only = not settings.checks_callers
        self._trusts_proxy = settings.trust_proxy
        self._tokens = None
        if settings.token_secret or settings.jwks_url:
            # This is imported only if needed, as its cryptography takes memory in each process.
            from infra.web.access.tokens import Tokens

            self._tokens = Tokens(settings)

    async def check(self, route: Route, request: Request, tenant: str | None) -> str | None:
        """Raises Unauthenticated or Forbidden unless the caller may use the tenant's route.

        Returns the subject of the caller's access token, if there is one.
        """
        if self._local_only:
            _reject_remote_requests(request)
        if self._has_ambient_authority(request) and is_from_another_site(request):
            raise Forbidden("this node refuses requests from other sites' pages")
        if self._tokens is None or route.scope is None:
            return None
        scheme, _, token = (request.get_header("Authorization") or "").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated("this route needs a token; send `Authorization: Bearer <token>`")
        caller = await self._tokens.caller(token.strip())
        if caller.tenant != OPERATOR:
            if route.operator_only or tenant in (None, ALL_TENANTS):
                raise Forbidden('only the operator may do this, with a token whose tenant is "*"')
            if tenant != caller.tenant:
                raise Forbidden(f"the token is for the tenant {show_value(caller.tenant)} alone")
        if route.scope not in caller.scopes:
            raise Forbidden(f'this route needs the scope "{route.scope}", which the token lacks')
        return caller.subject

    def _has_ambient_authority(self, request: Request) -> bool:
        """Tells whether a browser could be let in although the sending page has no access token.

        A gateway may admit a browser by its cookie or address, or turn a cookie into a token.
        """
        return self._local_only or self._trusts_proxy or request.get_header("Cookie") is not None


def _reject_remote_requests(request: Request) -> None:
    """Raises Forbidden for a request that came through a proxy or names a remote host.

    Listening on loopback does not keep out what a proxy or a browser on this machine relays.
    """
    for name, _ in request.scope["headers"]:
        if name.startswith(_PROXY_HEADERS):
            raise Forbidden(
                "with no tokens set up, this node refuses what comes through a proxy, as the header"
                f" {show_value(name.decode('latin-1'))} shows; set {_SETTINGS}"
            )
    host = request.get_header("Host") or "localhost"
    if not _is_local(host):
        # This stops DNS rebinding, in which a site points its own name at 127.0.0.1.
        raise Forbidden(
            "with no tokens set up, this node answers to localhost only,"
            f" not to {show_value(host)}; set {_SETTINGS}"
        )


@lru_cache(maxsize=64)
def _is_local(host: str) -> bool:
    try:
        return "@" not in host and is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
