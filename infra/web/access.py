"""Who may call a route."""

from functools import lru_cache
from urllib.parse import urlsplit

from falcon.asgi import Request

from infra.settings import Settings, is_loopback
from infra.web.fields import shown
from infra.web.problems import Forbidden, Unauthenticated
from infra.web.routes import ALL_TENANTS, Route

OPERATOR = "*"


class Access:
    def __init__(self, settings: Settings) -> None:
        self._local_only = not settings.checks_callers
        self._tokens = None
        if settings.token_secret or settings.jwks_url:
            from infra.web.tokens import Tokens  # Its cryptography takes memory in each process.

            self._tokens = Tokens(settings)

    async def check(self, route: Route, request: Request, tenant: str | None) -> None:
        if self._local_only:
            _refuse_other_sites(request)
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


def _refuse_other_sites(request: Request) -> None:
    """Listening on loopback keeps other machines out, but not the pages in this one's browser."""
    host = request.get_header("Host") or "localhost"
    if not _is_local(host):
        # A page can point a name of its own at 127.0.0.1, and is then of the same origin.
        raise Forbidden(
            f"with no tokens set up, this node answers to localhost only, not to {shown(host)};"
            " set TICKWELL_TOKEN_SECRET, TICKWELL_JWKS_URL or TICKWELL_TRUST_PROXY"
        )
    origin = request.get_header("Origin")
    from_elsewhere = request.get_header("Sec-Fetch-Site") in ("cross-site", "same-site")
    follows_link = request.method == "GET" and request.get_header("Sec-Fetch-Dest") == "document"
    if origin not in (None, f"http://{host}") or (from_elsewhere and not follows_link):
        raise Forbidden("with no tokens set up, this node refuses requests from other sites' pages")


@lru_cache(maxsize=64)
def _is_local(host: str) -> bool:
    try:
        return "@" not in host and is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
