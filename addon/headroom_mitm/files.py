"""Headroom's own files in the state folder. Only their owner can read them, and each is replaced in one step."""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from headroom_core.store.paths import state_folder

REPLACE_RETRIES = 50 if sys.platform == "win32" else 0
"""Windows refuses to replace a file for as long as another process is reading it."""


def private_folder(*names: str) -> Path:
    """A folder inside the state folder, which is made if need be."""
    folder = state_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:  # On macOS it is also the configuration folder, which the user may have made.
        with suppress(OSError):
            folder.chmod(0o700)
    for name in names:
        folder /= name
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def write(path: Path, content: bytes, mode: int = 0o600) -> None:
    """Replace a file so that no reader ever sees half of it. A symbolic link stays one."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        draft.touch(mode=0o600, exist_ok=False)
        draft.write_bytes(content)
        draft.chmod(mode)
        _replace(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()


def holds(path: Path, content: bytes) -> bool:
    """Whether a file has this content already."""
    return path.exists() and path.read_bytes() == content


def last_changes(paths: Iterable[Path]) -> dict[str, tuple[int, int]]:
    """The time of the last change, and the size, of each file that exists."""
    changes = {}
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            changes[str(path)] = (status.st_mtime_ns, status.st_size)
    return changes


def save(path: Path, value: object) -> None:
    """Write a value as JSON."""
    write(path, msgspec.json.encode(value))


def load[T](path: Path, kind: type[T]) -> T | None:
    """The value that `save` wrote, or None if the file is missing or damaged."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return None


def _replace(draft: Path, target: Path) -> None:
    for _ in range(REPLACE_RETRIES):
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(0.02)
    draft.replace(target)
