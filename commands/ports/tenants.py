"""The ports for tenants, their throttles, and the limits that both put on claims."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

from domain.limits import Limits, Meter
from domain.tenant import Tenant
from domain.throttle import Throttle


class Tenants(Protocol):
    """The present state of each tenant, by name."""

    def read(self, names: Collection[str]) -> dict[str, Tenant]: ...
    def lock(self, name: str) -> None: ...


class Throttles(Protocol):
    """The present state of each throttle, by stream id."""

    def read(self, stream: str, *, lock: bool = False) -> Throttle | None: ...

    def lock_existing(self, streams: Collection[str]) -> set[str]:
        """Returns the throttles that exist, which cannot be deleted until this transaction ends."""

    def page(self, tenant: str, after: str, limit: int) -> list[Throttle]:
        """Returns the tenant's throttles whose names sort after `after`, in that order."""

    def count(self, tenant: str) -> int: ...

    def jobs_naming(self, stream: str, limit: int) -> list[str]:
        """Returns the stream ids of up to `limit` jobs whose definitions name the throttle."""


class Limiter(NamedTuple):
    """Names one of a tenant's throttles, or with no `throttle` the tenant's own limits."""

    tenant: str
    throttle: str | None = None


class Limiters(Protocol):
    """What a claim reads and writes to enforce the limits of tenants and throttles."""

    def lock(self, limiters: Collection[Limiter]) -> dict[Limiter, tuple[Limits, Meter]]:
        """Locks the limiters, and returns the limits and the rate meter of each.

        One that another transaction has locked is left out. One that does not exist has no limits.
        """

    def set_meters(self, meters: Mapping[Limiter, Meter]) -> None: ...

    def in_flight(self, limiters: Collection[Limiter]) -> dict[Limiter, int]:
        """Returns the number of claimed attempts that count against each limiter."""
