"""The identity system's public keys, from `TICKWELL_JWKS_URL`."""

import asyncio
import logging
import math
from collections.abc import Callable
from time import monotonic
from typing import Any

import jwt

from domain.errors import Unavailable

log = logging.getLogger(__name__)

# In seconds.
_FRESH_FOR = 300
_BETWEEN_FETCHES = 2
# While the key server is away, a key may have been withdrawn unseen.
_STAND_FOR = 24 * 3600


class PublishedKeys:
    def __init__(self, url: str, on_change: Callable[[], None]) -> None:
        self._client = jwt.PyJWKClient(url, cache_jwk_set=False, timeout=5)
        self._on_change = on_change
        self._entries: list[Any] = []
        self._keys: list[jwt.PyJWK] = []
        self._asked_at = self._fetched_at = -math.inf
        self._fetch: asyncio.Task[None] | None = None

    async def named(self, key_id: object) -> jwt.PyJWK:
        # An unknown name may be a new key's, but must not bring a flood of fetches.
        is_known = self._find(key_id) and not self._are_too_old()
        if monotonic() - self._asked_at > (_FRESH_FOR if is_known else _BETWEEN_FETCHES):
            if self._fetch is None or self._fetch.done():
                self._fetch = asyncio.create_task(self._fetch_keys())
            await asyncio.shield(self._fetch)
        if self._are_too_old():
            raise Unavailable("the keys that check tokens cannot be fetched; try again shortly")
        if key := self._find(key_id):
            return key
        raise jwt.InvalidKeyError("the key that signed it is not among the published ones")

    def _are_too_old(self) -> bool:
        return monotonic() - self._fetched_at > _STAND_FOR

    def _find(self, key_id: object) -> jwt.PyJWK | None:
        if key_id is None and len(self._keys) == 1:
            return self._keys[0]
        return next((key for key in self._keys if key.key_id == key_id), None)

    async def _fetch_keys(self) -> None:
        try:
            # Not `get_jwk_set`, to which a set with no usable key is an error like any other.
            entries = (await asyncio.to_thread(self._client.fetch_data))["keys"]
            if not isinstance(entries, list):
                raise TypeError('its "keys" is not a list')
        except Exception as error:
            log.warning("TICKWELL_JWKS_URL gave no key set: %r", error)
        else:
            self._fetched_at = monotonic()
            if entries != self._entries:
                self._entries = entries
                self._keys = [key for key in map(_signing_key, entries) if key]
                self._on_change()
        self._asked_at = monotonic()


def _signing_key(entry: Any) -> jwt.PyJWK | None:
    """None for an entry that is no public key for signatures. It must not spoil the others."""
    try:
        is_public = entry["kty"] != "oct" and "d" not in entry
        return jwt.PyJWK(entry) if is_public and entry.get("use") in ("sig", None) else None
    except Exception:
        log.warning("TICKWELL_JWKS_URL has a key that cannot be read; it is left out")
        return None
