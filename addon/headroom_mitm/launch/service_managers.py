"""The system's way to hold the port, and to start the keeper at login and whenever it ends: systemd or launchd."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from headroom_mitm.launch import record
from headroom_mitm.launch.processes import wait_until
from headroom_mitm.options import BadOption
from headroom_mitm.standby.control import LAUNCHD_SOCKET

FOLDER_VARIABLES = ("XDG_CONFIG_HOME", "XDG_STATE_HOME")
"""A service gets none of the shell's variables, and needs these to find our folders."""
TIMEOUT_S = 60
UNLOAD_S = 10


class ServiceManager(Protocol):
    name: str

    @property
    def files(self) -> list[Path]:
        """Where the service's definitions go."""

    @property
    def stop_command(self) -> list[str]:
        """The command that stops the service for good, and gives up the port."""

    def is_available(self) -> bool: ...

    def definitions(self, command: Sequence[str], port: int) -> list[bytes]:
        """The content of each of `files`."""

    def start(self) -> None:
        """Start the service, or start it again, and have it start at each login."""


class Systemd:
    name = "systemd"
    units = ("headroom.service", "headroom.socket")

    @property
    def files(self) -> list[Path]:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user")
        return [folder / unit for unit in self.units]

    @property
    def stop_command(self) -> list[str]:
        return ["systemctl", "--user", "disable", "--now", *(path.name for path in self.files if path.exists())]

    def is_available(self) -> bool:
        return bool(shutil.which("systemctl")) and succeeds("systemctl", "--user", "show-environment")

    def definitions(self, command: Sequence[str], port: int) -> list[bytes]:
        environment = [_quoted(f"{name}={value}") for name, value in _folder_variables().items()]
        # systemd expands variables in a command.
        start = " ".join(map(_quoted, command)).replace("$", "$$")
        service = f"""\
[Unit]
Description=Headroom, a proxy for coding agents
Wants=headroom.socket
After=headroom.socket
StartLimitIntervalSec=0

[Service]
ExecStart={start}
Environment={" ".join(environment)}
Restart=always
RestartSec=1
OOMPolicy=continue
UMask=0077

[Install]
WantedBy=default.target
"""
        socket = f"[Socket]\nListenStream=127.0.0.1:{port}\nTriggerLimitBurst=0\n\n[Install]\nWantedBy=sockets.target\n"
        return [os.fsencode(service), socket.encode()]

    def start(self) -> None:
        _call("systemctl", "--user", "daemon-reload")
        _call("systemctl", "--user", "enable", *(path.name for path in self.files if path.exists()))
        _call("systemctl", "--user", "restart", self.units[0])


class Launchd:
    name = "launchd"
    label = "local.headroom.proxy"

    @property
    def files(self) -> list[Path]:
        return [Path.home() / "Library/LaunchAgents" / f"{self.label}.plist"]

    @property
    def stop_command(self) -> list[str]:
        return ["launchctl", "bootout", f"gui/{os.getuid()}/{self.label}"]

    def is_available(self) -> bool:
        """It is not over SSH, unless the user is logged in at the desktop too."""
        return sys.platform == "darwin" and succeeds("launchctl", "print", f"gui/{os.getuid()}")

    def definitions(self, command: Sequence[str], port: int) -> list[bytes]:
        import plistlib

        agent = {
            "Label": self.label,
            "ProgramArguments": list(command),
            "EnvironmentVariables": _folder_variables(),
            "Sockets": {
                LAUNCHD_SOCKET: {"SockNodeName": "127.0.0.1", "SockServiceName": str(port), "SockFamily": "IPv4"}
            },
            "RunAtLoad": True,
            "KeepAlive": True,
            "ThrottleInterval": 1,
            "StandardErrorPath": str(record.folder() / "launchd.log"),
            "ProcessType": "Interactive",  # Otherwise its CPU and disk are throttled, and a request would wait.
        }
        return [plistlib.dumps(agent)]

    def start(self) -> None:
        succeeds(*self.stop_command)
        # launchd refuses for a moment, while the job that was just stopped is still on its way out.
        bootstrap = ("launchctl", "bootstrap", f"gui/{os.getuid()}", str(self.files[0]))
        if not wait_until(lambda: succeeds(*bootstrap), UNLOAD_S):
            _call(*bootstrap)


MANAGERS: tuple[ServiceManager, ...] = (Launchd(), Systemd())


def available() -> ServiceManager | None:
    """This user's service manager, if there is one that we know and can reach."""
    return next((manager for manager in MANAGERS if manager.is_available()), None)


def defined() -> ServiceManager | None:
    """The same, if it has our service."""
    return next((manager for manager in MANAGERS if manager.files[0].exists() and manager.is_available()), None)


def succeeds(*command: str) -> bool:
    try:
        _call(*command)
    except (BadOption, OSError):
        return False
    return True


def _folder_variables() -> dict[str, str]:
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
