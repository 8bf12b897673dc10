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

# A look-up resolves to the name's allowed addresses, or to an error message if it has none.
LookUp: TypeAlias = asyncio.Future[list[str] | str]

# A look-up cannot be interrupted, so one whose name server hangs keeps its thread. A tenant gets
# another thread only while `_FREE_PER_HELD` are free for each that it holds. So one tenant
# alone can hold a quarter of them.
_THREADS = 256
_FREE_PER_HELD = 3

# For how many seconds the result of a look-up is cached.
_KEEP_ADDRESSES = 30
_KEEP_FAILURE = 1
# A queued look-up is dropped if nobody has asked for its name for this many seconds.
_LONGEST_WAIT = 30


class Resolver:
    """A caching DNS resolver in which one tenant's slow name servers delay no other tenant."""

    def __init__(self, allowed_networks: Sequence[Network]) -> None:
        self._allowed_networks = allowed_networks
        # The look-ups that are in progress or cached, by name. Any tenant may use them.
        self._started: dict[str, LookUp] = {}
        # The look-ups that wait for a thread, with when each was last asked for. They are keyed by
        # tenant and name, so that no tenant waits in another's queue.
        self._waiting: dict[tuple[str, str], tuple[LookUp, float]] = {}
        self._queue: FairQueue[str, tuple[str, str]] = FairQueue()
        self._free = _THREADS
        self._held: Counter[str] = Counter()
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="resolver")

    def resolve(self, tenant: str, name: str) -> LookUp:
        """Returns the cached look-up of a name, or starts one once the tenant can have a thread."""
        if name in self._started:
            return self._started[name]
        key = tenant, name
        if key in self._waiting:
            look_up, _ = self._waiting[key]
        elif self._can_have_thread(tenant):
            return self._start(tenant, name)
        else:
            look_up = asyncio.get_running_loop().create_future()
            self._queue.put(tenant, key)
        self._waiting[key] = look_up, monotonic()
        return look_up

    def close(self) -> None:
        self._queue = FairQueue()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _can_have_thread(self, tenant: str) -> bool:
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
        while key := self._queue.take(self._can_have_thread):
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
