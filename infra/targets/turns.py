"""A queue in which tenants take turns, however many calls each has waiting."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

from infra.targets.calls import Call

C = TypeVar("C", bound=Call)


class Turns(Generic[C]):
    __slots__ = ("lines",)

    def __init__(self) -> None:
        self.lines: OrderedDict[str, OrderedDict[C, None]] = OrderedDict()

    def add(self, call: C) -> None:
        tenant = call.dispatch.tenant
        line = self.lines.get(tenant)
        if line is None:
            line = self.lines[tenant] = OrderedDict()
        line[call] = None

    def remove(self, call: C) -> None:
        tenant = call.dispatch.tenant
        del self.lines[tenant][call]
        if not self.lines[tenant]:
            del self.lines[tenant]

    def take(self, has_room: Callable[[str], bool], tries: int) -> C | None:
        """The oldest call of the next tenant that has room, looking at up to `tries` tenants."""
        lines = self.lines
        for _ in range(min(tries, len(lines))):
            tenant, line = lines.popitem(last=False)
            call = line.popitem(last=False)[0] if has_room(tenant) else None
            if line:
                lines[tenant] = line
            if call is not None:
                return call
        return None
