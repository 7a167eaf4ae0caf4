"""`sh start removal`: take back what `install` did, for a user who has removed the package first.

It works from the plan that `install` wrote. A file that has changed since loses our values, and keeps the rest.
"""

from __future__ import annotations

import base64
import difflib
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import locks
from .control import LOCK, PLAN


def main(folder: Path) -> None:
    plan = json.loads((folder / PLAN).read_bytes())
    for edit, written in plan["edits"]:
        path = Path(edit["path"])
        with suppress(FileNotFoundError):
            _take_back(path, edit, base64.b64decode(written))
            print(f"Took back the changes to {path}.")
    for command in plan["commands"]:
        subprocess.run(command, capture_output=True)
    for name in plan["files"]:
        Path(name).unlink(missing_ok=True)
    if locks.is_held(folder / LOCK):
        os.kill(int((folder / LOCK).read_text()), signal.SIGTERM)
    shutil.rmtree(folder)
    print(f"Removed. Restart the clients that are running. Your store is still in {folder.parent}.")


def _take_back(path: Path, edit: dict[str, Any], written: bytes) -> None:
    original = base64.b64decode(edit["original"] or "")
    content = path.read_bytes()
    if content == written and edit["original"] is None:
        path.resolve().unlink()
        return
    restored = _with_lines_restored(content, written, original)
    if restored is None and path.suffix == ".json":
        restored = _with_values_restored(content, edit["changes"])
    if restored is None:
        sys.exit(f"Headroom's lines in {path} have been changed. Delete them yourself, and run this again.")
    path.write_bytes(restored)
    path.chmod(edit["mode"])


def _with_lines_restored(content: bytes, written: bytes, original: bytes) -> bytes | None:
    """The content with each run of lines that we wrote as it was before. None if one is there only in part."""
    if content == written:
        return original
    ours = written.splitlines(keepends=True)
    theirs = original.splitlines(keepends=True)
    for kind, start, end, first, last in difflib.SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        run = b"".join(ours[start:end])
        if kind != "equal" and run and content.count(run) == 1:
            content = content.replace(run, b"".join(theirs[first:last]))
    return None if b"headroom-installed" in content else content


def _with_values_restored(content: bytes, changes: list[dict[str, Any]]) -> bytes | None:
    """The same for JSON that the client has laid out anew."""
    try:
        root = json.loads(content)
    except ValueError:
        return None
    for change in reversed(changes):
        *parents, name = change["keys"]
        table = root
        for key in parents:
            table = table.get(key, {})
        if table.get(name) == change["ours"] and change["before"] is None:
            del table[name]
        elif table.get(name) == change["ours"]:
            table[name] = change["before"]
    return f"{json.dumps(root, indent=2, ensure_ascii=False)}\n".encode()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
