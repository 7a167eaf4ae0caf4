"""A process's sign of life: a file that it holds locked. The system lets go however it ends, and no clock matters."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

RETRY_S = 0.02

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int, *, alone: bool) -> None:
        # A locked byte cannot be read there, so it is one far beyond the end.
        os.lseek(descriptor, 1 << 30, os.SEEK_SET)
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            raise BlockingIOError from None
        finally:
            os.lseek(descriptor, 0, os.SEEK_SET)

else:
    import fcntl

    def _lock(descriptor: int, *, alone: bool) -> None:
        fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)


def hold(path: Path, content: bytes = b"") -> None:
    """Wait for a file's lock, and hold it until this process ends. `content` is written if the disk allows."""
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError:
        descriptor = os.open(path, os.O_RDONLY)
    while not _takes(descriptor, alone=True):
        time.sleep(RETRY_S)
    with suppress(OSError):
        os.ftruncate(descriptor, 0)
        os.write(descriptor, content)


def is_held(path: Path) -> bool:
    """Whether the process that `hold` was called in is still there."""
    try:
        with path.open("rb") as file:
            return not _takes(file.fileno(), alone=False)
    except (FileNotFoundError, NotADirectoryError):
        return False


def _takes(descriptor: int, *, alone: bool) -> bool:
    try:
        _lock(descriptor, alone=alone)
    except BlockingIOError:
        return False
    return True
