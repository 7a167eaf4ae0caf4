"""Paths in a row that start alike. The start is said once, in a note, and the lines that had it are indented."""

import re
from itertools import groupby, takewhile

NOTE_START = "[indented lines start with "
_MIN_GAIN = 60
"""Characters, beyond the note. The reader has to put each path together again."""
_MAX_DEPTH = 8
_PART = re.compile(r"[^/\\ ]*+.?")


def fold(paths: list[str], depth: int = 0) -> list[str]:
    """One entry for each of `paths`; the first of a group has the note in front."""
    if len(paths) < 3 or depth == _MAX_DEPTH:
        return paths
    prefix = _shared_start(paths)
    groups = [list(group) for _, group in groupby(paths, lambda path: _PART.findall(path, len(prefix))[0])]
    apart = [path for group in groups for path in fold(group, depth + 1)] if len(groups) > 1 else paths
    note = f'{NOTE_START}"{prefix}"]\n'
    if (len(prefix) - 1) * len(paths) - len(note) - _MIN_GAIN <= sum(map(len, paths)) - sum(map(len, apart)):
        return apart
    first, *others = (" " + path[len(prefix) :] for path in paths)
    return [note + first, *others]


def _shared_start(paths: list[str]) -> str:
    """In whole parts. Something is left of each path, or it would read as a blank line."""
    pairs = zip(*(_PART.findall(path.rstrip())[:-2] for path in (min(paths), max(paths))), strict=False)
    return "".join(part for part, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
