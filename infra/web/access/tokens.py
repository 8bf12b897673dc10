"""Verifies access tokens: JWTs signed with the shared secret or by the identity system."""

import math
import time
from dataclasses import dataclass
from typing import Any

import jwt

from infra.settings import Settings
from infra.web.access.claims import read_scopes, read_subject, read_tenant
from infra.web.access.published_keys import PublishedKeys
from infra.web.protocol.problems import Unauthenticated

_CLOCK_SKEW_SECONDS = 5
_PUBLISHED_KEY_TRUST_SECONDS = 60

_MAX_CACHED_TOKENS = 25_000


@dataclass(frozen=True, slots=True)
class Caller:
    """What a verified access token says. After `trusted_until` it must be verified again."""

    tenant: str
    scopes: frozenset[str]
    subject: str | None
    trusted_until: float


class Tokens:
    """Verifies access tokens, and caches the results."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Results are cached, because checking a signature costs as much as the rest of a request.
        self._verified: dict[str, Caller] = {}
        url = settings.jwks_url
        self._keys = PublishedKeys(url, on_change=self._verified.clear) if url else None

    async def caller(self, token: str) -> Caller:
        """Returns the token's tenant and scopes. Raises Unauthenticated if it is not valid."""
        caller = self._verified.get(token)
        if caller is None or caller.trusted_until <= time.time():
            caller = await self._verify(token)
            if len(self._verified) >= _MAX_CACHED_TOKENS:
                self._verified.clear()
            self._verified[token] = caller
        return caller

    async def _verify(self, token: str) -> Caller:
        try:
            key, algorithm = await self._key(jwt.get_unverified_header(token))
            claims = jwt.decode(
                token,
                key,
                algorithms=[algorithm],
                audience=self._settings.token_audience,
                issuer=self._settings.token_issuer,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"verify_aud": bool(self._settings.token_audience), "verify_sub": False},
            )
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            raise Unauthenticated(f"the token is refused ({error!s:.200}); get a new one") from None
        by_secret = algorithm == "HS256"
        # A published key may be withdrawn. The shared secret lasts as long as the process.
        trusted_for = math.inf if by_secret else _PUBLISHED_KEY_TRUST_SECONDS
        return Caller(
            read_tenant(claims, self._settings.token_tenant_claim),
            read_scopes(claims, self._settings.token_scope_claim, by_secret=by_secret),
            read_subject(claims),
            min(time.time() + trusted_for, int(claims.get("exp", 2**53))),
        )

    async def _key(self, header: dict[str, Any]) -> tuple[Any, str]:
        """Returns the key and the algorithm with which to verify a token that has this header.

        The key decides the algorithm, so that a public key is never used as a shared secret.
        """
        if header.get("alg") == "HS256" and self._settings.token_secret:
            return self._settings.token_secret, "HS256"
        if self._keys is None:
            raise jwt.InvalidAlgorithmError("it must be signed with HS256")
        key = await self._keys.get(header.get("kid"))
        return key, key.algorithm_name
