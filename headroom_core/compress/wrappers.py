"""What a client puts around a tool's output.

A wrapper stays exact, bookkeeping aside, and only what is inside it is compressed.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from headroom_core.compress.json_tree import STRING

_REMINDER_START = "<system-reminder>"
_REMINDER_END = "</system-reminder>"

_WRAPPERS = [
    (re.compile(head), re.compile(tail + r"\s*\Z") if tail else None)
    for head, tail in [
        # Codex, direct and in code mode.
        (r"(?:Chunk ID|Wall time|Exit code|Script \w+)\b.*\n(?:.+\n){0,5}?Output:\n", ""),
        # Codex, when it has cut the middle out.
        (r"(?:(?:Warning: truncated output .*\n)?Total output lines: \d+\n\n)++", ""),
        # Gemini CLI.
        (
            r"(?:<untrusted_context>\n)?Output: |<untrusted_context>\n",
            r"(?:\n(?:Error|Exit Code|Signal|Background PIDs|Process Group PGID): .*){0,5}(?:\n</untrusted_context>)?",
        ),
        # Claude Code, on failure.
        (r"Exit code \d+\n", ""),
        # Claude Code, on a background task.
        (r"<(?:retrieval_)?status>.*(?:\n++<(?!output>)\w++>.*+)*+\n++<(?:output|stdout)>\n", r"</(?:output|stdout)>"),
        # mini-swe-agent.
        (r"<returncode>-?\d+</returncode>\n<output>\n", r"</output>"),
    ]
]
"""The start of a result, with the end that belongs to it. One may stand inside those before it."""
_TAIL_CHARS = 1_000
_BOOKKEEPING = re.compile(r"^(?:Chunk ID: \w+|Original token count: \d+)\n", re.M)

RESULT_FIELD = r'"(?:chunk_id|wall_time_seconds|exit_code|session_id|original_token_count)": ?(?:"\w*"|[-\w.]+)'
_ESCAPED = re.compile(
    rf'(\{{\s*+(?:{RESULT_FIELD},\s*+)*+"output": ?)({STRING})'
    rf'(?=(?:,\s*+(?:{RESULT_FIELD}|"metadata": ?\{{[^{{}}]*\}}))*+\s*+\}})'
)
"""A command's result as Codex's code mode prints it: an object with the output escaped in one of its strings."""
_ESCAPED_BOOKKEEPING = re.compile(r'"(?:chunk_id|original_token_count)": ?"?\w+"?,\s*')
_MAX_OUTPUTS = 30
_GLUE_CHARS = 300
"""The most that a script prints around such objects: labels, brackets, the fields of a settled promise."""


@dataclass(frozen=True)
class Output:
    """What one command printed."""

    head: str
    """The wrapper in front of it, without bookkeeping."""
    text: str
    first_line: int
    """The number that retrieval gives to its first line."""
    escaped: str = ""
    """The JSON string that holds it, if one does."""

    def with_head(self, view: str) -> str:
        if not self.escaped:
            return self.head + view
        if view == self.text:
            return self.head + self.escaped
        return self.head + json.dumps(view, ensure_ascii=False)


@dataclass(frozen=True)
class Wrapped:
    """A result, taken apart."""

    outputs: tuple[Output, ...]
    """One, unless a script printed the results of several commands."""
    tail: str

    @property
    def text(self) -> str:
        return "\n".join(output.text for output in self.outputs)

    def around(self, views: Sequence[str]) -> str:
        """Returns the result with a view in place of each output."""
        return "".join(map(Output.with_head, self.outputs, views)) + self.tail


def unwrap(result: str) -> Wrapped:
    start, end = inside(result)
    before = result[:start]
    if before.startswith("Chunk ID"):
        before = _BOOKKEEPING.sub("", before)
    plain = Output(before, result[start:end], result.count("\n", 0, start) + 1)
    return _unescaped(plain, result[end:]) or Wrapped((plain,), result[end:])


def inside(result: str) -> tuple[int, int]:
    """Returns where the text inside a result's wrappers starts and ends."""
    start, end = between_reminders(result)
    for head, tail in _WRAPPERS:
        opening = head.match(result, start, end)
        if opening is None:
            continue
        start = opening.end()
        closing = tail and tail.search(result, max(start, end - _TAIL_CHARS), end)
        if closing:
            end = closing.start()
    return start, end


def retrievable_lines(original: str) -> list[str]:
    """Returns the lines that gap notes count. Escaped output is one line as sent, so there they are its own."""
    wrapped = unwrap(original)
    if wrapped.outputs[0].escaped:
        return wrapped.text.split("\n")
    return original.split("\n")


def between_reminders(result: str) -> tuple[int, int]:
    """Returns where the text between a result's leading and trailing reminders starts and ends."""
    start = 0
    while result.startswith(_REMINDER_START, start):
        close = result.find(_REMINDER_END, start)
        if close < 0:
            break
        start = close + len(_REMINDER_END)
        while result.startswith("\n", start):
            start += 1
    # Everything from the first reminder on is left alone, so that none can end up inside a gap.
    opening = "\n" + _REMINDER_START
    if result.rstrip().endswith(_REMINDER_END):
        opening = _REMINDER_START
    end = result.find(opening, start)
    if end < 0:
        return start, len(result)
    return start, end


def _unescaped(block: Output, tail: str) -> Wrapped | None:
    """Returns the outputs in a block that consists of result objects, or None if it holds anything else."""
    if '"output"' not in block.text[: 2 * _GLUE_CHARS]:
        return None
    pieces = _ESCAPED.split(block.text)
    glue = pieces[::3]
    if not 1 < len(glue) <= _MAX_OUTPUTS + 1 or max(map(len, glue)) > _GLUE_CHARS:
        return None
    glue[0] = block.head + glue[0]
    outputs = []
    first_line = 1
    for before, fields, string in zip(glue, pieces[1::3], pieces[2::3], strict=False):
        try:
            text: str = json.loads(string)
            text.encode()  # A lone surrogate can only be sent as the escape that it came in.
        except ValueError:
            return None
        outputs.append(Output(before + _ESCAPED_BOOKKEEPING.sub("", fields), text, first_line, string))
        first_line += text.count("\n") + 1
    return Wrapped(tuple(outputs), glue[-1] + tail)
