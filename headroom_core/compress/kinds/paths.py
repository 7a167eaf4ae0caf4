"""Lists of paths, as `find`, `git ls-files` and glob tools print them, or of pairs of them. Every entry stays.

Where paths in a row start alike, the start is said once, in a note, and the lines that had it are indented.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.kinds.base import Kind, Span, TextRun

NOTE_START = "[indented lines start with "
_MIN_PATHS = 3
_MIN_GAIN = 60
"""The characters that a note has to save, because the reader has to put each path together again."""
_MAX_DEPTH = 8
_PART = re.compile(r"[^/\\ ]*+.?")
_ENTRY = r"(?=[^\s/\\]*+[/\\])\S++(?: \S++){0,2}+\r?$"
_LIST = re.compile(rf"^{_ENTRY}(?:\n{_ENTRY}){{3,}}+", re.M)


def find(run: TextRun) -> Iterator[Span]:
    if run.intent.reads:
        return
    for found in _LIST.finditer(run.text):
        # An indented line right after a list would seem to be part of its last group.
        if not run.text.startswith("\n ", found.end()):
            yield found.span()


def tidy(run: TextRun) -> str:
    return "\n".join(fold(run.text.split("\n")))


def fold(paths: list[str], depth: int = 0) -> list[str]:
    """Returns one entry for each path. The first of a group has the note in front."""
    if len(paths) < _MIN_PATHS or depth == _MAX_DEPTH:
        return paths
    prefix = _shared_start(paths)
    groups = [list(group) for _, group in groupby(paths, lambda path: _PART.findall(path, len(prefix))[0])]
    apart = paths
    if len(groups) > 1:
        apart = [path for group in groups for path in fold(group, depth + 1)]
    together = [" " + path[len(prefix) :] for path in paths]
    together[0] = f'{NOTE_START}"{prefix}"]\n{together[0]}'
    if sum(map(len, together)) + _MIN_GAIN < sum(map(len, apart)):
        return together
    return apart


def _shared_start(paths: list[str]) -> str:
    """Returns the whole parts that all paths start with. Something is left of each, or it would read as blank."""
    lowest = _PART.findall(min(paths).rstrip())[:-2]
    highest = _PART.findall(max(paths).rstrip())[:-2]
    prefix = ""
    for part, other in zip(lowest, highest, strict=False):
        if part != other:
            break
        prefix += part
    return prefix


KIND = Kind(CompressorName.LISTING, find, tidy)
