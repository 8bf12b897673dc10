"""The memory that a dispatcher has for attempts, and how tenants share it."""

from collections import Counter

from commands.dispatch.dispatch import Dispatch
from domain.job.target import HttpTarget

_UNIT_BYTES = 1024


class Capacity:
    """Counts in units of one run with a small payload."""

    def __init__(self, size: int = 80_000) -> None:
        self.left = self._size = size
        self._by_tenant: Counter[str] = Counter()

    def take(self, dispatch: Dispatch) -> None:
        units = _units(dispatch)
        self.left -= units
        self._by_tenant[dispatch.tenant] += units

    def free(self, dispatch: Dispatch) -> None:
        units = _units(dispatch)
        self.left += units
        self._by_tenant[dispatch.tenant] -= units
        if not self._by_tenant[dispatch.tenant]:
            del self._by_tenant[dispatch.tenant]

    @property
    def allows_claiming_ahead(self) -> bool:
        """The last part is kept for runs that are due."""
        return self.left > self._size // 8

    def is_over_its_share(self, tenant: str) -> bool:
        """No tenant may hold more than is left for the others."""
        return self._by_tenant[tenant] >= self.left


def _units(dispatch: Dispatch) -> int:
    size, target = len(dispatch.payload), dispatch.target
    if isinstance(target, HttpTarget):
        # Each prepared request has its own copy of these, which can come to 20 KiB.
        size += len(target.url)
        for name, value in target.headers.items():
            size += len(name) + len(value)
    return 1 + size // _UNIT_BYTES
