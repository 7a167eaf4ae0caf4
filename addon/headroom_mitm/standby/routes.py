"""The way to a host from here and now: direct, or through the proxy that the client would have used without us.

A proxy is gone round only if it is not on this network. One that is there and refuses is an error.
"""

from __future__ import annotations

import asyncio
import errno
import ipaddress
import socket
import time

from .networks import Network, NoRoute, Upstream

CONNECT_TIMEOUT_S = 4
REMEMBERED_S = 2
"""For how long it is known whether a host could be reached. An answer that was slow to come is kept longer."""


class Router:
    """Chooses the way for each connection."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, int], tuple[float, OSError | None]] = {}

    async def choose(self, own: Network, earlier: Network, scheme: str, host: str, port: int) -> Upstream | None:
        """The proxy for a connection, or None to go direct. Raises `NoRoute`.

        `own` is the client's network. A client that names no proxy gets that of `earlier` for as long as it answers.
        """
        network = own if getattr(own, scheme) else earlier
        url = getattr(network, scheme)
        if not url or own.exempts(f"{host}:{port}") or network.exempts(f"{host}:{port}"):
            return None
        try:
            upstream = Upstream.at(url)
        except NoRoute:
            if network is own:
                raise
            return None  # Another program's SOCKS proxy must not take this client offline.
        error = await self._failure(upstream.host, upstream.port)
        if not error:
            return upstream
        is_there = network is own and isinstance(error, ConnectionError)
        if is_there or await self._failure(host, port):
            raise NoRoute(f"The proxy {upstream} is down or cannot be reached.")
        return None

    async def _failure(self, host: str, port: int) -> OSError | None:
        """Why no connection can be made to an address."""
        start = time.monotonic()
        self._known = {address: known for address, known in self._known.items() if known[0] > start}
        if (host, port) in self._known:
            return self._known[host, port][1]
        failure = None
        try:
            _, writer = await asyncio.wait_for(asyncio.open_connection(host, port), CONNECT_TIMEOUT_S)
            writer.close()
        except (asyncio.TimeoutError, UnicodeError):
            failure = OSError()
        except OSError as error:
            # For a name with several addresses asyncio gives one plain error, which quotes the others.
            refused = f"[Errno {errno.ECONNREFUSED}]" in str(error)
            failure = ConnectionRefusedError() if refused else error
        now = time.monotonic()
        self._known[host, port] = (now + max(REMEMBERED_S, 5 * (now - start)), failure)
        return failure


async def outside_address(host: str, port: int) -> str:
    """The address at which a sandboxed command may reach a host. Raises `NoRoute` for a name that leads back here.

    Claude Code's sandbox makes this check only when it has no proxy, so behind us it is ours to make.
    """
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise NoRoute(f"The name {host} does not resolve.") from None
    addresses = [str(each[4][0]) for each in found]
    if host != "localhost" and host not in addresses and any(map(_is_local, addresses)):
        raise NoRoute(f"The name {host} resolves to a local address, which the sandbox does not allow.")
    return addresses[0]


def _is_local(text: str) -> bool:
    address = ipaddress.ip_address(text.partition("%")[0])
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_link_local or address.is_unspecified or address.is_multicast
