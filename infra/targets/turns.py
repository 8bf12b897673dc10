"""A queue in which tenants take turns, however many calls each has waiting."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

from infra.targets.calls import Call

C = TypeVar("C", bound=Call)


class Turns(Generic[C]):
    __slots__ = ("lanes",)

    def __init__(self) -> None:
        self.lanes: OrderedDict[str, OrderedDict[C, None]] = OrderedDict()

    def add(self, call: C) -> None:
        tenant = call.handover.tenant
        lane = self.lanes.get(tenant)
        if lane is None:
            lane = self.lanes[tenant] = OrderedDict()
        lane[call] = None

    def remove(self, call: C) -> None:
        tenant = call.handover.tenant
        del self.lanes[tenant][call]
        if not self.lanes[tenant]:
            del self.lanes[tenant]

    def take(self, has_room: Callable[[str], bool], tries: int) -> C | None:
        """The oldest call of the next tenant that has room, looking at up to `tries` tenants."""
        lanes = self.lanes
        for _ in range(min(tries, len(lanes))):
            tenant, lane = lanes.popitem(last=False)
            call = lane.popitem(last=False)[0] if has_room(tenant) else None
            if lane:
                lanes[tenant] = lane
            if call is not None:
                return call
        return None
