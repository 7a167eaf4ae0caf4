"""One `headroom run`, as the command and the proxy share it: a folder with its options and its requests' manifests.

It is on disk so that a proxy which takes over after an upgrade or a crash serves the command in the same way.
"""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from headroom_core.store.paths import state_folder
from headroom_mitm import files
from headroom_mitm.clients import Client
from headroom_mitm.launch.processes import ProcessId
from headroom_mitm.trust.variables import OWN_USER

KEPT_S = 30 * 86_400
"""A background job that a command left behind goes on with that command's options for this long."""
_USER = re.compile(rf"{OWN_USER}([0-9a-f]{{16}})")


class Run(msgspec.Struct, frozen=True):
    """The record of one `headroom run`."""

    id: str
    process: ProcessId
    started_at: float
    proxy: str
    """The name of the proxy that it uses."""
    client: str
    """The command of the client that it starts, if it is a known one."""
    values: dict[str, Any]
    """Its values for the core's options."""

    @classmethod
    def begin(cls, proxy: str, client: Client | None, values: dict[str, Any]) -> "Run":
        """Put this process on record as a run."""
        command = client.command if client else ""
        run = cls(os.urandom(8).hex(), ProcessId.current(), time.time(), proxy, command, values)
        files.save(files.private_folder("runs", run.id) / "run.json", run)
        return run

    @classmethod
    def of_user(cls, user: str) -> "Run | None":
        """The run that a proxy URL's user name stands for."""
        if match := _USER.fullmatch(user):
            return files.load(state_folder() / "runs" / match[1] / "run.json", cls)
        return None

    @property
    def user(self) -> str:
        return OWN_USER + self.id

    @property
    def folder(self) -> Path:
        return state_folder() / "runs" / self.id

    @property
    def client_settings(self) -> Path:
        """A JSON file of settings for its client."""
        return self.folder / "settings.json"

    @property
    def manifests(self) -> Path:
        """The manifests of its requests, one to a line."""
        return self.folder / "manifests.jsonl"


class Summary(msgspec.Struct, frozen=True):
    """The proxy's account of a run."""

    savings: str
    """A sentence or two for the user."""
    requests: int
    sessions: list[str]
    """The client's own ids for its sessions, the one that was used last at the end."""
    warnings: list[str]


def every_run() -> Iterator[Run]:
    for path in state_folder().glob("runs/*/run.json"):
        if run := files.load(path, Run):
            yield run


def delete_old() -> None:
    for run in every_run():
        if run.started_at < time.time() - KEPT_S and not run.process.is_running():
            shutil.rmtree(run.folder, ignore_errors=True)


def release_clients(proxy: str) -> None:
    """Empty the settings that name a proxy that is going, so that a background job which restarts goes direct."""
    for run in every_run():
        if run.proxy == proxy and run.client_settings.exists():
            with suppress(OSError):
                files.write(run.client_settings, b"{}")
