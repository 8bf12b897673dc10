"""Remembers the traits of the hosts that tenants have called lately, in bounded memory."""

import heapq
from collections import OrderedDict
from weakref import WeakValueDictionary

from domain.job.http_rules import Origin
from infra.targets.http.traits import Traits

# A host has an entry for each tenant that calls it.
_MAX_ENTRIES = 50_000


class KnownHosts:
    """A cache in which one tenant's many hosts cannot evict another tenant's few.

    Tenants share a host's traits, which last for as long as any tenant has an entry for the host.
    When the cache is full, the tenants with the most entries lose their least recently used.
    """

    def __init__(self) -> None:
        self._traits: WeakValueDictionary[Origin, Traits] = WeakValueDictionary()
        # The tenants, and each one's hosts, are ordered from the least recently used.
        self._entries: OrderedDict[str, OrderedDict[Origin, Traits]] = OrderedDict()
        self._size = 0

    def traits(self, origin: Origin) -> Traits:
        """Returns what is known of a host, which is nothing if it is new or was evicted."""
        traits = self._traits.get(origin)
        if traits is None:
            traits = self._traits[origin] = Traits()
        return traits

    def note_use(self, tenant: str, origin: Origin) -> None:
        """Keeps the host's traits in the cache, as the tenant's most recently used entry."""
        own = self._entries.get(tenant)
        if own is None:
            own = self._entries[tenant] = OrderedDict()
        self._entries.move_to_end(tenant)
        if origin in own:
            own.move_to_end(origin)
            return
        own[origin] = self.traits(origin)
        self._size += 1
        if self._size > _MAX_ENTRIES:
            self._evict()

    def _evict(self) -> None:
        """Evicts a twentieth of the entries at once, so that the tenants are rarely ranked."""
        largest = [
            (-len(own), recency, tenant)
            for recency, (tenant, own) in enumerate(self._entries.items())
        ]
        heapq.heapify(largest)
        while self._size > _MAX_ENTRIES - _MAX_ENTRIES // 20:
            _, recency, tenant = largest[0]
            own = self._entries[tenant]
            own.popitem(last=False)
            self._size -= 1
            heapq.heapreplace(largest, (-len(own), recency, tenant))
            if not own:
                del self._entries[tenant]
