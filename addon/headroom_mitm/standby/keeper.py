"""The process that has the background proxy's port: `python -m headroom_mitm.standby.keeper FOLDER`.

It relays each connection to a worker, which does the editing, and starts another when that one ends. While none can
run it passes traffic through untouched. That costs a conversation its cache, so it waits for one that is starting.
"""

from __future__ import annotations

import asyncio
import concurrent.futures.thread  # noqa: F401 (the three with this mark would be loaded late, when this Python may be gone)
import ctypes
import encodings.idna  # noqa: F401
import hmac
import json
import os
import re
import shutil
import socket
import sys
import time
import urllib.request  # noqa: F401
from contextlib import closing, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

from . import locks
from .connections import CHUNK_BYTES, HEAD_END, Connection
from .control import LAUNCHD_SOCKET, LOCK, MEMORY, OWN_HOST, RECORD
from .networks import Network, NoRoute
from .routes import Router, outside_address
from .workers import Worker

SYSTEMD_DESCRIPTOR = 3
OPEN_FILES = 10_240
"""The most that macOS allows. launchd gives 256, which about a hundred tunnels use up."""
TICK_S = 0.1
WAIT_S = 30
"""How long a connection waits for a worker that is starting."""
AT_ONCE = ("/health", "/metrics")
"""These questions do not."""
LONGEST_PAUSE_S = 30
STEADY_S = 10
BRIEF_LIVES = 5
"""So many workers in a row that ended within `STEADY_S` count as a failure to start."""


class Keeper:
    """Serves the port, with a worker if there can be one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._record = self._read(RECORD)
        self._router = Router()
        self._worker: Worker | None = None
        self._trouble = "starting"
        """Why there is no worker, as in `control.TROUBLES`."""
        self._detail = ""
        self._retiring: set[asyncio.Future[None]] = set()

    async def serve(self) -> None:
        self._changing = asyncio.Lock()
        listener = _managers_socket() or socket.create_server(("127.0.0.1", self._record["port"]))
        await asyncio.start_server(self._accept, sock=listener, limit=CHUNK_BYTES, backlog=1024)
        await self._keep_a_worker()

    @property
    def _has_worker(self) -> bool:
        return bool(self._worker and self._worker.port)

    async def _keep_a_worker(self) -> None:
        """Start a worker whenever there is none, less and less often while they fail."""
        failures = 0
        tried_at = -float("inf")
        while self._record.get("installed") or self._folder.exists():
            since = time.monotonic() - tried_at
            if self._has_worker and since > STEADY_S:
                failures = 0
            if failures >= BRIEF_LIVES and self._trouble == "starting":
                self._trouble = "failing"
            pause = 0 if self._trouble == "starting" else min(2**failures, LONGEST_PAUSE_S)
            async with self._changing:
                if not self._has_worker and self._trouble != "stopped" and since >= pause:
                    await self._replace_worker()
                    tried_at = time.monotonic()
                    failures = min(failures + 1, LONGEST_PAUSE_S)
            await asyncio.sleep(TICK_S)

    async def _replace_worker(self) -> str:
        """Start a worker, and return why that failed. One that is running is retired only if it did not."""
        self._record = self._read(RECORD) or self._record
        self._trouble = await self._start_worker()
        return self._detail

    async def _start_worker(self) -> str:
        """Returns the trouble that there will be once no worker runs."""
        command = next((each for each in self._record["commands"] if shutil.which(each[0])), None)
        try:
            if not command:
                raise FileNotFoundError("The Python that Headroom was installed with is gone.")
            worker = await Worker.start(command)
        except OSError as error:
            self._detail = str(error)
            return "gone"
        if not worker.port:
            self._detail = worker.last_words
            return "gone" if "No module named" in self._detail else "failing"
        if self._worker:
            retiring = asyncio.ensure_future(self._worker.retire())
            self._retiring.add(retiring)
            retiring.add_done_callback(self._retiring.discard)
        self._worker = worker
        self._detail = ""
        return "starting"

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError):
            await self._handle(Connection(await reader.readuntil(HEAD_END), reader, writer))

    async def _handle(self, connection: Connection) -> None:
        is_users = hmac.compare_digest(connection.password, self._record["password"].encode())
        question = connection.path if connection.host == OWN_HOST else ""
        if is_users and question == "/restart":
            async with self._changing:
                connection.answer(HTTPStatus.OK, json.dumps(await self._replace_worker()))
        elif is_users and question == "/stop":
            await self._stop_worker()
            connection.answer(HTTPStatus.OK, "null")
        elif await self._give_to_worker(connection, 0 if question in AT_ONCE else WAIT_S):
            return
        elif not is_users:
            connection.answer(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED)
        elif question == "/health":
            connection.answer(HTTPStatus.OK, json.dumps({"trouble": self._trouble, "detail": self._detail}))
        elif question:
            connection.answer(HTTPStatus.SERVICE_UNAVAILABLE)
        else:
            await self._pass_through(connection)

    async def _stop_worker(self) -> None:
        async with self._changing:
            worker = self._worker
            self._worker = None
            self._trouble = "stopped"
            if worker:
                await worker.end()

    async def _give_to_worker(self, connection: Connection, patience: float) -> bool:
        deadline = time.monotonic() + patience
        while not (self._worker and self._worker.port and await self._worker.serve(connection)):
            is_coming = self._trouble == "starting" or self._has_worker
            if not is_coming or time.monotonic() >= deadline:
                return False
            await asyncio.sleep(TICK_S / 4)
        return True

    async def _pass_through(self, connection: Connection) -> None:
        """We cannot see the client's own variables from here, so it gets the last proxy that a worker saw in use."""
        memory = self._read(MEMORY)
        host, port = connection.host, connection.port
        is_provider = re.match(memory.get("decrypted", "(?!)"), f"{host}:{port}", re.IGNORECASE)
        # Claude Code sends that header with its own connections, and not with those of its sandbox.
        may_be_sandboxed = connection.is_tunnel and not connection.header("proxy-connection")
        scheme = "https" if connection.is_tunnel else "http"
        try:
            earlier = Network(*memory.get("network", ())).or_systems()
            upstream = await self._router.choose(Network(), earlier, scheme, host, port)
            if may_be_sandboxed and not is_provider and not upstream:
                host = await outside_address(host, port)
            await connection.pass_through(upstream, host, memory.get("roots"))
        except NoRoute as error:
            connection.answer(HTTPStatus.BAD_GATEWAY, str(error))

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self._folder / name).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}


def _managers_socket() -> socket.socket | None:
    """The listening socket that systemd or launchd holds for us, in which connections wait while we restart."""
    if os.environ.get("LISTEN_PID") == str(os.getpid()):
        return socket.socket(fileno=SYSTEMD_DESCRIPTOR)
    if sys.platform == "darwin":
        descriptors = ctypes.POINTER(ctypes.c_int)()
        count = ctypes.c_size_t()
        activate = ctypes.CDLL(None).launch_activate_socket
        if activate(LAUNCHD_SOCKET.encode(), ctypes.byref(descriptors), ctypes.byref(count)) == 0 and count.value:
            return socket.socket(fileno=descriptors[0])
    return None


def allow_more_open_files() -> None:
    """Raise the limit for this process and those that it starts."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
        if 0 <= soft < most:
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def main(folder: Path) -> None:
    allow_more_open_files()
    locks.hold(folder / LOCK, str(os.getpid()).encode())
    asyncio.run(Keeper(folder).serve())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
