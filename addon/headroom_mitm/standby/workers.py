"""The keeper's view of a worker: the process with mitmproxy and the addon, on a loopback port of its own.

A worker prints `READY` with its port once it listens, and again every second. It ends when nobody reads that.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE, STDOUT

from .connections import Connection
from .control import CLIENT_PORT

READY = "headroom-ready "
START_TIMEOUT_S = 90
SILENCE_S = 20
"""A worker that has not been heard from for this long hangs, and is killed."""
DRAIN_S = 300
"""A replaced worker is kept until its connections have been silent for this long, which a model can be as it thinks."""


class Worker:
    """One worker, from its start to its end."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.port = 0
        """It is 0 until the worker listens, and again when it has ended."""
        self.last_words = "It ended without a word."
        self._process = process
        self._settled = asyncio.Event()
        self._connections = 0
        self._last_traffic = time.monotonic()
        self._watch = asyncio.ensure_future(self._listen())

    @classmethod
    async def start(cls, command: Sequence[str]) -> Worker:
        """Start one, and wait until it listens or has ended."""
        worker = cls(await asyncio.create_subprocess_exec(*command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT))
        await worker._settled.wait()
        return worker

    async def serve(self, connection: Connection) -> bool:
        """Relay a connection to it. False if it is not there."""
        self._connections += 1
        try:
            header = f"{CLIENT_PORT}: {connection.client_port}"
            return await connection.hand_to(self.port, header, self._note_traffic)
        finally:
            self._connections -= 1

    async def retire(self) -> None:
        """Let it finish what it is doing, and end it."""
        while self._connections and time.monotonic() - self._last_traffic < DRAIN_S:
            await asyncio.sleep(0.2)
        await self.end()

    async def end(self) -> None:
        with suppress(ProcessLookupError):
            self._process.terminate()
        await asyncio.shield(self._watch)

    def _note_traffic(self) -> None:
        self._last_traffic = time.monotonic()

    async def _listen(self) -> None:
        assert self._process.stdout
        with suppress(asyncio.TimeoutError, ValueError):
            while line := await asyncio.wait_for(self._process.stdout.readline(), self._patience()):
                text = line.decode("utf-8", "replace").strip()
                if text.startswith(READY):
                    self.port = int(text[len(READY) :])
                    self._settled.set()
                elif text and "during startup" not in text:  # That is mitmproxy's, and follows the reason.
                    self.last_words = text
        self.port = 0
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._process.wait()
        self._settled.set()

    def _patience(self) -> float:
        return SILENCE_S if self.port else START_TIMEOUT_S
