"""A command that is about to be started, and the arguments and variables that send it through a proxy."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import click

from headroom_mitm import clients, hosts
from headroom_mitm.clients import KnownClient
from headroom_mitm.launch.client_settings import SETTINGS, ClientSettings
from headroom_mitm.launch.client_settings.edits import INSTALLED
from headroom_mitm.launch.client_settings.source import SettingsFile, Start
from headroom_mitm.launch.record import Running
from headroom_mitm.trust import variables


class NotFound(click.ClickException):
    exit_code = 127  # As a shell would.


@dataclass(frozen=True)
class Launch:
    """A command, with the variables and settings that it would have without Headroom."""

    program: str
    client: KnownClient | None
    start: Start
    shell: dict[str, str]
    """The shell's variables, without those of any Headroom that we run under."""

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
        cls,
        client: KnownClient | None,
        program: str = "",
        arguments: Sequence[str] = (),
        folder: str | None = None,
        environment: Mapping[str, str] = os.environ,
    ) -> "Launch":
        """Without a program, this is how the client would start if the user typed its name here."""
        home = client.folder_in(environment) if client else Path.home()
        return cls(
            program, client, Start(arguments, Path(folder or Path.cwd()), home), variables.users_own(environment)
        )

    @classmethod
    def of_profile(cls, folder: str, command: str, environment: Mapping[str, str] = os.environ) -> "Launch":
        """The same for an entry of `Installed.profiles`."""
        client = clients.BY_COMMAND[command]
        if str(client.folder_in(environment)) != folder:
            environment = {**environment, client.folder_variable: folder}
        return cls.of_client(client, environment=environment)

    @property
    def settings(self) -> ClientSettings | None:
        return SETTINGS.get(self.client)

    @cached_property
    def sources(self) -> list[SettingsFile]:
        return list(self.settings.sources(self.start, INSTALLED.original)) if self.settings else []

    @cached_property
    def network(self) -> dict[str, str]:
        """The shell's variables under those of the user's and the administrator's settings."""
        found = dict(self.shell)
        for source in self.sources:
            if source.is_trusted:
                found |= variables.users_own(source.variables)
        return found

    @property
    def uses_daemon(self) -> bool:
        """Whether its requests may be made by a daemon that is running already, and that we cannot redirect."""
        return bool(self.client and self.client.needs_daemon(self.start.arguments))

    def through(self, url: str, proxy: Running, settings: Path) -> tuple[list[str], dict[str, str]]:
        """The command line and the environment that use the proxy at `url`. A client's files go beside `settings`."""
        own = self.network
        ours = variables.routes(url, hosts.decrypted(proxy.hosts), own) | proxy.trust
        if self.settings:
            arguments, ours = self.settings.for_run(self.start, ours, own, settings)
            return [self.program, *arguments], self.shell | ours
        if not self.client:
            ours |= variables.for_node(own)
        return [self.program, *self.start.arguments], self.shell | variables.undoable(ours, own)
