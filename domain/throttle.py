"""The Throttle aggregate: limits that a tenant sets for a group of its own jobs."""

from msgspec import Struct

from domain.ids import throttle_stream
from domain.limits import Limits
from domain.request_key import RequestKey

MAX_THROTTLES = 10_000


class Throttle(Struct, frozen=True, array_like=True, gc=False):
    """A named set of limits, which the runs of all jobs that name it share."""

    tenant: str
    name: str
    version: int
    limits: Limits

    @property
    def stream(self) -> str:
        return throttle_stream(self.tenant, self.name)


class ThrottleEvent(Struct, frozen=True, array_like=True, gc=False):
    """A change to a throttle. It carries the throttle's whole state after the change."""

    throttle: Throttle
    key: RequestKey | None = None

    @property
    def originator_id(self) -> str:
        return self.throttle.stream

    @property
    def originator_version(self) -> int:
        return self.throttle.version


class ThrottleSet(ThrottleEvent, frozen=True):
    """A throttle was created, or its limits were replaced."""


class ThrottleDeleted(ThrottleEvent, frozen=True):
    """A throttle was deleted. Its name can be used again."""
