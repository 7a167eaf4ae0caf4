"""One `headroom run`, as the command and the proxy share it: a folder with its options and its requests' manifests.

It is on disk so that a proxy which takes over after an upgrade or a crash serves the command in the same way.
"""

import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from headroom_core.store.paths import state_folder
from headroom_mitm import files
from headroom_mitm.launch.processes import ProcessId, UserProcess
from headroom_mitm.trust.variables import OWN_USER

KEPT_S = 30 * 86_400
"""A background job that a command left behind goes on with that command's options for this long."""
NO_SETTINGS = b"{}"
_USER = re.compile(rf"{OWN_USER}([0-9a-f]{{16}})")


class Run(msgspec.Struct, frozen=True):
    """The record of one `headroom run`."""

    id: str
    process: ProcessId
    started_at: float
    proxy: str
    """The name of the proxy that it uses."""
    values: dict[str, Any]
    """Its values for the core's options."""

    @classmethod
    def begin(cls, proxy: str, values: dict[str, Any]) -> "Run":
        """Put this process on record as a run."""
        run = cls(os.urandom(8).hex(), ProcessId.current(), time.time(), proxy, values)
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


def any_has_reached(runs: Sequence[Run], process: UserProcess) -> bool:
    """Whether a process is the command of one of these runs, or a daemon with a job that has one's settings."""
    if any(run.process.pid == process.parent and run.process.is_running() for run in runs):
        return process.client is not None
    client = process.client
    if not (process.is_daemon and client and client.daemon and client.daemon.jobs_file):
        return False
    with suppress(OSError):
        jobs = (client.folder / client.daemon.jobs_file).read_text("latin-1")
        for settings in (run.client_settings.stat() for run in runs if run.id in jobs):
            if settings.st_size > len(NO_SETTINGS) or settings.st_mtime > process.started_at:
                return True
    return False


def delete_old() -> None:
    for run in every_run():
        if run.started_at < time.time() - KEPT_S and not run.process.is_running():
            shutil.rmtree(run.folder, ignore_errors=True)


def release_clients(proxy: str) -> None:
    """Empty the settings that name a proxy that is going, so that a background job which restarts goes direct."""
    for run in every_run():
        with suppress(OSError):
            if run.proxy == proxy and run.client_settings.read_bytes() != NO_SETTINGS:
                files.write(run.client_settings, NO_SETTINGS)
