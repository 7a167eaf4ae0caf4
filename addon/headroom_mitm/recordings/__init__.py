"""Reading the conversations that a user already has, for `headroom estimate`."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from headroom_core.wire.reply import UNEXPECTED_FORM
from headroom_core.wire.spans import loads
from headroom_mitm.recordings import claude_code, codex
from headroom_mitm.recordings.recorded import BadRecording, Recorded

__all__ = ["BadRecording", "Recorded", "read"]


def read(path: Path) -> Iterator[Recorded]:
    """Raises `BadRecording`, after yielding what could be read."""
    try:
        with path.open("rb") as file:
            if re.match(rb"\d+:", file.peek(16)):
                from headroom_mitm.recordings import flows  # Imports mitmproxy.

                yield from flows.read(file)
            else:
                yield from _transcript(file.read())
    except OSError as error:
        raise BadRecording(f"cannot be read: {error.strerror}") from None
    except UNEXPECTED_FORM:
        raise BadRecording("has a record of an unknown form, and was read only that far") from None


def _transcript(data: bytes) -> Iterator[Recorded]:
    lines = data.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
    if lines and lines[-1].startswith(b"{") and not lines[-1].endswith(b"\n") and loads(lines[-1]) is None:
        lines.pop()  # It is still being written.
    parsed = {number: loads(line) for number, line in enumerate(lines, 1) if line.strip()}
    rows = [row for row in parsed.values() if isinstance(row, dict) and "type" in row]
    if parsed and not rows:
        raise BadRecording("is neither a Claude Code or Codex transcript (JSON Lines in UTF-8) nor mitmproxy flows")
    yield from (codex if any("payload" in row for row in rows[:3]) else claude_code).read(rows)
    if broken := [number for number, row in parsed.items() if row is None]:
        raise BadRecording(f"has lines that are not JSON in UTF-8, from line {broken[0]}; they were left out")
