"""A process's sockets, and the rule by which tenants and hosts share them."""

import resource
from collections import OrderedDict
from contextlib import suppress

from infra.targets.http.connection import Connection

# Linux has about 28,000 ports for connections to one address, so more would be of little use.
_MOST_FILES = 32_768
# Opening costs several requests' worth of CPU, so one tenant must not do it for long at a stretch.
_OPENINGS_PER_TICK = 128


def slots_within_file_limit() -> int:
    """Raise the limit on open files as far as is allowed, and leave an eighth for other uses."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted * 7 // 8
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        soft = wanted
    return soft * 7 // 8


class Slots:
    """A tenant gets a slot while it and the host together hold fewer than are free.

    So one tenant stops at a third and one host at half, and the more are greedy the less each
    gets: there is room left for whoever holds little.
    """

    def __init__(self, size: int) -> None:
        self.size = self.free = size
        self.held: dict[str, int] = {}
        # Connections that hold no slot but do hold a file, oldest first, and since when.
        self.idle: OrderedDict[Connection, float] = OrderedDict()
        # So do the connections of reserves, which are opened early for a herd.
        self.early: dict[Connection, bool] = {}
        self.opening_early = 0
        self._openings: dict[str, int] = {}

    def take(self, tenant: str) -> None:
        self.free -= 1
        self.held[tenant] = self.held.get(tenant, 0) + 1

    def give(self, tenant: str) -> None:
        self.free += 1
        if left := self.held[tenant] - 1:
            self.held[tenant] = left
        else:
            del self.held[tenant]

    def has_room(self, tenant: str, held_by_host: int) -> bool:
        return self.held.get(tenant, 0) + held_by_host < self.free

    def may_open(self, tenant: str) -> bool:
        return self._openings.get(tenant, 0) < _OPENINGS_PER_TICK

    def opening(self, tenant: str) -> None:
        """Count a connection about to be opened, and close an idle one if its file is needed."""
        self._openings[tenant] = self._openings.get(tenant, 0) + 1
        if self._files_without_slot() > self.free:
            if self.idle:
                self.idle.popitem(last=False)[0].close()
            elif self.early:
                self.early.popitem()[0].close()

    def room_for_early(self) -> int:
        """How many more connections may be opened early. Some files are left for other calls."""
        return self.free - self._files_without_slot() - self.size // 32

    def tick(self) -> None:
        self._openings.clear()

    def _files_without_slot(self) -> int:
        return len(self.idle) + len(self.early) + self.opening_early
