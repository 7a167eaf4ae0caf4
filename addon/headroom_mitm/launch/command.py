"""A command that is about to be started, and the arguments and variables that send it through a proxy."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from headroom_mitm import clients, hosts
from headroom_mitm.clients import CLAUDE_CODE, CODEX, Client
from headroom_mitm.launch.client_settings import claude_code, codex
from headroom_mitm.launch.client_settings.source import Source
from headroom_mitm.launch.instances import Running
from headroom_mitm.trust import variables


class NotFound(click.ClickException):
    exit_code = 127  # As a shell would.


@dataclass(frozen=True)
class Launch:
    """A command, with the variables and settings that it would have without Headroom."""

    program: str
    arguments: Sequence[str]
    folder: Path
    client: Client | None
    shell: dict[str, str]
    """The shell's variables, without those of any Headroom that we run under."""
    sources: list[Source]

    @classmethod
    def of(cls, command: Sequence[str], folder: str | None = None) -> "Launch":
        program = shutil.which(command[0])
        if not program and os.sep in command[0] and Path(command[0]).exists():
            raise NotFound(f"{command[0]} is not executable.")
        if not program:
            raise NotFound(f"There is no command {command[0]} on the PATH.")
        return cls.of_client(clients.started_by(command[0]), program, command[1:], folder)

    @classmethod
    def of_client(
        cls, client: Client | None, program: str = "", arguments: Sequence[str] = (), folder: str | None = None
    ) -> "Launch":
        """Without a program, this is how the client would start if the user typed its name here."""
        where = Path(folder or Path.cwd())
        sources: list[Source] = []
        if client is CLAUDE_CODE:
            sources += claude_code.sources(arguments, where)
        elif client is CODEX:
            sources += codex.sources(arguments, where)
        return cls(program, arguments, where, client, variables.users_own(os.environ), sources)

    @property
    def network(self) -> dict[str, str]:
        """The shell's variables under those in the user's own settings: how the client reaches its provider."""
        found = dict(self.shell)
        for source in self.sources:
            if source.is_users:
                found |= variables.users_own(source.variables)
        return found

    @property
    def uses_daemon(self) -> bool:
        """Whether its requests may be made by a daemon that is running already, and that we cannot redirect."""
        return self.client is CODEX and codex.uses_daemon(self.arguments)

    def through(self, url: str, proxy: Running, settings: Path) -> tuple[list[str], dict[str, str]]:
        """The command line and the environment that use the proxy at `url`. A client's files go beside `settings`."""
        own = self.network
        ours = variables.routes(url, hosts.decrypted(proxy.hosts), own) | proxy.trust
        arguments = list(self.arguments)
        if self.client is CLAUDE_CODE:
            arguments, ours = claude_code.for_run(arguments, ours, own, settings, self.sources)
        elif self.client is CODEX:
            arguments, ours = codex.for_run(arguments, ours, own, self.folder)
        elif self.client:
            ours = variables.undoable(ours, own)
        else:
            ours = variables.undoable(ours | variables.for_node(own), own)
        return [self.program, *arguments], self.shell | ours
