"""Round-robin over tenants, for every queue in memory that tenants share."""

from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)  # the key that identifies a tenant
T = TypeVar("T", bound=Hashable)


class FairQueue(Generic[K, T]):
    """A queue that yields one item of each tenant in round-robin order, however many each has.

    Each tenant's own items are first in, first out. An item is in a tenant's queue at most once.
    """

    __slots__ = ("_queues", "_size")

    def __init__(self) -> None:
        self._queues: OrderedDict[K, OrderedDict[T, None]] = OrderedDict()
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def count(self, tenant: K) -> int:
        """Returns how many items the tenant has in the queue."""
        return len(self._queues.get(tenant, ()))

    def next_tenant(self) -> K:
        """Returns the tenant that is served next. The queue must not be empty."""
        return next(iter(self._queues))

    def put(self, tenant: K, item: T) -> None:
        """Adds an item behind the tenant's others. One that is already there keeps its place."""
        queue = self._queues.get(tenant)
        if queue is None:
            queue = self._queues[tenant] = OrderedDict()
        if item not in queue:
            queue[item] = None
            self._size += 1

    def put_first(self, tenant: K, item: T) -> None:
        """Adds an item as the very next to be taken, as when it was taken and not served."""
        self.put(tenant, item)
        self._queues[tenant].move_to_end(item, last=False)
        self._queues.move_to_end(tenant, last=False)

    def remove(self, tenant: K, item: T) -> None:
        """Removes an item from any place in the queue. The order of the tenants stays."""
        queue = self._queues[tenant]
        del queue[item]
        self._size -= 1
        if not queue:
            del self._queues[tenant]

    def send_to_back(self, tenant: K) -> None:
        """Makes the tenant the last to be served, if it has any items."""
        if tenant in self._queues:
            self._queues.move_to_end(tenant)

    def take(
        self, is_eligible: Callable[[K], bool] | None = None, max_tenants: int | None = None
    ) -> T | None:
        """Removes and returns the oldest item of the next eligible tenant, or returns None.

        It asks about up to `max_tenants` tenants, and sends each of those to the back.
        """
        queues = self._queues
        to_ask = len(queues)
        if max_tenants is not None and max_tenants < to_ask:
            to_ask = max_tenants
        while to_ask:
            to_ask -= 1
            tenant = next(iter(queues))
            queues.move_to_end(tenant)
            if is_eligible is None or is_eligible(tenant):
                queue = queues[tenant]
                item = queue.popitem(False)[0]
                self._size -= 1
                if not queue:
                    del queues[tenant]
                return item
        return None

    def take_up_to(self, limit: int) -> list[T]:
        """Removes and returns up to `limit` items, in round-robin order."""
        items: list[T] = []
        while len(items) < limit and (item := self.take()) is not None:
            items.append(item)
        return items

    def candidates(self) -> Iterator[tuple[K, T]]:
        """Yields each tenant's oldest item in round-robin order, for the caller to `accept`.

        A tenant whose item is accepted comes round again with its next. One whose item is not
        accepted keeps its place in the queue, and is left out of the rest of this iteration.
        """
        tenants = deque(self._queues)
        while tenants:
            queue = self._queues[tenant := tenants.popleft()]
            item = next(iter(queue))
            yield tenant, item
            if queue and item not in queue:
                tenants.append(tenant)

    def accept(self, tenant: K, item: T) -> None:
        """Removes an item that `candidates` yielded, and sends its tenant to the back."""
        self.remove(tenant, item)
        self.send_to_back(tenant)
