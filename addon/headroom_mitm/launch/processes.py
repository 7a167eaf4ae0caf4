"""The user's running processes: which are clients, which point at the proxy, and which has made a connection."""

import os
import re
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import psutil

from headroom_mitm import clients, hosts
from headroom_mitm.clients import KnownClient
from headroom_mitm.launch import runs
from headroom_mitm.launch.record import Installed, ProxyRecord
from headroom_mitm.launch.runs import Run
from headroom_mitm.trust import variables

STOP_TIMEOUT_S = 10


class UserProcess(NamedTuple):
    """A process that may send requests to a provider."""

    pid: int
    parent: int
    program: str
    started_at: float
    environment: Mapping[str, str]
    """The variables that it was started with."""
    client: KnownClient | None
    is_daemon: bool

    @classmethod
    def of(cls, pid: int) -> "UserProcess | None":
        """None if it has ended, or is not ours to see."""
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if arguments := process.cmdline():
                daemon_of = _daemon_of(arguments)
                client = daemon_of or clients.started_by(arguments[0])
                started_at = process.create_time()
                return cls(pid, process.ppid(), process.name(), started_at, process.environ(), client, bool(daemon_of))
        return None

    @property
    def proxy_port(self) -> int | None:
        """The loopback port that its variables name as its proxy."""
        return hosts.loopback_port(variables.proxy_in(self.environment))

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


def of_this_user() -> Iterator[UserProcess]:
    """Every other process that has our home folder, as far as the system lets us see."""
    for process in filter(None, map(UserProcess.of, psutil.pids())):
        if process.pid != os.getpid() and process.environment.get("HOME") == os.environ.get("HOME"):
            yield process


def users(record: ProxyRecord) -> list[UserProcess]:
    """The processes that point at the proxy, without those that inherited that from another in the list."""
    every_run = list(runs.every_run())

    def points_here(process: UserProcess) -> bool:
        if process.proxy_port == record.port or (record.installed and _has_read(process, record.installed)):
            return True
        return _is_reached(process, every_run)

    found = {process.pid: process for process in of_this_user() if points_here(process)}

    def is_worth_naming(process: UserProcess) -> bool:
        parent = found.get(process.parent)
        return not parent or process.is_daemon or (process.client is not None and parent.client is None)

    return list(filter(is_worth_naming, found.values()))


def connected_from(port: int, to_port: int, likely: Iterable[int]) -> UserProcess | None:
    """The process that has a connection between two loopback ports. Those that are `likely` are asked first."""
    for pid in chain(likely, reversed(psutil.pids())):
        with suppress(psutil.Error, OSError):
            for connection in psutil.Process(pid).net_connections("tcp"):
                if connection.raddr and (connection.laddr[1:], connection.raddr[1:]) == ((port,), (to_port,)):
                    return UserProcess.of(pid)
    return None


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(STOP_TIMEOUT_S)
        return probe.connect_ex(("127.0.0.1", port)) == 0


def end(pid: int | None, has_ended: Callable[[], bool], patience: float = STOP_TIMEOUT_S) -> None:
    """Ask a process to end, and kill it if it does not."""
    with suppress(psutil.NoSuchProcess):
        if pid and not has_ended():
            psutil.Process(pid).terminate()
            if not wait_until(has_ended, patience):
                psutil.Process(pid).kill()
    wait_until(has_ended, STOP_TIMEOUT_S)


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    """Whether the condition came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def _has_read(process: UserProcess, installed: Installed) -> bool:
    """Whether a process is a client that read its settings while they named the proxy."""
    client = process.client
    if not client or not client.variables_file or (installed.until and process.started_at > installed.until):
        return False
    if installed.profiles and str(client.folder_in(process.environment)) not in installed.profiles:
        return False
    # The system gives a process's start to the second.
    return client.reloads_variables or process.started_at >= installed.since - 1


def _is_reached(process: UserProcess, every_run: Sequence[Run]) -> bool:
    """Whether a process is the command of a run, or a daemon with a job that has one's settings."""
    client = process.client
    if any(run.pid == process.parent and run.is_going for run in every_run):
        return client is not None
    if not (process.is_daemon and client and client.daemon and client.daemon.jobs_file):
        return False
    with suppress(OSError):
        jobs = (client.folder / client.daemon.jobs_file).read_text("latin-1")
        for settings in (run.client_settings.stat() for run in every_run if run.id in jobs):
            if settings.st_size > len(runs.NO_SETTINGS) or settings.st_mtime > process.started_at:
                return True
    return False


def _daemon_of(arguments: list[str]) -> KnownClient | None:
    """The client whose daemon has this command line. A program that merely names one in its arguments is none."""
    start = " ".join(arguments[:4])
    for client in clients.CLIENTS:
        if client.daemon and client.command in arguments[0] and re.search(client.daemon.command_line, start):
            return client
    return None
