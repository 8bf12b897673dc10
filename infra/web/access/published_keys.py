"""Fetches and caches the identity system's public keys, from `TICKWELL_JWKS_URL`."""

import asyncio
import logging
import math
from collections.abc import Callable
from time import monotonic
from typing import Any

import jwt

from domain.errors import Unavailable

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 300
_MIN_FETCH_INTERVAL_SECONDS = 2
# While the key server is unavailable, the cached keys are trusted for this long. The limit exists
# because one of them may have been withdrawn meanwhile.
_MAX_AGE_SECONDS = 24 * 3600


class PublishedKeys:
    """The cached key set. It calls `on_change` whenever a fetch brings different keys."""

    def __init__(self, url: str, on_change: Callable[[], None]) -> None:
        self._client = jwt.PyJWKClient(url, cache_jwk_set=False, timeout=5)
        self._on_change = on_change
        self._entries: list[Any] = []
        self._keys: list[jwt.PyJWK] = []
        self._asked_at = self._fetched_at = -math.inf
        self._fetch: asyncio.Task[None] | None = None

    async def get(self, key_id: object) -> jwt.PyJWK:
        """Returns the key with this id, after fetching the key set if that is due.

        Raises InvalidKeyError if there is no such key, and Unavailable if the set is too old.
        """
        # An unknown id may belong to a new key, so it causes a fetch, but only every few seconds.
        is_known = self._find(key_id) and not self._are_too_old()
        if monotonic() - self._asked_at > (
            _REFRESH_SECONDS if is_known else _MIN_FETCH_INTERVAL_SECONDS
        ):
            if self._fetch is None or self._fetch.done():
                self._fetch = asyncio.create_task(self._fetch_keys())
            await asyncio.shield(self._fetch)
        if self._are_too_old():
            raise Unavailable("the keys that check tokens cannot be fetched; try again shortly")
        if key := self._find(key_id):
            return key
        raise jwt.InvalidKeyError("the key that signed it is not among the published ones")

    def _are_too_old(self) -> bool:
        return monotonic() - self._fetched_at > _MAX_AGE_SECONDS

    def _find(self, key_id: object) -> jwt.PyJWK | None:
        if key_id is None and len(self._keys) == 1:
            return self._keys[0]
        return next((key for key in self._keys if key.key_id == key_id), None)

    async def _fetch_keys(self) -> None:
        try:
            # `get_jwk_set` would raise for an empty set, which must instead withdraw every key.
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
    """Returns the entry as a key, or None if it is unreadable or not a public signing key."""
    try:
        is_public = entry["kty"] != "oct" and "d" not in entry
        return jwt.PyJWK(entry) if is_public and entry.get("use") in ("sig", None) else None
    except Exception:
        log.warning("TICKWELL_JWKS_URL has a key that cannot be read; it is left out")
        return None
