"""What a client puts around a tool's output.

A wrapper stays exact, bookkeeping aside, and only what is inside it is compressed.
"""

import json
import re
from dataclasses import dataclass

_OPEN, _CLOSE = "<system-reminder>", "</system-reminder>"

# Each is the start of a result, with the end that belongs to it.
_WRAPPERS = [
    (re.compile(head), re.compile(tail + r"\s*\Z") if tail else None)
    for head, tail in [
        # Codex, direct and in code mode.
        (r"(?:Chunk ID|Wall time|Exit code|Script \w+)\b.*\n(?:.+\n){0,5}?Output:\n", ""),
        # Gemini CLI.
        (
            r"(?:<untrusted_context>\n)?Output: |<untrusted_context>\n",
            r"(?:\n(?:Error|Exit Code|Signal|Background PIDs|Process Group PGID): .*){0,5}(?:\n</untrusted_context>)?",
        ),
        # Claude Code, on failure.
        (r"Exit code \d+\n", ""),
        # mini-swe-agent.
        (r"<returncode>-?\d+</returncode>\n<output>\n", r"</output>"),
    ]
]
_TAIL_CHARS = 1_000
_BOOKKEEPING = re.compile(r"^(?:Chunk ID: \w+|Original token count: \d+)\n", re.M)

# Codex's code mode prints a command's result as an object, with the output escaped in one of its strings.
# A script that ran several at once may print it inside another, as `Promise.allSettled` returns it.
_FIELD = r'"(?:chunk_id|wall_time_seconds|exit_code|session_id|original_token_count)": ?(?:"\w*"|[-\w.]+)'
_OUTER = rf'\{{(?:"\w++":"?\w++"?,){{0,3}}"\w++":(?=\{{{_FIELD})'
_ESCAPED = re.compile(
    rf'((?:{_OUTER})?\{{\s*(?:{_FIELD},\s*)*"output": ?)("(?:[^"\\]++|\\.)*+")'
    rf'((?:,\s*(?:{_FIELD}|"metadata": ?\{{[^{{}}]*\}}))*\s*\}}\}}?\s*)'
)
_ESCAPED_BOOKKEEPING = re.compile(r'"(?:chunk_id|original_token_count)": ?"?\w+"?,\s*')


@dataclass(frozen=True)
class Wrapped:
    head: str
    """Without its bookkeeping."""
    output: str
    tail: str
    first_line: int
    """The number that retrieval gives to the output's first line."""
    escaped: bool = False

    def around(self, view: str) -> str:
        return self.head + (json.dumps(view, ensure_ascii=False) if self.escaped else view) + self.tail


def unwrap(text: str) -> Wrapped:
    start, end = _between_reminders(text)
    closing = None
    for head, tail in _WRAPPERS:
        if opening := head.match(text, start, end):
            start, closing = opening.end(), tail
            break
    if closing and (found := closing.search(text, max(start, end - _TAIL_CHARS), end)):
        end = found.start()
    before = _BOOKKEEPING.sub("", text[:start]) if text.startswith("Chunk ID") else text[:start]
    if (fields := _ESCAPED.fullmatch(text, start, end)) and (output := _unescape(fields[2])):
        return Wrapped(before + _ESCAPED_BOOKKEEPING.sub("", fields[1]), output, fields[3] + text[end:], 1, True)
    return Wrapped(before, text[start:end], text[end:], text.count("\n", 0, start) + 1)


def retrievable_lines(original: str) -> list[str]:
    """The lines that gap notes count. Escaped output is one line as sent, so there they are the output's own."""
    wrapped = unwrap(original)
    return (wrapped.output if wrapped.escaped else original).split("\n")


def _between_reminders(text: str) -> tuple[int, int]:
    start, end = 0, len(text)
    while text.startswith(_OPEN, start) and (close := text.find(_CLOSE, start)) >= 0:
        start = close + len(_CLOSE)
        while text.startswith("\n", start):
            start += 1
    # Everything from the first reminder on is left alone, so that none can end up inside a gap.
    reminder = text.find(_OPEN if text.rstrip().endswith(_CLOSE) else "\n" + _OPEN, start)
    return start, reminder if reminder >= 0 else end


def _unescape(string: str) -> str | None:
    try:
        output: str = json.loads(string)
        output.encode()  # A lone surrogate can only be sent as the escape that it came in.
    except ValueError:
        return None
    return output
