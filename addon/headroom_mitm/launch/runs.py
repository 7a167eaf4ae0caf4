"""One `headroom run`, as the command and the proxy share it. It is on disk, so that a new worker knows it too."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from headroom_core.store.base import DAY
from headroom_core.store.paths import state_folder
from headroom_mitm import files
from headroom_mitm.standby import locks
from headroom_mitm.standby.control import OWN_USER

KEPT_S = 30 * DAY
"""A background job that a command left behind goes on with that command's options for this long."""
NO_SETTINGS = b"{}"
_USER = re.compile(rf"{OWN_USER}([0-9a-f]{{16}})")


class Run(msgspec.Struct, frozen=True):
    """The record of one `headroom run`."""

    id: str
    started_at: float
    values: dict[str, Any]
    """Its values for the core's options."""
    pid: int = 0
    hosts: list[str] = []
    environment: dict[str, str] = {}
    """The proxy and trust variables that its command would have had."""
    client: str = ""
    """The command of the client that it starts, if it is one."""

    @classmethod
    def begin(cls, values: dict[str, Any], hosts: list[str], environment: dict[str, str], client: str = "") -> "Run":
        """Put this process on record as a run."""
        run = cls(os.urandom(8).hex(), time.time(), values, os.getpid(), hosts, environment, client)
        locks.hold(files.private_folder("runs", run.id) / "lock")
        files.save(run.folder / "run.json", run)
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
    def is_going(self) -> bool:
        return locks.is_held(self.folder / "lock")

    @property
    def client_settings(self) -> Path:
        """A JSON file of settings for its client."""
        return self.folder / "settings.json"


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
        if run.started_at < time.time() - KEPT_S and not run.is_going:
            shutil.rmtree(run.folder, ignore_errors=True)


def release_clients() -> None:
    """Empty the settings that name a proxy that has gone, so that a background job which restarts goes direct."""
    for run in every_run():
        with suppress(OSError):
            if run.client_settings.read_bytes() != NO_SETTINGS:
                files.write(run.client_settings, NO_SETTINGS)
