"""Headroom's own files in the state folder. Only their owner can read them, and each is replaced in one step."""

import os
from pathlib import Path

import msgspec

from headroom_core.store.paths import state_folder


def private_folder(*names: str) -> Path:
    """A folder inside the state folder, which is made if need be."""
    folder = state_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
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
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def save(path: Path, value: object) -> None:
    """Write a value as JSON."""
    write(path, msgspec.json.encode(value))


def load[T](path: Path, kind: type[T]) -> T | None:
    """The value that `save` wrote, or None if the file is missing or damaged."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return None
