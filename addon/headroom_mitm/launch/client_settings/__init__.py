"""The clients' own settings: what they say about the network, and how they point a client at the proxy.

Each client has a module, and a row in `SETTINGS`. `edits` changes their files reversibly, through `documents`.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Protocol

from headroom_mitm.clients import CLAUDE_CODE, CODEX, KnownClient
from headroom_mitm.launch.client_settings import claude_code, codex
from headroom_mitm.launch.client_settings.edits import INSTALLED, SetValue
from headroom_mitm.launch.client_settings.source import Plan, Reader, SettingsFile, Start

type Variables = Mapping[str, str]


class ClientSettings(Protocol):
    """A client's module. `own` always holds the variables that the client would have had without us."""

    def sources(self, start: Start, read: Reader) -> Iterator[SettingsFile]:
        """The settings that apply, weakest first."""

    def for_run(self, start: Start, ours: Variables, own: Variables, scratch: Path) -> tuple[list[str], dict[str, str]]:
        """The arguments and the variables for one run. It may write `scratch`, and files beside it."""

    def for_install(
        self, start: Start, routes: Variables, trust: Variables, own: Variables, status_line: bool
    ) -> Plan: ...

    def on_connection(self, start: Start, pid: int, own: Variables) -> None:
        """Called in the proxy when an installed client connects."""

    def strays(self, home: Path) -> dict[Path, list[SetValue]]:
        """What an `install` that is not on our receipt has added."""

    def notice(self, start: Start, own: Variables) -> str:
        """What the user should be told once, before this client first goes through Headroom."""


SETTINGS: Mapping[KnownClient | None, ClientSettings] = {CLAUDE_CODE: claude_code, CODEX: codex}
INSTALLABLE = {client.command: client for client in SETTINGS if client}


def profiles_on_receipt() -> dict[str, str]:
    """The folder of each client whose file `install` has edited, with the client's command."""
    paths = [Path(edit.path) for edit in INSTALLED.made()]
    return {
        str(path.parent): name
        for path in paths
        for name, each in INSTALLABLE.items()
        if path.name == each.variables_file
    }
