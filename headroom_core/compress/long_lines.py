"""Huge single lines: minified code, base64, a whole record on one line. Both ends stay, and what was searched for."""

import re
from collections.abc import Sequence

from headroom_core.compress.kind import gap

HUGE = 1_500
"""Characters. Prose has paragraphs this long, so it is told apart by its words and never cut."""
_START, _END, _AROUND, _MATCHES = 240, 80, 100, 3
_NOT_PROSE = re.compile(r'[{}\[\]<>=;\\"|_]')
_LITERAL = re.compile(r"(?<!\\)\w{3,}")


def cut(line: str, number: int, patterns: Sequence[str] = ()) -> str:
    if len(line) < HUGE or _is_prose(line):
        return line
    spans = [(0, _START), *sorted(_matches(line, patterns)), (len(line) - _END, len(line))]
    parts, shown = [], 0
    for start, end in spans:
        if start - shown > _AROUND:
            parts.append(gap(f"{start - shown} characters of line {number}"))
            shown = start
        parts.append(line[shown:end])
        shown = max(shown, end)
    return "".join(parts)


def cut_all(text: str, first_line: int) -> str | None:
    """None if no line is huge."""
    view = "\n".join(cut(line, number) for number, line in enumerate(text.split("\n"), first_line))
    return view if view != text else None


def _is_prose(line: str) -> bool:
    sample = line[:HUGE]
    # Chinese and Japanese have no spaces, but neither minified code nor base64 is mostly outside ASCII.
    has_words = sample.count(" ") > HUGE // 12 or len(sample.encode(errors="replace")) > 1.5 * HUGE
    return has_words and len(_NOT_PROSE.findall(sample)) < HUGE // 40


def _matches(line: str, patterns: Sequence[str]) -> list[tuple[int, int]]:
    """Around the pattern's longest words. The pattern itself is the model's, so it is never run."""
    words = sorted(_LITERAL.findall(" ".join(patterns)), key=len, reverse=True)[:8]
    found = [(at - _AROUND, at + len(word) + _AROUND) for word in words if (at := line.find(word)) >= 0]
    return found[:_MATCHES]
