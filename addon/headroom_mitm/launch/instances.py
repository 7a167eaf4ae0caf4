"""The proxies that the `headroom` command has started, as each is recorded in a folder of its own.

A background proxy's folder outlives its process, so its port and password stay the same through a crash, a reboot or
an upgrade. Only the user can read the folder, and so only the user can use or control the proxy.
"""

import base64
import os
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

import headroom_core
import headroom_mitm
from headroom_core.hashing import fingerprint
from headroom_core.store.paths import config_folder, state_folder
from headroom_mitm import config, files
from headroom_mitm.config import Config
from headroom_mitm.launch import processes, runs
from headroom_mitm.launch.processes import ProcessId, UserProcess
from headroom_mitm.options import PROXY_OPTIONS, REQUEST_OPTIONS, request_values
from headroom_mitm.trust import variables

ANSWER_TIMEOUT_S = 10
SUPERVISED = "--supervised"
"""The argument that tells a background proxy that a service manager starts it again when it fails."""
SERVE_PORT = 8080
"""The default port of `headroom serve`."""


class Spec(msgspec.Struct, frozen=True):
    """What a background proxy is started with, besides the user's files. Commands with equal specs share one."""

    values: dict[str, Any]
    """Those of our options that hold for a whole proxy."""
    mitmproxy_options: list[str]
    environment: dict[str, str]
    """The user's own proxy and trust variables."""
    folder: str
    """The current folder, if an option may hold a relative path."""

    @classmethod
    def of(cls, config: Config, environment: dict[str, str]) -> "Spec":
        values = {name: value for name, value in config.outside_files().items() if name in PROXY_OPTIONS}
        network = {name: environment[name] for name in variables.NETWORK if environment.get(name)}
        for name in network.keys() & set(variables.TRUST):
            network[name] = str(Path(network[name]).absolute())
        scheme, _, path = config.values["store"].partition("://")
        store_is_relative = scheme == "sqlite" and not (path.startswith("~") or Path(path).is_absolute())
        folder = ""
        if store_is_relative or any(not each.startswith("proxyauth=") for each in config.mitmproxy_options):
            folder = str(Path.cwd())
        return cls(values, config.mitmproxy_options, network, folder)


class Address(msgspec.Struct, frozen=True):
    """Where clients find a background proxy."""

    port: int
    password: str

    def url(self, user: str) -> str:
        return variables.proxy_url("", self.port, f"{user}:{self.password}")


class Running(msgspec.Struct, frozen=True):
    """What a proxy says about itself once it listens. It deletes this when it is stopped."""

    process: ProcessId
    since: float
    version: str
    host: str
    port: int
    hosts: list[str]
    """Its value of `headroom_hosts`."""
    trust: dict[str, str]
    """The trust variables for its clients."""
    stamp: str = ""
    is_supervised: bool = False
    has_fallen_back: bool = False
    """It could not start with the present options, and uses the last good ones."""


class Installed(msgspec.Struct, frozen=True):
    """When the clients' own settings named a proxy, and the options that such clients get."""

    since: float
    values: dict[str, Any]
    until: float | None = None

    def has_reached(self, process: UserProcess) -> bool:
        """Whether a process is a client that read its settings in that time."""
        client = process.client
        if not client or not client.variables_file or (self.until and process.started_at > self.until):
            return False
        # The system gives a process's start to the second.
        return client.reloads_variables or process.started_at >= self.since - 1

    @classmethod
    def values_of(cls, config: Config) -> dict[str, Any]:
        """The core's options that were given to `install` itself, and that the service could not find in a file."""
        resolved = request_values(config.values)
        return {name: resolved[name] for name in config.outside_files() if name in REQUEST_OPTIONS}


