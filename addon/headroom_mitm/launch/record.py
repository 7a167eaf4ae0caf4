"""The background proxy's folder, and the record in it.

The record outlives the processes, so the port and the password stay the same through a crash, a reboot or an upgrade.
Only the user can read it, and so only the user can use or control the proxy.
"""

from pathlib import Path
from typing import Any

import msgspec

from headroom_core.store.paths import state_folder
from headroom_mitm import files
from headroom_mitm.config import Config
from headroom_mitm.options import PROXY_OPTIONS
from headroom_mitm.standby import locks
from headroom_mitm.standby.control import LOCK, OWN_USER, RECORD
from headroom_mitm.trust import variables

INSTALLED_USER = f"{OWN_USER}installed"
SERVE_PORT = 8080
"""The default port of `headroom serve`."""


def folder() -> Path:
    return state_folder() / "proxy"


def lock_file() -> Path:
    """The keeper holds it for as long as it lives. It has the keeper's process id, until `stop` empties it."""
    return folder() / LOCK


def log_file() -> Path:
    return state_folder() / "logs/proxy.log"


class Spec(msgspec.Struct, frozen=True):
    """What the proxy is started with, besides the user's files."""

    values: dict[str, Any]
    mitmproxy_options: list[str]
    environment: dict[str, str]
    """The user's own proxy and trust variables."""
    folder: str
    """The current folder, if an option may hold a relative path."""

    @classmethod
    def of(cls, config: Config, values: dict[str, Any], environment: dict[str, str]) -> "Spec":
        store = config.values["store"]
        path = store.removeprefix("sqlite://").removeprefix("@")
        is_relative = path != store and not (path.startswith("~") or Path(path).is_absolute())
        spec = cls(values, config.mitmproxy_options, variables.about_network(environment), "")
        if is_relative or any("=" in each for each in spec.fixed):
            return msgspec.structs.replace(spec, folder=str(Path.cwd()))
        return spec

    @property
    def fixed(self) -> dict[str, Any]:
        """The options in which the commands that share the proxy cannot differ."""
        found = {name: value for name, value in self.values.items() if name in PROXY_OPTIONS and name != "hosts"}
        if "store" in found:
            found["store"] = (found["store"], self.folder)
        return found | {each: True for each in self.mitmproxy_options if not each.startswith("proxyauth=")}


class Installed(msgspec.Struct, frozen=True):
    """Which clients' own settings name the proxy, and since when."""

    since: float
    profiles: dict[str, str] = {}
    """Each client's folder, with the client's command."""
    until: float | None = None


class ProxyRecord(msgspec.Struct, frozen=True):
    """All that is needed to find the proxy, or to start it."""

    port: int
    password: str
    spec: Spec
    commands: list[list[str]] = []
    """The ways to start a worker, the best first."""
    installed: Installed | None = None

    @property
    def profiles(self) -> dict[str, str]:
        return self.installed.profiles if self.installed else {}

    def url(self, user: str) -> str:
        return variables.proxy_url("", self.port, f"{user}:{self.password}")

    def save(self) -> None:
        files.save(files.private_folder("proxy") / RECORD, self)


class Running(msgspec.Struct, frozen=True):
    """What a proxy says about itself."""

    pid: int
    since: float
    version: str
    host: str
    port: int
    hosts: list[str]
    """Its value of `headroom_hosts`."""
    trust: dict[str, str]
    """The trust variables for its clients."""
    is_current: bool = True
    """It runs the installed code with the user's present files."""


def serving() -> dict[Path, Running]:
    """The proxies of `headroom serve`, each by the file that it holds locked."""
    notes = filter(locks.is_held, sorted(state_folder().glob("serving/*.json")))
    return {note: running for note in notes if (running := files.load(note, Running))}


def load() -> ProxyRecord | None:
    return files.load(folder() / RECORD, ProxyRecord) or _left_by_0_2()


def _left_by_0_2() -> ProxyRecord | None:
    """The record of version 0.2's service, or else of its main proxy. Clients still have that port and password."""
    for name in ("service", "run"):
        old = state_folder() / "proxies" / name
        address = files.load(old / "address.json", dict[str, Any])
        spec = files.load(old / "spec.json", Spec)
        if not address or not spec:
            continue
        given = files.load(old / "installed.json", dict[str, Any])
        if not given or given["until"]:
            return ProxyRecord(address["port"], address["password"], spec)
        from headroom_mitm.launch.client_settings import profiles_on_receipt

        spec = msgspec.structs.replace(spec, values=spec.values | given["values"])
        return ProxyRecord(
            address["port"], address["password"], spec, [], Installed(given["since"], profiles_on_receipt())
        )
    return None
