"""A queue that serves its tenants in turn."""

from collections import OrderedDict, deque
from typing import Generic, TypeVar

T = TypeVar("T")


class FairQueue(Generic[T]):
    def __init__(self) -> None:
        self._lines: OrderedDict[str | None, deque[T]] = OrderedDict()
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def put(self, tenant: str | None, item: T) -> None:
        if (line := self._lines.get(tenant)) is None:
            line = self._lines[tenant] = deque()
        line.append(item)
        self._size += 1

    def put_first(self, tenant: str | None, item: T) -> None:
        """Return an item that was taken and not served, so that it is the next to be taken."""
        self._lines.setdefault(tenant, deque()).appendleft(item)
        self._lines.move_to_end(tenant, last=False)
        self._size += 1

    def take(self) -> T:
        tenant, line = next(iter(self._lines.items()))
        item = line.popleft()
        if line:
            self._lines.move_to_end(tenant)
        else:
            del self._lines[tenant]
        self._size -= 1
        return item

    def take_up_to(self, limit: int) -> list[T]:
        return [self.take() for _ in range(min(limit, self._size))]
