"""The retrieval tool: its definition, and the part of an original that a call asks for."""

import math
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import regex

from headroom_core.compress.wrappers import retrievable_lines
from headroom_core.wire.shape import Tool

PAGE_CHARS = 50_000
SEARCH_S = 1.0
MAX_PATTERN_CHARS = 500
MAX_REPEATS = 10_000

# Every conversation pays for each word of this on every request.
RETRIEVE = Tool(
    "headroom_retrieve",
    "Get the full text of a tool result that ends in <<ccr:HASH>>. Optional: lines (10-40), pattern (regex).",
    {
        "type": "object",
        "properties": {"hash": {"type": "string"}, "lines": {"type": "string"}, "pattern": {"type": "string"}},
        "required": ["hash"],
    },
)
MISS = "That original is not available. Do not ask for it again: rerun the command that produced it."
BAD_LINES = 'Give lines as a range such as "10-40". The original has {count} lines.'

# `12:500-` starts 500 characters into line 12. Only the foot of a page suggests that form.
_RANGE = re.compile(r"\s*(\d{1,9})(?::(\d{1,9}))?\s*(?:([-–])\s*(\d{1,9})?)?\s*")

type _Row = tuple[int, int]
"""A line's number, and how many of its characters to skip."""


class NoExcerpt(Exception):
    """The message says why, to the model or to the user."""


def excerpt(original: str, lines: str = "", pattern: str = "") -> str:
    """The answer to a call: the part of the original that it asks for, or why there is none."""
    try:
        return selection(original, lines, pattern, PAGE_CHARS)
    except NoExcerpt as reason:
        return str(reason)


def selection(original: str, lines: str, pattern: str, page_chars: int = sys.maxsize) -> str:
    """The chosen lines of an original that match a pattern, up to the end of a page. Raises `NoExcerpt`."""
    if not lines and not pattern and len(original) <= page_chars:
        return original
    source = retrievable_lines(original)
    if not (rows := _chosen(lines or "1-", len(source))):
        raise NoExcerpt(BAD_LINES.format(count=len(source)))
    try:
        if pattern and not (rows := list(_matching(rows, source, pattern))):
            raise NoExcerpt("No line matches that pattern.")
    except TimeoutError:
        raise NoExcerpt("That pattern took too long. Try a simpler one, or a range of lines.") from None
    return _page(rows, source, page_chars, numbered=bool(pattern) or "," in lines)


def _chosen(lines: str, count: int) -> list[_Row]:
    skips: dict[int, int] = {}
    for part in lines.split(",")[:50]:
        if not (found := _RANGE.fullmatch(part)):
            return []
        first = max(int(found[1]), 1)
        last = first
        if found[3]:
            last = int(found[4] or count)
        for number in range(first, min(last, count) + 1):
            skips[number] = int(found[2] or 0) if number == first else 0
    return sorted(skips.items())


def _matching(rows: Sequence[_Row], source: Sequence[str], pattern: str) -> Iterator[_Row]:
    compiled = _compile(pattern)
    deadline = time.monotonic() + SEARCH_S
    for number, skip in rows:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        if compiled.search(source[number - 1].removesuffix("\r"), skip, concurrent=True, timeout=left):
            yield number, skip


def _compile(pattern: str) -> "regex.Pattern[str]":
    """What is no regex, or would take too long just to compile, is searched for as it stands."""
    counts = [int(count) for braces in re.findall(r"\{[^{}]*\}", pattern) for count in re.findall(r"\d{1,9}", braces)]
    if len(pattern) <= MAX_PATTERN_CHARS and math.prod(filter(None, counts)) <= MAX_REPEATS:
        with suppress(Exception):  # Besides its own error, the library raises several of Python's for bad patterns.
            return regex.compile(pattern)
    return regex.compile(regex.escape(pattern[:MAX_PATTERN_CHARS]))


def _page(rows: Sequence[_Row], source: Sequence[str], room: int, *, numbered: bool) -> str:
    shown: list[str] = []
    for number, skip in rows:
        label = f"{number}:" if numbered else ""
        text = source[number - 1][skip:]
        if len(text) > room:
            if not shown:
                shown.append(label + text[:room])
                skip += room
            start = f"{number}:{skip}" if skip else number
            rest = f"{start}-{rows[-1][0]}"
            return "\n".join([*shown, f'[The page ends here. For the rest, call again with lines="{rest}".]'])
        shown.append(label + text)
        room = max(room - len(shown[-1]) - 1, 0)
    return "\n".join(shown) or "Those lines are empty."
