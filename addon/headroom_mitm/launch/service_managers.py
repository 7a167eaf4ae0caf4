"""The system's way to start the proxy at login, and again when it fails: systemd's user manager, or launchd."""

import os
import plistlib
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from headroom_mitm.launch.processes import wait_until
from headroom_mitm.options import BadOption

FOLDER_VARIABLES = ("XDG_CONFIG_HOME", "XDG_STATE_HOME")
"""A service gets none of the shell's variables, and needs these to find our folders."""
TIMEOUT_S = 60
UNLOAD_S = 10


class ServiceManager(Protocol):
    name: str

    @property
    def file(self) -> Path:
        """Where the service's definition goes."""

    def definition(self, command: Sequence[str], environment: Mapping[str, str]) -> bytes: ...

    def start(self) -> None:
        """Start the service, or start it again, and have it start at each login."""

    def stop(self) -> None:
        """Stop the service for good. It is no error if there is none."""


class Systemd:
    name = "systemd"
    unit = "headroom.service"

    @property
    def file(self) -> Path:
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user", self.unit)

    def definition(self, command: Sequence[str], environment: Mapping[str, str]) -> bytes:
        program, *arguments = map(_quoted, command)
        lines = [
            "[Unit]",
            "Description=Headroom, a proxy for coding agents",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            # systemd expands variables in the arguments, but not in the program's path.
            f"ExecStart={program} {' '.join(arguments).replace('$', '$$')}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()),
            "Restart=on-failure",
            "RestartSec=1",
            "UMask=0077",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return os.fsencode("\n".join([*lines, ""]))

    def start(self) -> None:
        _call("systemctl", "--user", "daemon-reload")
        _call("systemctl", "--user", "enable", self.unit)
        _call("systemctl", "--user", "restart", self.unit)

    def stop(self) -> None:
        _succeeds("systemctl", "--user", "disable", "--now", self.unit)


class Launchd:
    name = "launchd"
    label = "local.headroom.proxy"

    @property
    def file(self) -> Path:
        return Path.home() / "Library/LaunchAgents" / f"{self.label}.plist"

    def definition(self, command: Sequence[str], environment: Mapping[str, str]) -> bytes:
        agent = {
            "Label": self.label,
            "ProgramArguments": list(command),
            "EnvironmentVariables": dict(environment),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": 1,
            "ProcessType": "Interactive",  # Otherwise its CPU and disk are throttled, and a request would wait.
        }
        return plistlib.dumps(agent)

    def start(self) -> None:
        self.stop()
        # launchd refuses for a moment, while the job that was just stopped is still on its way out.
        bootstrap = ("launchctl", "bootstrap", f"gui/{os.getuid()}", str(self.file))
        if not wait_until(lambda: _succeeds(*bootstrap), UNLOAD_S):
            _call(*bootstrap)

    def stop(self) -> None:
        _succeeds("launchctl", "bootout", f"gui/{os.getuid()}/{self.label}")


def available() -> ServiceManager | None:
    """This user's service manager, if there is one that we know."""
    if sys.platform == "darwin":
        return Launchd()
    if shutil.which("systemctl") and _succeeds("systemctl", "--user", "show-environment"):
        return Systemd()
    return None


def folder_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in FOLDER_VARIABLES if os.environ.get(name)}


def _quoted(word: str) -> str:
    """One word of a unit file."""
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%")
    return f'"{escaped}"'


def _call(*command: str) -> None:
    try:
        subprocess.run(command, check=True, capture_output=True, text=True, timeout=TIMEOUT_S)
    except subprocess.SubprocessError as error:
        raise BadOption(f"`{' '.join(command)}` failed. {getattr(error, 'stderr', None) or ''}".strip()) from None


def _succeeds(*command: str) -> bool:
    try:
        _call(*command)
    except (BadOption, OSError):
        return False
    return True
