"""Columns lined up with spaces, as `ls -l`, `kubectl get` and database shells print them. Only the padding goes.

Padding is all that shows an empty cell, or where a cell with spaces ends. So it goes only where bars, the fixed form
of `ls -l` or an equal number of words in every row tell the cells apart.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from headroom_core.compress.kinds.base import Kind, Run, Span

_MIN_ROWS = 6
_LS = re.compile(r"[-dlcbps][-rwxsStT]{9}[.+@]? ++(?:\S++ ++){6}")
"""Up to the time, which is followed by a name that may hold any spaces."""
_BAR = re.compile(r"[|│]")
_BAR_PADDING = re.compile(r"(?<=\S)  ++(?=[|│])|(?<=[|│])  ++(?=[-\d.,%]++ [|│])")
"""After a cell, or before a number. Spaces before a word may be indentation."""
_CELL = re.compile(r"[|│][^|│\w]*+\w[^|│]*+[|│]")
_PADDING = re.compile(r"  ++")

type _Layout = tuple[str, int]


def find(run: Run) -> Iterator[Span]:
    if run.intent.shows_source or run.text.count("  ") < _MIN_ROWS:
        return
    start = 0
    for layout, group in groupby(run.text.split("\n"), _layout):
        rows = list(group)
        end = start + sum(map(len, rows)) + len(rows) - 1
        if layout and len(rows) >= _MIN_ROWS and _is_aligned(layout, rows):
            yield start, end
        start = end + 1


def tidy(run: Run) -> str:
    return "\n".join(map(_without_padding, run.text.split("\n")))


def _layout(row: str) -> _Layout | None:
    if _LS.match(row):
        return "ls", 0
    if _CELL.search(row):
        return "bars", len(_BAR.findall(row))
    # Indented lines may be code, and a lone gap may be a comment's.
    return ("words", len(row.split())) if not row[:1].isspace() and len(_PADDING.findall(row)) >= 2 else None


def _is_aligned(layout: _Layout, rows: list[str]) -> bool:
    """Rows with as many words as each other may still have their empty cells in different columns."""
    if layout[0] != "words":
        return True
    cells = [[word.span() for word in re.finditer(r"\S+", row)] for row in rows]
    return all(max(start for start, _ in column) < min(end for _, end in column) for column in zip(*cells, strict=True))


def _without_padding(row: str) -> str:
    if fixed := _LS.match(row):
        return _PADDING.sub(" ", fixed[0]) + row[fixed.end() :]
    return (_BAR_PADDING if _CELL.search(row) else _PADDING).sub(" ", row)


KIND = Kind("table", find, tidy)
