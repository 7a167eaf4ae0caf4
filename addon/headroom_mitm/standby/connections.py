"""A client's connection to the keeper: its first request, and the copying of its bytes to wherever they go."""

from __future__ import annotations

import asyncio
import base64
import re
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

from .networks import NoRoute, Upstream

CHUNK_BYTES = 1 << 20
HEAD_END = b"\r\n\r\n"


class Connection:
    """A connection whose first request has been read up to its body. Raises `ValueError` if that is no request."""

    def __init__(self, head: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._first_line, *self._headers = head[: -len(HEAD_END)].decode("latin-1").split("\r\n")
        self._method, self._target, self._version = self._first_line.split(" ")
        self.is_tunnel = self._method == "CONNECT"
        url = urlsplit(f"//{self._target}" if self.is_tunnel else self._target)
        self.host = url.hostname or ""
        self.port = url.port or 80
        self.path = url.path
        self.client_port = writer.get_extra_info("peername")[1]
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def header(self, name: str) -> str:
        """A header's value. `name` is in lower case."""
        return next(
            (line.partition(":")[2].strip() for line in self._headers if line.lower().startswith(f"{name}:")), ""
        )

    @property
    def password(self) -> bytes:
        with suppress(ValueError):
            return base64.b64decode(self.header("proxy-authorization").partition(" ")[2]).partition(b":")[2]
        return b""

    def answer(self, status: HTTPStatus, body: str = "") -> None:
        """Answer the request ourselves. A client shows only the status line of a refused tunnel, so that says why."""
        reason = status.phrase
        if status != HTTPStatus.OK and body:
            reason = re.sub(r"[^ -~]", "?", f"Headroom: {body}")
        challenge = 'Proxy-Authenticate: Basic realm="Headroom"'
        content = body.encode()
        head = [f"HTTP/1.1 {status.value} {reason}", challenge, f"Content-Length: {len(content)}", "Connection: close"]
        self._writer.write(_joined(head) + content)

    async def hand_to(self, port: int, header: str, on_traffic: Callable[[], None]) -> bool:
        """Relay all of it to the proxy on a loopback port, with one more header. False if that cannot be reached."""
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=CHUNK_BYTES)
        except OSError:
            return False
        writer.write(_joined([self._first_line, header, *self._headers]))
        await self._relay(reader, writer, on_traffic)
        return True

    async def pass_through(self, upstream: Upstream | None, address: str, roots: str | None) -> None:
        """Relay it untouched, to a proxy or else to the host's `address`. Raises `NoRoute`."""
        try:
            if upstream:
                tls = ssl.create_default_context(cafile=roots) if upstream.scheme == "https" else None
                reader, writer = await asyncio.open_connection(upstream.host, upstream.port, ssl=tls, limit=CHUNK_BYTES)
            else:
                reader, writer = await asyncio.open_connection(address, self.port, limit=CHUNK_BYTES)
        except OSError:
            name = f"The proxy {upstream}" if upstream else f"{self.host}:{self.port}"
            raise NoRoute(f"{name} cannot be reached.") from None
        if self.is_tunnel and not upstream:
            self._writer.write(_joined(["HTTP/1.1 200 Connection established"]))
        else:
            writer.write(self._head_for(upstream))
        await self._relay(reader, writer, lambda: None)

    def _head_for(self, upstream: Upstream | None) -> bytes:
        """The request as the next hop is to get it, without our password."""
        lines = [line for line in self._headers if not line.lower().startswith("proxy-")]
        if not self.is_tunnel and not self.header("upgrade"):
            # A second request on this connection could be for another host, and would have the password in it.
            lines = [line for line in lines if not line.lower().startswith("connection:")] + ["Connection: close"]
        if not upstream:
            path = urlsplit(self._target)._replace(scheme="", netloc="").geturl() or "/"
            return _joined([f"{self._method} {path} {self._version}", *lines])
        if upstream.authorization:
            lines.append(f"Proxy-Authorization: {upstream.authorization}")
        return _joined([self._first_line, *lines])

    async def _relay(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, on_traffic: Callable[[], None]
    ) -> None:
        """Copy both ways until the far side has ended."""
        outward = asyncio.ensure_future(_copy(self._reader, writer, on_traffic))
        try:
            await _copy(reader, self._writer, on_traffic)
        finally:
            outward.cancel()
            writer.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, on_traffic: Callable[[], None]) -> None:
    try:
        while chunk := await reader.read(CHUNK_BYTES):
            writer.write(chunk)
            on_traffic()
            await writer.drain()
        writer.write_eof()
    except (OSError, NotImplementedError):  # TLS cannot end one direction alone.
        writer.close()


def _joined(lines: list[str]) -> bytes:
    return "\r\n".join(lines).encode("latin-1") + HEAD_END
