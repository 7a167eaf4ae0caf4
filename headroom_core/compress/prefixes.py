"""Paths in a row that start alike. The start is said once, in a note, and the lines that had it are indented."""

import re
from itertools import groupby
from os.path import commonprefix

NOTE_START = "[indented lines start with "
_MIN_GAIN = 60
"""Characters, beyond the note. The reader has to put each path together again."""
_MAX_DEPTH = 8
_SHARED = re.compile(r".*[/\\ ]|")
_PART = re.compile(r"[^/\\ ]*+.?")


def fold(paths: list[str], depth: int = 0) -> list[str]:
    """One entry for each of `paths`; the first of a group has the note in front."""
    if len(paths) < 3 or depth == _MAX_DEPTH:
        return paths
    # Something has to be left of each line, or it would read as a blank one.
    prefix = _matched(_SHARED, commonprefix([path.rstrip()[:-1] for path in (min(paths), max(paths))]), 0)
    groups = [list(group) for _, group in groupby(paths, lambda path: _matched(_PART, path, len(prefix)))]
    apart = [path for group in groups for path in fold(group, depth + 1)] if len(groups) > 1 else paths
    note = f'{NOTE_START}"{prefix}"]\n'
    if (len(prefix) - 1) * len(paths) - len(note) - _MIN_GAIN <= sum(map(len, paths)) - sum(map(len, apart)):
        return apart
    first, *others = (" " + path[len(prefix) :] for path in paths)
    return [note + first, *others]


def _matched(pattern: re.Pattern[str], text: str, start: int) -> str:
    found = pattern.match(text, start)
    return found[0] if found else ""
