"""Bearer tokens: JWTs signed with the shared secret, or with a key of the identity system's."""

import asyncio
import logging
import math
import time
from dataclasses import dataclass
from typing import Any, get_args

import jwt

from domain.refusals import Unavailable
from infra.settings import Settings
from infra.web.problems import Unauthenticated
from infra.web.routes import Scope

log = logging.getLogger(__name__)

# In seconds.
_CLOCK_SKEW = 5
_PUBLISHED_KEY_TRUSTED_FOR = 60
_KEYS_FRESH_FOR = 300
_BETWEEN_FETCHES = 2

_MOST_REMEMBERED = 25_000


@dataclass(frozen=True, slots=True)
class Caller:
    tenant: str
    scopes: frozenset[str]
    trusted_until: float


class Tokens:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._keys = _KeySet(settings.jwks_url) if settings.jwks_url else None
        # Checking a signature costs as much as the rest of a request.
        self._remembered: dict[str, Caller] = {}

    async def caller(self, token: str) -> Caller:
        caller = self._remembered.get(token)
        if caller is None or caller.trusted_until <= time.time():
            caller = await self._verify(token)
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[token] = caller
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
                leeway=_CLOCK_SKEW,
                options={"verify_aud": bool(self._settings.token_audience), "verify_sub": False},
            )
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            raise Unauthenticated(f"the token is refused ({error!s:.200}); get a new one") from None
        # A published key may be withdrawn. The shared secret lasts as long as the process.
        return _caller(claims, math.inf if algorithm == "HS256" else _PUBLISHED_KEY_TRUSTED_FOR)

    async def _key(self, header: dict[str, Any]) -> tuple[Any, str]:
        """The key decides the algorithm, so that a public key never serves as a shared secret."""
        if header.get("alg") == "HS256" and self._settings.token_secret:
            return self._settings.token_secret, "HS256"
        if self._keys is None:
            raise jwt.InvalidAlgorithmError("it must be signed with HS256")
        key = await self._keys.named(header.get("kid"))
        return key, key.algorithm_name


def _caller(claims: dict[str, Any], trusted_for: float) -> Caller:
    tenant, scopes = claims.get("tenant"), claims.get("scope", list(get_args(Scope)))
    if not (isinstance(tenant, str) and tenant):
        raise Unauthenticated('the token has no "tenant" claim; it must name a tenant, or be "*"')
    words = scopes.split() if isinstance(scopes, str) else scopes
    if not (isinstance(words, list) and all(isinstance(word, str) for word in words)):
        raise Unauthenticated('the token\'s "scope" claim must be words, such as "read write"')
    until = min(time.time() + trusted_for, int(claims.get("exp", 2**53)))
    return Caller(tenant, frozenset(word.lower() for word in words), until)


class _KeySet:
    """The identity system's public keys. While it is away, the last ones fetched stand."""

    def __init__(self, url: str) -> None:
        self._client = jwt.PyJWKClient(url, cache_jwk_set=False, timeout=5)
        self._keys: list[jwt.PyJWK] | None = None
        self._fetched_at = -math.inf
        self._fetch: asyncio.Task[None] | None = None

    async def named(self, key_id: object) -> jwt.PyJWK:
        # An unknown name may be a new key's, but must not bring a flood of fetches.
        fresh_for = _KEYS_FRESH_FOR if self._find(key_id) else _BETWEEN_FETCHES
        if time.monotonic() - self._fetched_at > fresh_for:
            if self._fetch is None or self._fetch.done():
                self._fetch = asyncio.create_task(self._fetch_keys())
            await asyncio.shield(self._fetch)
        if self._keys is None:
            raise Unavailable("the keys that check tokens cannot be fetched; try again shortly")
        if key := self._find(key_id):
            return key
        raise jwt.InvalidKeyError("the key that signed it is not among the published ones")

    def _find(self, key_id: object) -> jwt.PyJWK | None:
        keys = self._keys or []
        if key_id is None and len(keys) == 1:
            return keys[0]
        return next((key for key in keys if key.key_id == key_id), None)

    async def _fetch_keys(self) -> None:
        try:
            published = await asyncio.to_thread(self._client.get_jwk_set)
            self._keys = [
                key
                for key in published.keys
                if key.key_type != "oct" and key.public_key_use in ("sig", None)
            ]
        except Exception as error:
            log.warning("TICKWELL_JWKS_URL gave no keys: %s", error)
        self._fetched_at = time.monotonic()
