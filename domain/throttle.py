"""The Throttle aggregate: a tenant's own limits on the jobs that name it."""

from msgspec import Struct

from domain.ids import throttle_stream
from domain.limits import Limits
from domain.request_key import RequestKey

MAX_THROTTLES = 10_000


class Throttle(Struct, frozen=True, array_like=True, gc=False):
    tenant: str
    name: str
    version: int
    limits: Limits

    @property
    def stream(self) -> str:
        return throttle_stream(self.tenant, self.name)


class ThrottleEvent(Struct, frozen=True, array_like=True, gc=False):
    throttle: Throttle
    key: RequestKey | None = None

    @property
    def originator_id(self) -> str:
        return self.throttle.stream

    @property
    def originator_version(self) -> int:
        return self.throttle.version


class ThrottleSet(ThrottleEvent, frozen=True): ...


class ThrottleDeleted(ThrottleEvent, frozen=True): ...
