"""Looks up names on threads that tenants share, and keeps the addresses that the guard allows."""

import asyncio
import socket
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import monotonic
from typing import TypeAlias

from commands.fairness.fair_queue import FairQueue
from infra.settings import Network
from infra.targets.http.guard import is_allowed

# A name's allowed addresses, or why it has none.
LookUp: TypeAlias = asyncio.Future[list[str] | str]

# A look-up cannot be interrupted, so one whose name server hangs keeps its thread. A tenant gets
# another thread only while `_FREE_PER_HELD` are free for each that it holds: alone, a quarter.
_THREADS = 256
_FREE_PER_HELD = 3

# In seconds.
_KEEP_ADDRESSES = 30
_KEEP_FAILURE = 1
_LONGEST_WAIT = 30  # for a thread, from when the name was last asked for


class Resolver:
    def __init__(self, allowed_networks: Sequence[Network]) -> None:
        self._allowed_networks = allowed_networks
        # The look-ups that are in progress or ended a moment ago. Any tenant may use them.
        self._started: dict[str, LookUp] = {}
        # Those that wait for a thread are each tenant's own, so that none waits in another's line.
        self._waiting: dict[tuple[str, str], tuple[LookUp, float]] = {}
        self._turns: FairQueue[str, tuple[str, str]] = FairQueue()
        self._free = _THREADS
        self._held: Counter[str] = Counter()
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="resolver")

    def resolve(self, tenant: str, name: str) -> LookUp:
        """Look a name up in the tenant's turn, unless that was done a moment ago."""
        if name in self._started:
            return self._started[name]
        key = tenant, name
        if key in self._waiting:
            look_up, _ = self._waiting[key]
        elif self._has_room(tenant):
            return self._start(tenant, name)
        else:
            look_up = asyncio.get_running_loop().create_future()
            self._turns.put(tenant, key)
        self._waiting[key] = look_up, monotonic()
        return look_up

    def close(self) -> None:
        self._turns = FairQueue()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _has_room(self, tenant: str) -> bool:
        return self._held[tenant] * _FREE_PER_HELD < self._free

    def _start(self, tenant: str, name: str) -> LookUp:
        look_up = asyncio.get_running_loop().run_in_executor(self._threads, self._look_up, name)
        look_up.add_done_callback(partial(self._finish, tenant, name))
        self._started[name] = look_up
        self._free -= 1
        self._held[tenant] += 1
        return look_up

    def _finish(self, tenant: str, name: str, look_up: LookUp) -> None:
        resolved = not (
            look_up.cancelled() or look_up.exception() or isinstance(look_up.result(), str)
        )
        keep = _KEEP_ADDRESSES if resolved else _KEEP_FAILURE
        look_up.get_loop().call_later(keep, self._started.pop, name)
        self._free += 1
        self._held[tenant] -= 1
        if not self._held[tenant]:
            del self._held[tenant]
        self._start_waiting()

    def _start_waiting(self) -> None:
        while key := self._turns.take(self._has_room):
            tenant, name = key
            waiting, asked_at = self._waiting.pop(key)
            if monotonic() > asked_at + _LONGEST_WAIT:
                waiting.set_result(f"could not resolve {name}: earlier look-ups took too long")
            else:
                look_up = self._started.get(name) or self._start(tenant, name)
                look_up.add_done_callback(partial(_pass_on, waiting))

    def _look_up(self, name: str) -> list[str] | str:
        try:
            found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
        except OSError as error:
            return f"could not resolve {name}: {error.strerror}"
        except UnicodeError:
            return f"could not resolve {name}: it is not a valid name"
        addresses = dict.fromkeys(str(entry[4][0]) for entry in found)
        return [one for one in addresses if is_allowed(one, self._allowed_networks)] or (
            f"the address of {name} is not public; the operator can allow its network"
            " with TICKWELL_ALLOWED_NETWORKS"
        )


def _pass_on(waiting: LookUp, look_up: LookUp) -> None:
    if look_up.cancelled():
        waiting.cancel()
    elif error := look_up.exception():
        waiting.set_exception(error)
    else:
        waiting.set_result(look_up.result())
