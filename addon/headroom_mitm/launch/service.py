"""The installed service's files: its definition, and the copy of `standby` that outlives the package and its Python."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from headroom_mitm import files, standby
from headroom_mitm.launch import background, record, service_managers
from headroom_mitm.launch.client_settings.edits import INSTALLED
from headroom_mitm.launch.service_managers import MANAGERS, ServiceManager
from headroom_mitm.options import BadOption
from headroom_mitm.standby.control import PLAN

_START = """\
#!/bin/sh
# Written by `headroom install`. Runs `keeper`, `control` or `removal` on the first Python that works.
cd "$(dirname "$0")" || exit
for python in {pythons}; do
    if "$python" -I -S -c 'import asyncio, ctypes, ssl, sys; sys.exit(sys.version_info < (3, 9))' 2>/dev/null; then
        exec "$python" -B -E -S -m "standby.$1" "$PWD"
    fi
done
echo "Headroom needs Python 3.9 or later, and finds none." >&2
exit 1
"""


def command(module: str) -> list[str]:
    """The command that runs a module of the copy."""
    return ["/bin/sh", str(record.folder() / "start"), module]


def define(manager: ServiceManager | None, port: int) -> None:
    """Write the files. If any is new, the keeper that runs is stopped, for one that runs by them."""
    pythons = [sys.executable, *background.OTHER_PYTHONS, "python3", "/usr/bin/python3"]
    copy = files.private_folder("proxy", "standby")
    wanted = {copy / path.name: path.read_bytes() for path in Path(standby.__file__).parent.glob("*.py")}
    wanted[record.folder() / "start"] = _START.format(pythons=shlex.join(pythons)).encode()
    if manager:
        manager.files[0].parent.mkdir(parents=True, exist_ok=True)
        wanted |= dict(zip(manager.files, manager.definitions(command("keeper"), port), strict=True))
    new = {path: content for path, content in wanted.items() if not files.holds(path, content)}
    for path, content in new.items():
        files.write(path, content, mode=0o644)
    if new and manager:  # Only now, so that a full disk leaves the clients their proxy.
        stop()
        background.stop()


def is_complete() -> bool:
    """It is not after an `install` by version 0.2."""
    return all((record.folder() / name).exists() for name in ("start", PLAN))


def write_removal_plan() -> None:
    """Note what `standby.removal` needs to know."""
    defined = [manager for manager in MANAGERS if manager.files[0].exists()]
    # The user may have changed a file since `install`, so its two forms are both today's.
    edits = [
        (replace(edit, original=INSTALLED.original(path)), path.read_bytes())
        for edit in INSTALLED.made()
        if (path := Path(edit.path)).exists()
    ]
    plan = {
        "edits": edits,
        "commands": [manager.stop_command for manager in defined],
        "files": [str(INSTALLED.file), *(str(path) for manager in defined for path in manager.files)],
    }
    files.save(record.folder() / PLAN, plan)


def stop() -> None:
    if manager := service_managers.defined():
        service_managers.succeeds(*manager.stop_command)


def revive() -> None:
    """Start the service again if it has been stopped although clients point at it."""
    found = record.load()
    if found and found.profiles and not background.is_running() and (manager := service_managers.defined()):
        with suppress(BadOption):
            manager.start()


def remove() -> None:
    """Stop the service, and delete its definition even if its manager is out of reach, as under `su`."""
    stop()
    for manager in MANAGERS:
        for path in manager.files:
            path.unlink(missing_ok=True)
    (record.folder() / PLAN).unlink(missing_ok=True)
