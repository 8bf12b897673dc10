"""Bounds the memory that a dispatcher uses for claimed attempts, in all and for each tenant."""

from collections import Counter

from msgspec import msgpack

from commands.dispatch.dispatch import Dispatch

_UNIT_BYTES = 1024


class Capacity:
    """Accounts for the attempts in a dispatcher's memory.

    An attempt takes one unit, and one more for each KiB of its payload and target.
    """

    def __init__(self, size: int = 80_000) -> None:
        self.left = self._size = size
        self._by_tenant: Counter[str] = Counter()
        self._by_attempt_token: dict[str, int] = {}

    def take(self, dispatch: Dispatch) -> None:
        # Each prepared request has its own copy of the URL and headers, which can come to 20 KiB.
        size = len(dispatch.payload) + len(msgpack.encode(dispatch.target))
        units = self._by_attempt_token[dispatch.token] = 1 + size // _UNIT_BYTES
        self.left -= units
        self._by_tenant[dispatch.tenant] += units

    def free(self, dispatch: Dispatch) -> None:
        units = self._by_attempt_token.pop(dispatch.token)
        self.left += units
        if held := self._by_tenant[dispatch.tenant] - units:
            self._by_tenant[dispatch.tenant] = held
        else:
            self._by_tenant.pop(dispatch.tenant)

    @property
    def allows_claiming_ahead(self) -> bool:
        """Whether more than an eighth is free. That eighth is kept for runs that are due."""
        return self.left > self._size // 8

    def is_over_its_share(self, tenant: str) -> bool:
        """Whether the tenant holds at least as many units as are left for all the others."""
        return self._by_tenant[tenant] >= self.left
