"""Output of grep and its kin. Every hit keeps its path, number and text; a path is said once, as ripgrep's heading."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from headroom_core.compress.kinds import long_lines, prefixes
from headroom_core.compress.kinds.base import Kind, Run, Span

# A search that the client saved to a file comes back with that file's line numbers in front.
_GUTTER = r"(?: *+\d++[\t→])?+"
_PATH = r"(?:[A-Za-z]:(?=[/\\]))?[^\s:]{1,400}"
_ROW = rf"{_GUTTER}(?:\d++-|{_PATH}?(?::|-\d++-)).*+"
_SEPARATOR = rf"{_GUTTER}--\r?$"
_BLOCK = re.compile(rf"^(?:{_ROW}(?:\n{_SEPARATOR})?(?:\n|\Z)){{2,}}+", re.M)
_LINE = re.compile(rf"^({_GUTTER})(.*)", re.M)
# Without a number after it, `self.size:` or `/api/users:` would pass for a path.
_HIT = re.compile(rf"{_PATH}+(?=:\d++:)|(?=[^\s:]*[/\\]|[A-Za-z]:\\){_PATH}(?:\.[A-Za-z]\w*+|file)(?=:)")
# A path may itself hold `-12-`, so this is only the fallback for a context line with no hit before it.
_CONTEXT = re.compile(rf"{_PATH}?(?:\.[A-Za-z]\w{{0,9}}+|file)(?=-\d++-)")
_CONTEXT_ROW = re.compile(rf"{_GUTTER}\d++-")
_FILE_LIKE = re.compile(r"[./\\][^\d]|file\Z")
_NUMBER = re.compile(r":\d++:|-\d++-")


class _Row(NamedTuple):
    path: str
    """Empty for a line that is neither a hit nor context."""
    gutter: str
    rest: str
    """From the `:` or `-` after the path."""


@dataclass
class _File:
    path: str
    rows: list[_Row]


def find(run: Run) -> Iterator[Span]:
    # Compilers print `path:line:` too, but their failures belong with the lines around them, in a log.
    intent = run.intent
    if intent.searches or (intent.wanted and not intent.reads):
        for block in _BLOCK.finditer(run.text):
            # Where the call printed other things too, it takes numbers and the pattern's words to tell the hits.
            if (intent.searches and not intent.reads) or (_NUMBER.search(block[0]) and intent.wants(block[0])):
                yield block.start(), block.end() - block[0].endswith("\n")


def tidy(run: Run) -> str:
    return _grouped(list(_rows(run.text)))


def abridge(run: Run) -> str | None:
    if max(map(len, run.text.split("\n"))) < long_lines.HUGE:
        return None
    rows = list(_rows(run.text))
    cut = long_lines.cut_each([row.rest for row in rows], run)
    return _grouped([row._replace(rest=rest) for row, rest in zip(rows, cut, strict=True)])


def pins(line: str) -> bool:
    """A hit is the answer to the search, however familiar its text. Only context may become a back-reference."""
    return not _CONTEXT_ROW.match(line)


def _rows(text: str) -> Iterator[_Row]:
    path = ""
    for gutter, line in _LINE.findall(text):
        if path and line.startswith(path) and _NUMBER.match(line, len(path)):
            yield _Row(path, gutter, line[len(path) :])
            continue
        # `a.py-3-x:4:` is context and `a-3-b.py:4:` is a hit: whichever ends a file name first is right.
        readings = [m[0] for m in (_HIT.match(line), _CONTEXT.match(line)) if m and _FILE_LIKE.search(m[0])]
        found = min(readings, key=len, default="")
        path = found or path
        yield _Row(found, gutter, line[len(found) :])


def _grouped(rows: list[_Row]) -> str:
    files: list[_File] = []
    for row in rows:
        if files and files[-1].path and _NUMBER.match(files[-1].rows[-1].rest) and row.rest.rstrip("\r") == "--":
            continue  # The jump in the numbers says the same.
        if files and _same_file(row.path, files[-1].path):
            files[-1].path = max(row.path, files[-1].path, key=len)
            files[-1].rows.append(row)
        else:
            files.append(_File(row.path, [row]))
    headings = iter(prefixes.fold([file.path for file in files if file.path]))
    # As in ripgrep, a blank line ends a heading's reach. Lines without a path may be the hits of another search.
    groups = (_under(next(headings), file.rows) if file.path else "\n" + _under("", file.rows) for file in files)
    return "\n".join(groups).removeprefix("\n")


def _under(heading: str, rows: list[_Row]) -> str:
    if not heading or (len(rows) == 1 and not rows[0].gutter):
        return "\n".join(row.gutter + heading + row.rest for row in rows)
    # A hit without a number keeps its colon, which tells it from the next heading.
    lines = (row.gutter.lstrip(" ") + (row.rest[1:] if _NUMBER.match(row.rest) else row.rest) for row in rows)
    return "\n".join([heading, *lines])


def _same_file(a: str, b: str) -> bool:
    """Claude Code prints hits with a relative path and their context with an absolute one."""
    if a == b:
        return True
    short, long = sorted((a, b), key=len)
    return bool(short) and long.startswith("/") and not short.startswith("/") and long.endswith("/" + short)


KIND = Kind("search", find, tidy, abridge, pins)
