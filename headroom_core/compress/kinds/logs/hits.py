"""What `grep -n` found in a CI system's log. Every line keeps its number and its message; the stamps and colours go."""

import re
from collections.abc import Iterator

from headroom_core.compress import terminal
from headroom_core.compress.kinds.base import Span, TextRun
from headroom_core.compress.kinds.logs import stamps

_NUMBER = r"\d{1,9}+[:-]"
_BLOCK = re.compile(rf"^(?:{_NUMBER}{stamps.STAMP.pattern}.*+(?:\n--\r?$)?+(?:\n|\Z)){{{stamps.MIN_LINES},}}+", re.M)
_ROW = re.compile(rf"^({_NUMBER}|)(.*)", re.M)


def find(run: TextRun) -> Iterator[Span]:
    """A file that was searched or read may be a fixture, whose stamps are its text."""
    intent = run.intent
    if intent.wanted and not intent.searches and (intent.prints_log or not intent.reads):
        for block in _BLOCK.finditer(run.text):
            if block[1] or "gh" in intent.programs:  # With no job's name, the stamps may be the program's own.
                yield block.start(), block.end() - block[0].endswith("\n")


def abridge(run: TextRun) -> str:
    numbers, lines = zip(*_ROW.findall(terminal.unspelled(run.text)), strict=True)
    log = stamps.unstamp(list(lines))
    # The `--` between two groups of hits is no job's line.
    messages = log.with_jobs(log.lines, [None if number else "" for number in numbers])
    return "\n".join([log.note, *(number + message for number, message in zip(numbers, messages, strict=True))])