@dataclass(frozen=True)
class Instance:
    """One proxy, running or not: `run`, `run-2` and so on, `service`, or `serve-PORT`."""

    name: str

    @property
    def folder(self) -> Path:
        return state_folder() / "proxies" / self.name

    @property
    def log(self) -> Path:
        return state_folder() / "logs" / f"{self.name}.log"

    @property
    def is_background(self) -> bool:
        return not self.name.startswith("serve-")

    @property
    def is_installed(self) -> bool:
        """Whether the clients' own settings name it now."""
        installed = self.read(Installed)
        return installed is not None and installed.until is None

    def read[T: (Spec, Address, Running, Installed)](self, kind: type[T]) -> T | None:
        return files.load(self._path(kind), kind)

    def write(self, record: Spec | Address | Running | Installed) -> None:
        files.private_folder("proxies", self.name)
        files.save(self._path(type(record)), record)

    def delete(self, kind: type) -> None:
        self._path(kind).unlink(missing_ok=True)

    def running(self) -> Running | None:
        """Its record, if the process that wrote it is still there."""
        record = self.read(Running)
        if record and record.process.is_running():
            return record
        return None

    def port(self) -> int | None:
        """The port that it has, or had last."""
        record = self.read(Running) or self.read(Address)
        return record.port if record else None

    def pin(self) -> None:
        """Note that a shell was given its address. Such a shell cannot be seen, so it counts until `stop`."""
        (self.folder / "pinned").touch()

    def is_pinned(self) -> bool:
        return (self.folder / "pinned").exists()

    def stop(self) -> None:
        if running := self.running():
            running.process.stop()
        self.delete(Running)
        (self.folder / "pinned").unlink(missing_ok=True)

    def stamp(self) -> str:
        """A digest of all that it reads at start-up. It changes with an upgrade, or an edit to the user's files."""
        spec = self.read(Spec)
        paths = [*config_folder().glob("*.toml"), *config.mitmproxy_files()]
        if spec:
            paths += [Path(spec.environment[name]) for name in variables.TRUST if name in spec.environment]
        for package in (headroom_core, headroom_mitm):
            paths += Path(package.__path__[0]).rglob("*.py")
        changes = {str(path): _last_change(path) for path in paths}
        installed = self.read(Installed)
        return fingerprint(changes, msgspec.to_builtins(spec), installed and installed.values)

    def ask(self, question: str, user: str = variables.OWN_USER) -> bytes | None:
        """The body of a background proxy's answer to a control request, or None if it gives none."""
        address = self.read(Address)
        if not address or not self.running():  # Whoever else has the port must not be sent the password.
            return None
        login = base64.b64encode(f"{user}:{address.password}".encode()).decode()
        # By hand, because importing `http.client` would take a tenth of the time that `run` has to start its child.
        request = f"GET http://{variables.OWN_HOST}/{question} HTTP/1.0\r\nProxy-Authorization: Basic {login}\r\n\r\n"
        try:
            with socket.create_connection(("127.0.0.1", address.port), ANSWER_TIMEOUT_S) as connection:
                connection.sendall(request.encode())
                with connection.makefile("rb") as stream:
                    head, _, body = stream.read().partition(b"\r\n\r\n")
        except OSError:
            return None
        if head.split()[1:2] != [b"200"]:
            return None
        return body

    def users(self) -> list[UserProcess]:
        """The processes that point at it, without those that inherited that from another in the list."""
        port = self.port()
        installed = self.read(Installed)
        own_runs = [run for run in runs.every_run() if run.proxy == self.name]

        def points_here(process: UserProcess) -> bool:
            if port and process.proxy_port == port:
                return True
            if installed and installed.has_reached(process):
                return True
            return runs.any_has_reached(own_runs, process)

        found = {process.pid: process for process in processes.of_this_user() if points_here(process)}

        def is_worth_naming(process: UserProcess) -> bool:
            parent = found.get(process.parent)
            return not parent or process.is_daemon or (process.client is not None and parent.client is None)

        return list(filter(is_worth_naming, found.values()))

    def is_in_use(self) -> bool:
        """Whether anything could be left on a dead port if it went."""
        if self.is_installed or self.is_pinned():
            return True
        for run in runs.every_run():
            if run.proxy == self.name and run.process.is_running() and run.process.pid != os.getpid():
                return True
        return bool(self.users())

    def _path(self, kind: type) -> Path:
        return self.folder / f"{kind.__name__.lower()}.json"


MAIN = Instance("run")
SERVICE = Instance("service")


def every_instance() -> list[Instance]:
    return [Instance(folder.name) for folder in sorted(state_folder().glob("proxies/*/"))]


def running_now() -> list[tuple[Instance, Running]]:
    """The proxies that are running: first any in the foreground, then the service, then those of `run`."""
    found = [(instance, running) for instance in every_instance() if (running := instance.running())]
    return sorted(found, key=lambda pair: (pair[0].is_background, pair[0] != SERVICE))


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(ANSWER_TIMEOUT_S)
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _last_change(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
