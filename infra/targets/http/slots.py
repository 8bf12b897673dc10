"""Shares a process's sockets among tenants and hosts.

A connection slot is the right to one socket. A call holds one from its start until its end.
"""

import resource
from collections import Counter, OrderedDict
from contextlib import suppress

from infra.targets.http.connection import Connection

# Linux has about 28,000 ports for connections to one address, so more would be of little use.
_MAX_FILES = 32_768
# Opening a connection takes the CPU of several requests, so each tenant's openings are paced.
_OPENINGS_PER_TICK = 128
# About this many connections may be in the course of being opened for reserves.
_MAX_OPENING_EARLY = 1024


def slots_within_file_limit() -> int:
    """Raises the process's limit on open files, and returns seven eighths of it for connections."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MAX_FILES if hard == resource.RLIM_INFINITY else min(hard, _MAX_FILES)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted * 7 // 8
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        soft = wanted
    return soft * 7 // 8


class Slots:
    """Counts a process's connection slots, and the sockets that are open without one.

    A call gets a slot while its tenant and its host together hold fewer than are free. So one
    tenant at one host stops at a third of the slots, and any tenant or host at half. The more of
    them are busy, the fewer each gets, which always leaves slots for one that holds few.
    """

    def __init__(self, size: int) -> None:
        self.size = self.free = size
        self.held: dict[str, int] = {}
        # The idle connections, oldest first, with when each became idle. They hold no slot.
        self.idle: OrderedDict[Connection, float] = OrderedDict()
        # The connections in reserves, which were opened early for a herd, hold no slot either.
        self.early: dict[Connection, bool] = {}
        # How many connections are being opened for reserves, in all and by tenant.
        self._opening_early = 0
        self._opening_early_by_tenant: Counter[str] = Counter()
        self._openings: dict[str, int] = {}

    def take(self, tenant: str) -> None:
        self.free -= 1
        self.held[tenant] = self.held.get(tenant, 0) + 1

    def release(self, tenant: str) -> None:
        self.free += 1
        if left := self.held[tenant] - 1:
            self.held[tenant] = left
        else:
            del self.held[tenant]

    def can_take(self, tenant: str, held_by_host: int) -> bool:
        """Whether the tenant may take a slot at a host that already holds `held_by_host`."""
        return self.held.get(tenant, 0) + held_by_host < self.free

    def can_warm(self, tenant: str) -> bool:
        """Whether the tenant may take a slot to open a connection before its call is due."""
        return self.can_take(tenant, len(self.idle))

    def may_open(self, tenant: str) -> bool:
        """Whether the tenant may open another connection before the next tick."""
        return self._openings.get(tenant, 0) < _OPENINGS_PER_TICK

    def note_opening(self, tenant: str) -> None:
        """Counts a connection about to be opened, and closes an idle one if its file is needed."""
        self._openings[tenant] = self._openings.get(tenant, 0) + 1
        if self._files_without_slot() > self.free:
            if self.idle:
                self.idle.popitem(last=False)[0].close()
            elif self.early:
                self.early.popitem()[0].close()

    def may_open_early(self, tenant: str) -> bool:
        """Whether the tenant has fewer early connects in progress than are left for the others."""
        return self._opening_early_by_tenant[tenant] < _MAX_OPENING_EARLY - self._opening_early

    def note_opening_early(self, tenant: str, change: int) -> None:
        """Counts early connects that begin, or with a negative `change` those that have ended."""
        self._opening_early += change
        self._opening_early_by_tenant[tenant] += change
        if not self._opening_early_by_tenant[tenant]:
            del self._opening_early_by_tenant[tenant]

    def capacity_for_early(self) -> int:
        """Returns how many more connections reserves may open. Some files are left for calls."""
        return self.free - self._files_without_slot() - self.size // 32

    def tick(self) -> None:
        """Resets each tenant's count of opened connections."""
        self._openings.clear()

    def _files_without_slot(self) -> int:
        return len(self.idle) + len(self.early) + self._opening_early
