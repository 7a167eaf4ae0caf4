"""The user's running processes: whether one is still there, which are clients, and which proxy each was given."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import msgspec
import psutil

from headroom_mitm import clients, hosts
from headroom_mitm.clients import Client
from headroom_mitm.trust import variables

STOP_TIMEOUT_S = 10


class ProcessId(msgspec.Struct, frozen=True):
    """One process. Its start tells it from a later one that is given the same number."""

    pid: int
    start: float

    @classmethod
    def current(cls) -> "ProcessId":
        return cls(os.getpid(), _start_of(psutil.Process()))

    def is_running(self) -> bool:
        try:
            process = psutil.Process(self.pid)
            return abs(_start_of(process) - self.start) < 1 and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    def stop(self) -> None:
        """Ask the process to end, wait for it, and kill it if it does not."""
        with suppress(psutil.NoSuchProcess):
            if self.is_running():
                psutil.Process(self.pid).terminate()
            if not wait_until(lambda: not self.is_running(), STOP_TIMEOUT_S):
                self.kill()

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            if self.is_running():
                psutil.Process(self.pid).kill()
        wait_until(lambda: not self.is_running(), STOP_TIMEOUT_S)


class UserProcess(NamedTuple):
    """A process that may send requests to a provider."""

    pid: int
    parent: int
    program: str
    started_at: float
    environment: Mapping[str, str]
    """The variables that it was started with."""
    client: Client | None
    is_daemon: bool

    @property
    def proxy_port(self) -> int | None:
        """The loopback port that its variables name as its proxy."""
        return loopback_port(variables.proxy_in(self.environment))

    def __str__(self) -> str:
        if self.client and self.is_daemon:
            return f"{self.client.name}'s daemon (process {self.pid})"
        if self.client:
            return f"{self.client.name} (process {self.pid})"
        return f"{self.program!r} (process {self.pid})"

    def with_advice(self) -> str:
        """Its name and, for a daemon, the command that restarts it."""
        if self.client and self.client.daemon and self.is_daemon:
            return f"{self}. To restart it: {self.client.daemon.restart}"
        return str(self)


def loopback_port(url: str) -> int | None:
    host = hosts.parse(url)
    if host and host.is_loopback:
        return host.port
    return None


def of_this_user() -> Iterator[UserProcess]:
    """Every other process that has our home folder, as far as the system lets us see."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            environment = process.environ()
            arguments = process.cmdline()
            if arguments and process.pid != os.getpid() and environment.get("HOME") == os.environ.get("HOME"):
                daemon_of = _daemon_of(arguments)
                yield UserProcess(
                    process.pid,
                    process.ppid(),
                    process.name(),
                    process.create_time(),
                    environment,
                    client=daemon_of or clients.started_by(arguments[0]),
                    is_daemon=daemon_of is not None,
                )


def _daemon_of(arguments: list[str]) -> Client | None:
    """The client whose daemon has this command line. A program that merely names one in its arguments is none."""
    start = " ".join(arguments[:4])
    for client in clients.CLIENTS:
        if client.daemon and client.command in arguments[0] and re.search(client.daemon.command_line, start):
            return client
    return None


def _start_of(process: psutil.Process) -> float:
    """When a process started, in a form that does not move when the clock is set."""
    if psutil.LINUX:  # There it is worked out from the time of boot, which does move.
        return process.create_time() - psutil.boot_time()
    return process.create_time()


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    """Whether the condition came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
