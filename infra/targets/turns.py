"""A queue in which tenants take turns, however much each has waiting."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Turns(Generic[T]):
    __slots__ = ("lines",)

    def __init__(self) -> None:
        self.lines: OrderedDict[str, OrderedDict[T, None]] = OrderedDict()

    def add(self, tenant: str, item: T) -> None:
        """An item that is already in the tenant's line keeps its place."""
        line = self.lines.get(tenant)
        if line is None:
            line = self.lines[tenant] = OrderedDict()
        line[item] = None

    def remove(self, tenant: str, item: T) -> None:
        del self.lines[tenant][item]
        if not self.lines[tenant]:
            del self.lines[tenant]

    def take(
        self, has_room: Callable[[str], bool] = lambda _: True, tries: int | None = None
    ) -> T | None:
        """The oldest item of the next tenant that has room, looking at up to `tries` tenants."""
        lines = self.lines
        for _ in range(len(lines) if tries is None else min(tries, len(lines))):
            tenant, line = lines.popitem(last=False)
            item = line.popitem(last=False)[0] if has_room(tenant) else None
            if line:
                lines[tenant] = line
            if item is not None:
                return item
        return None
