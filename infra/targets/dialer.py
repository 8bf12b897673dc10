"""Opens connections: the name, the address guard, TCP and TLS."""

import asyncio
import os
import socket
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

from domain.job.http_rules import Origin
from infra.settings import Settings
from infra.targets.guard import is_allowed

P = TypeVar("P", bound=asyncio.Protocol)

# In seconds.
_CONNECT_TIMEOUT = 10
_ADDRESS_TIMEOUT = 2  # while the name has another address to try
_KEEP_ADDRESSES = 30
_KEEP_FAILURE = 1


class Unreachable(Exception):
    """No connection was made, so nothing was sent. The message is the attempt's error."""


class Dialer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # A name's allowed addresses, or why it has none.
        self._names: dict[str, asyncio.Future[list[str] | str]] = {}
        # The loop's own resolver has four threads, which a few slow names would fill.
        self._threads = ThreadPoolExecutor(64, thread_name_prefix="resolver")

    def resolve(self, name: str) -> asyncio.Future[list[str] | str]:
        """Start to look a name up, unless that was done a moment ago."""
        if name not in self._names:
            loop = asyncio.get_running_loop()
            self._names[name] = loop.run_in_executor(self._threads, self._look_up, name)
            self._names[name].add_done_callback(lambda found: self._expire(name, found))
        return self._names[name]

    async def dial(self, origin: Origin, protocol: Callable[[], P]) -> P:
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT):
                addresses = await asyncio.shield(self.resolve(origin.host))
                if isinstance(addresses, str):
                    raise Unreachable(addresses)
                return await self._first_to_answer(addresses, origin, protocol)
        except OSError as error:
            raise Unreachable(f"could not connect to {origin.authority}: {_why(error)}") from None

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _first_to_answer(
        self, addresses: list[str], origin: Origin, protocol: Callable[[], P]
    ) -> P:
        *others, last = addresses
        slow = None
        for address in others:
            try:
                async with asyncio.timeout(_ADDRESS_TIMEOUT):
                    return await self._connect(address, origin, protocol)
            except OSError as error:
                slow = slow or (address if isinstance(error, TimeoutError) else None)
                # The list is shared, so later connections try this address last.
                addresses.remove(address)
                addresses.append(address)
        try:
            return await self._connect(last, origin, protocol)
        except OSError:
            if slow is None:
                raise
        # An address that was only slow is better than none.
        return await self._connect(slow, origin, protocol)

    async def _connect(self, address: str, origin: Origin, protocol: Callable[[], P]) -> P:
        tls = await asyncio.shield(self._tls) if origin.scheme == "https" else None
        # To the very address that the guard saw: a second look-up could give another.
        _, connection = await asyncio.get_running_loop().create_connection(
            protocol,
            address,
            origin.port,
            ssl=tls,
            server_hostname=origin.host.rstrip(".") if tls else None,
        )
        return connection

    @cached_property
    def _tls(self) -> asyncio.Future[ssl.SSLContext]:
        # Reading the system's certificates would hold up the loop.
        return asyncio.get_running_loop().run_in_executor(self._threads, self._load_tls)

    def _load_tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        context.set_alpn_protocols(["http/1.1"])
        if self._settings.ca_file:
            context.load_verify_locations(self._settings.ca_file)
        return context

    def _look_up(self, name: str) -> list[str] | str:
        try:
            found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
        except OSError as error:
            return f"could not resolve {name}: {error.strerror}"
        addresses = dict.fromkeys(str(entry[4][0]) for entry in found)
        return [one for one in addresses if is_allowed(one, self._settings.allowed_networks)] or (
            f"the address of {name} is not public; the operator can allow its network"
            " with TICKWELL_ALLOWED_NETWORKS"
        )

    def _expire(self, name: str, found: asyncio.Future[list[str] | str]) -> None:
        resolved = not (found.cancelled() or found.exception() or isinstance(found.result(), str))
        keep = _KEEP_ADDRESSES if resolved else _KEEP_FAILURE
        found.get_loop().call_later(keep, self._names.pop, name)


def _why(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate was refused ({error.verify_message})"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, TimeoutError):
        return f"no connection within {_CONNECT_TIMEOUT} s"
    return os.strerror(error.errno) if error.errno else "it closed the connection"
