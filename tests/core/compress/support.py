"""Shorthand for calling the compressor, and checks that hold for any view."""

import json
import random
import re
import string
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from headroom_core.compress.context import Context, Outcome, Seen
from headroom_core.compress.gates import Compressor
from headroom_core.compress.intent import intent_of
from headroom_core.compress.kinds.base import TextRun
from headroom_core.compress.marker import marker
from headroom_core.wire.call import Call

ROOTS = ["/home/dev/projects/shop/", "C:\\Users\\dev\\projects\\shop\\", "./packages/größe/", "a-1-b/"]
GAP = re.compile(r"\[view omits lines? (\d+)(?:-(\d+))?(?: \(.*\))?; original intact\]")


def bash(command: str) -> Call:
    return Call("call", "Bash", {"command": command})


def script(command: str) -> Call:
    """The command as Codex's code mode runs it."""
    return Call("call", "exec", f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}))")


def read(path: str, **arguments: Any) -> Call:
    return Call("call", "Read", {"file_path": path, **arguments})


def output(name: str) -> str:
    """What a real tool printed, line ends and colours included."""
    return (Path(__file__).parent / "outputs" / f"{name}.txt").read_bytes().decode()


def run_of(text: str, call: Call | None, **context: Any) -> TextRun:
    return TextRun(text, 1, intent_of(call), Context(call, **context))


def shorten(text: str, call: Call | None, **context: Any) -> Outcome:
    return Compressor().shorten(text, Context(call, **context))


def view(text: str, call: Call | None, **context: Any) -> str:
    """What the model reads, without the marker."""
    return (shorten(text, call, **context).view or text).removesuffix("\n" + marker(text))


def source(lines: int, name: str = "step") -> list[str]:
    return [f"    total = {name}_{n}(total, options.limit, retries={n})" for n in range(lines)]


def numbered(lines: list[str], first: int = 1, width: int = 0) -> str:
    return "\n".join(f"{number:{width}}\t{line}" for number, line in enumerate(lines, first))


def records(count: int, errors: tuple[int, ...] = ()) -> str:
    return "\n".join(
        f"2025-01-01 12:00:{n % 60:02} {'ERROR' if n in errors else 'INFO'} worker-{n % 4} handled request {n}"
        for n in range(count)
    )


def refilled(shown: str, original: str) -> Iterator[str]:
    """The view's lines, with each gap filled from the range that its note names."""
    lines = original.split("\n")
    for line in shown.split("\n"):
        gap = GAP.fullmatch(line)
        yield from lines[int(gap[1]) - 1 : int(gap[2] or gap[1])] if gap else [line]


def chatter(count, seed=0):
    """Records that have no template in common."""
    rng = random.Random(seed)
    return [f"[INFO] {''.join(rng.choices(string.ascii_lowercase, k=60))}" for _ in range(count)]


def unfolded_json(value):
    if isinstance(value, list):
        return [unfolded_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$rows" in value:
        each = value.get("$each", {})
        columns = value["$columns"]
        rows = value["$rows"]
        return unfolded_json(
            [each | dict(zip(columns, row, strict=True)) if isinstance(row, list) else row for row in rows]
        )
    return {key: unfolded_json(member) for key, member in value.items()}


def random_paths(rng):
    folders = ["", "src/", "src/checkout/", "src/checkout/payments/providers/", "tests/"]
    paths = [f"{root}{rng.choice(folders)}file_{n}.py" for root in rng.sample(ROOTS, 2) for n in range(20)]
    return sorted(paths) if rng.random() < 0.7 else paths


def unfolded_paths(shown):
    prefix = ""
    for line in shown.split("\n"):
        if note := re.fullmatch(r'\[indented lines start with "(.*)"\]', line):
            prefix = note[1]
        else:
            yield prefix + line[1:] if line.startswith(" ") else line


class Conversation:
    """One result a turn, each shortened with those before it in sight."""

    def __init__(self) -> None:
        self.history: list[Seen] = []

    def send(self, call: Call, text: str, is_error: bool = False, **context: Any) -> Outcome:
        turn = len(self.history)
        outcome = shorten(text, call, is_error=is_error, turn=turn, history=tuple(self.history), **context)
        changed = outcome.view is not None
        self.history.append(Seen(f"key{turn}", call, outcome.view or text, turn, is_error, outcome.abridged, changed))
        return outcome
