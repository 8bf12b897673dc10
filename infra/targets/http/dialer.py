"""Opens connections: resolves the name, and connects by TCP and TLS to an allowed address."""

import asyncio
import os
import ssl
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from domain.job.http_rules import Origin
from infra.settings import Settings
from infra.targets.http.resolver import Resolver

P = TypeVar("P", bound=asyncio.Protocol)

# Connections that are opened for no tenant are accounted under this name, which no tenant can have.
NO_TENANT = ""

# These timeouts are in seconds. The second applies while the name has another address to try.
_CONNECT_TIMEOUT = 10
_ADDRESS_TIMEOUT = 2


class Unreachable(Exception):
    """No connection was made, so nothing was sent. The message is the attempt's error."""


class Dialer:
    """Connects to hosts, at only those addresses that the guard allows."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.resolver = Resolver(settings.allowed_networks)

    async def dial(self, origin: Origin, protocol: Callable[[], P], tenant: str = NO_TENANT) -> P:
        """Returns a connected `protocol`, or raises Unreachable.

        A look-up of the host's name counts against the resolver threads of `tenant`.
        """
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT):
                addresses = await asyncio.shield(self.resolver.resolve(tenant, origin.host))
                if isinstance(addresses, str):
                    raise Unreachable(addresses)
                return await self._connect_to_any(addresses, origin, protocol)
        except OSError as error:
            raise Unreachable(f"could not connect to {origin.authority}: {_why(error)}") from None

    def close(self) -> None:
        self.resolver.close()

    async def _connect_to_any(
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
        # No address has worked, so the first that was only slow gets the rest of the time.
        return await self._connect(slow, origin, protocol)

    async def _connect(self, address: str, origin: Origin, protocol: Callable[[], P]) -> P:
        tls = await asyncio.shield(self._tls) if origin.scheme == "https" else None
        # It connects to the address that the guard checked. Another look-up could give a new one.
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
        # Reading the system's certificates would block the event loop.
        return asyncio.get_running_loop().run_in_executor(None, self._load_tls)

    def _load_tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        context.set_alpn_protocols(["http/1.1"])
        if self._settings.ca_file:
            context.load_verify_locations(self._settings.ca_file)
        return context


def _why(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate was refused ({error.verify_message})"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, TimeoutError):
        return f"no connection within {_CONNECT_TIMEOUT} s"
    return os.strerror(error.errno) if error.errno else "it closed the connection"
