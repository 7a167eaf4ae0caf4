"""Output of grep and its kin. Every hit keeps its path, number and text; a path is said once, as ripgrep's heading."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.kinds import long_lines, paths
from headroom_core.compress.kinds.base import Kind, Span, TextRun

_GUTTER = r"(?: *+\d++[\t→])?+"
"""A search that the client saved to a file comes back with that file's line numbers in front."""
_PATH = r"(?:[A-Za-z]:(?=[/\\]))?[^\s:]{1,400}"
_ROW = rf"{_GUTTER}(?:\d++-|{_PATH}?(?::|-\d++-)).*+"
_SEPARATOR = rf"{_GUTTER}--\r?$"
_BLOCK = re.compile(rf"^(?:{_ROW}(?:\n{_SEPARATOR})?(?:\n|\Z)){{2,}}+", re.M)
_LINE = re.compile(rf"^({_GUTTER})(.*)", re.M)
_HIT = re.compile(rf"{_PATH}+(?=:\d++:)|(?=[^\s:]*[/\\]|[A-Za-z]:\\){_PATH}(?:\.[A-Za-z]\w*+|file)(?=:)")
"""The path of a hit. Without a number after it, `self.size:` or `/api/users:` would pass for one."""
_CONTEXT = re.compile(rf"{_PATH}?(?:\.[A-Za-z]\w{{0,9}}+|file)(?=-\d++-)")
"""The path of a context line. A path may itself hold `-12-`, so this is only for one with no hit before it."""
_CONTEXT_ROW = re.compile(rf"{_GUTTER}\d++-")
_FILE_LIKE = re.compile(r"[./\\][^\d]|file\Z")
_NUMBER = re.compile(r":\d++:|-\d++-")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:\\")


class _Row(NamedTuple):
    path: str
    """The file, or "" for a line that is neither a hit nor context."""
    gutter: str
    rest: str
    """The line from the `:` or `-` after the path on."""


@dataclass
class _File:
    path: str
    rows: list[_Row]


def find(run: TextRun) -> Iterator[Span]:
    # Compilers print `path:line:` too, but their failures belong with the lines around them, in a log.
    intent = run.intent
    if not intent.searches and (intent.reads or not intent.wanted):
        return
    for block in _BLOCK.finditer(run.text):
        # Where the call printed other things too, it takes numbers and the pattern's words to tell the hits.
        if (intent.searches and not intent.reads) or (_NUMBER.search(block[0]) and intent.wants(block[0])):
            yield block.start(), block.end() - block[0].endswith("\n")


def tidy(run: TextRun) -> str:
    return _grouped(list(_rows(run.text)), run)


def abridge(run: TextRun) -> str | None:
    if max(map(len, run.text.split("\n"))) < long_lines.HUGE:
        return None
    rows = list(_rows(run.text))
    cut = long_lines.cut_data([row.rest for row in rows], run)
    return _grouped([row._replace(rest=rest) for row, rest in zip(rows, cut, strict=True)], run)


def pins(line: str) -> bool:
    """Returns whether a line is a hit, which answers the search however familiar its text is."""
    return not _CONTEXT_ROW.match(line)


def _rows(text: str) -> Iterator[_Row]:
    path = ""
    for gutter, line in _LINE.findall(text):
        if path and line.startswith(path) and _NUMBER.match(line, len(path)):
            yield _Row(path, gutter, line[len(path) :])
            continue
        # `a.py-3-x:4:` is context and `a-3-b.py:4:` is a hit: whichever ends a file name first is right.
        readings = [found[0] for found in (_HIT.match(line), _CONTEXT.match(line)) if found]
        reading = min(filter(_FILE_LIKE.search, readings), key=len, default="")
        path = reading or path
        yield _Row(reading, gutter, line[len(reading) :])


def _grouped(rows: list[_Row], run: TextRun) -> str:
    with_hits = {row.path for row in rows if row.rest.startswith(":")}
    files: list[_File] = []
    for row in rows:
        if files and files[-1].path and _NUMBER.match(files[-1].rows[-1].rest) and row.rest.rstrip("\r") == "--":
            continue  # The jump in the numbers says the same.
        if files and row.path == files[-1].path:
            files[-1].rows.append(row)
        elif files and not run.intent.programs and _are_one_file(row.path, files[-1].path, with_hits):
            files[-1].path = max(row.path, files[-1].path, key=len)
            files[-1].rows.append(row)
        else:
            files.append(_File(row.path, [row]))
    headings = iter(paths.fold([file.path for file in files if file.path]))
    groups = []
    for file in files:
        if file.path:
            groups.append(_under(next(headings), file.rows))
        else:
            # As in ripgrep, a blank line ends a heading's reach. These lines may be the hits of another search.
            groups.append("\n" + _under("", file.rows))
    return "\n".join(groups).removeprefix("\n")


def _under(heading: str, rows: list[_Row]) -> str:
    if not heading or (len(rows) == 1 and not rows[0].gutter):
        return "\n".join(row.gutter + heading + row.rest for row in rows)
    lines = [heading]
    for row in rows:
        rest = row.rest
        if _NUMBER.match(rest):  # A hit without a number keeps its colon, which tells it from the next heading.
            rest = rest[1:]
        lines.append(row.gutter.lstrip(" ") + rest)
    return "\n".join(lines)


def _are_one_file(a: str, b: str, with_hits: set[str]) -> bool:
    """Claude Code's Grep gives hits a relative path and context an absolute one. Two files would have hits each."""
    relative, absolute = sorted((a, b), key=len)
    if not relative or absolute in with_hits or not _ABSOLUTE.match(absolute):
        return False
    return absolute.endswith(("/" + relative, "\\" + relative))


KIND = Kind(CompressorName.SEARCH, find, tidy, abridge, pins)
