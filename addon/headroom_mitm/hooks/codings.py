"""Content codings, decoded piece by piece and within a limit. mitmproxy's own decoding does neither."""

import sys
import zlib
from collections.abc import Callable
from typing import Protocol

import brotli
from mitmproxy import http

from headroom_core.read.request import MAX_BODY_BYTES
from headroom_core.wire.spans import Unreadable

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class _Frame(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _Brotli:
    eof = False
    unused_data = b""

    def __init__(self) -> None:
        self._decompressor = brotli.Decompressor()

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        return bytes(self._decompressor.process(data, output_buffer_limit=max_length))


def _zlib() -> _Frame:
    return zlib.decompressobj(zlib.MAX_WBITS | 32)  # Either header.


_CODINGS: dict[str, Callable[[], _Frame]] = {
    "gzip": _zlib,
    "deflate": _zlib,
    "br": _Brotli,
    "zstd": zstd.ZstdDecompressor,
}


def coding_of(message: http.Message) -> str:
    return message.headers.get("content-encoding", "identity").strip().lower() or "identity"


class Decoder:
    """The decoder of one body. It raises `Unreadable`."""

    def __init__(self, coding: str) -> None:
        if coding != "identity" and coding not in _CODINGS:
            raise Unreadable("unknown content encoding")
        self._coding = coding
        self._frame = _CODINGS[coding]() if coding in _CODINGS else None

    def feed(self, chunk: bytes) -> bytes:
        if self._frame is None:
            return chunk
        pieces = []
        room = MAX_BODY_BYTES
        while chunk:
            if self._frame.eof:
                self._frame = _CODINGS[self._coding]()
            try:
                pieces.append(self._frame.decompress(chunk, room + 1))
            except (zlib.error, brotli.error, zstd.ZstdError):
                raise Unreadable("broken content encoding") from None
            room -= len(pieces[-1])
            if room < 0:
                raise Unreadable("body too large")
            chunk = self._frame.unused_data if self._frame.eof else b""
        return b"".join(pieces)


def decoded(message: http.Message) -> bytes | Unreadable:
    """A message's body, or why it cannot be had."""
    try:
        if message.raw_content is None:  # mitmproxy has already streamed it on.
            raise Unreadable("body too large")
        return Decoder(coding_of(message)).feed(message.raw_content)
    except Unreadable as reason:
        return reason
