"""A fetched web page becomes its text and links. HTML that was read from a file is source, and stays.

Nothing guesses at which text matters: only scripts, styles, drawings and `<nav>` go with the markup.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from itertools import count, filterfalse
from typing import NamedTuple

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.kinds.base import Kind, Run, Span, gap

_START = re.compile(r"^[ \t\ufeff]{0,20}+<(?:!doctype html|html[ >])", re.I | re.M)
_END = re.compile(r"</html>.*", re.I)
_FETCHERS = frozenset(["curl", "wget", "http", "https", "xh", "invoke-webrequest", "iwr"])
_OWN_SERVER = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]")
"""Whoever fetches a page from a development server is working on its markup."""
_MIN_CHARS = 4_000
_MAX_CHARS = 500_000
_MIN_TEXT_CHARS = 200
"""With less text than this, the markup and scripts are what there is to see."""

_DROPPED = frozenset(["script", "style", "svg", "nav"])
_BREAK = "\0"
"""Where a line has to end. Several in a row make one line break."""
_BLOCKS = "address article aside blockquote br caption dd details div dl dt figcaption footer form header hr main ol"
_AROUND = {
    **dict.fromkeys(f"{_BLOCKS} option p section summary ul".split(), (_BREAK, _BREAK)),
    **{f"h{level}": (f"{_BREAK}{'#' * level} ", _BREAK) for level in range(1, 7)},
    **dict.fromkeys(["del", "s"], ("~~", "~~")),
    "title": (f"{_BREAK}Title: ", _BREAK),
    "li": (f"{_BREAK}- ", _BREAK),
    "pre": (f"{_BREAK}```\n", f"{_BREAK}```{_BREAK}"),
    "sup": ("^", ""),
    "button": (" ", " "),
}
"""What stands before and after the text of an element."""
_TABLE_PARTS = frozenset(["table", "thead", "tbody", "tfoot", "tr", "td", "th"])
_ICON_NAMES = ("aria-label", "title", "class", "src")
_REPEATED_CHARS = 80
"""The longest text of a merged cell that is said again."""
_MAX_MERGED_CELLS = 20_000
_BREAKS = re.compile(rf"[ \n]?{_BREAK}[{_BREAK} ]*")
_SPACE = re.compile(r"\s+")


class _Element(NamedTuple):
    start: int
    """The index of its first piece of text."""
    attributes: dict[str, str | None]


class _Cell(NamedTuple):
    text: str
    rows: int
    columns: int


@dataclass
class _Table:
    """The rows of a table that have not been written yet."""

    rows: list[list[_Cell]] = field(default_factory=lambda: [[]])
    cell: _Element | None = None
    """The cell that is open."""


class _Text(HTMLParser):
    """Collects the text of a page, in the manner of Markdown."""

    def __init__(self) -> None:
        super().__init__()
        self._pieces: list[str] = []
        self._open: dict[str, list[_Element]] = {}
        self._tables: list[_Table] = []
        self._icon = ""
        """What the markup calls the last element of the open cell, which may have no text."""

    def of(self, page: str) -> str:
        """Returns the text. What follows a tag that never ends stays as it is: `close` would take quadratic time."""
        self.feed(page)
        if not self._open.get("script") and not self._open.get("style"):
            self._pieces.append(self.rawdata)
        while self._tables:
            self._end_table_part("table")
        return _BREAKS.sub("\n", "".join(self._pieces)).strip()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        is_preformatted = bool(self._open.get("pre"))
        if tag == "table" or (tag in _TABLE_PARTS and self._tables):
            self._start_table_part(tag, values)
        elif not self._open.get("svg"):
            self._icon = next(filter(None, map(values.get, _ICON_NAMES)), self._icon)
        self._open.setdefault(tag, []).append(_Element(len(self._pieces), values))
        if tag in _AROUND and not is_preformatted:
            self._pieces.append(_AROUND[tag][0])
        elif tag in ("br", "div"):
            self._pieces.append("\n")
        if "hidden" in values or tag == "template":
            self._pieces.append("(hidden) ")
        if tag == "img" and values.get("alt"):
            self._pieces.append(f"(image: {values['alt']})")
        if values.get("type") in ("checkbox", "radio"):
            self._pieces.append("[x] " if "checked" in values else "[ ] ")

    def handle_endtag(self, tag: str) -> None:
        if not self._open.get(tag):
            return
        element = self._open[tag].pop()
        href = element.attributes.get("href") or "#"
        if tag in _TABLE_PARTS and self._tables:
            self._end_table_part(tag)
        elif tag in _DROPPED:
            del self._pieces[element.start :]  # Only now, so that one which never closes cannot swallow the page.
        elif self._open.get("pre"):
            return
        elif tag in _AROUND:
            self._pieces.append(_AROUND[tag][1])
        elif tag == "a" and not href.startswith("#"):
            self._pieces.insert(element.start, "[")
            self._pieces.append(f"]({href})")

    def handle_data(self, data: str) -> None:
        if not self._open.get("pre"):
            data = _SPACE.sub(" ", data)
        self._pieces.append(data)

    def _start_table_part(self, tag: str, attributes: dict[str, str | None]) -> None:
        if tag == "table":
            self._tables.append(_Table())
            return
        self._end_table_part(tag)  # End tags are optional.
        if tag in ("td", "th"):
            self._tables[-1].cell = _Element(len(self._pieces), attributes)
            self._icon = ""

    def _end_table_part(self, tag: str) -> None:
        table = self._tables[-1]
        if table.cell:
            start, attributes = table.cell
            text = _one_line("".join(self._pieces[start:])) or (self._icon and f"(icon: {self._icon})")
            table.rows[-1].append(_Cell(text, _span(attributes.get("rowspan")), _span(attributes.get("colspan"))))
            del self._pieces[start:]
            table.cell = None
        if tag == "tr" and table.rows[-1]:
            table.rows.append([])
        elif tag not in ("tr", "td", "th"):
            self._pieces += [_BREAK, *_lines_of(table.rows)]
            table.rows = [[]]
        if tag == "table":
            self._tables.pop()


def _one_line(cell: str) -> str:
    """Returns a cell's text on one line, unless it holds code or another table, as one that lays out a page does."""
    if "```" in cell or f"{_BREAK}| " in cell:
        return cell
    return "<br>".join(filter(None, map(str.strip, cell.replace("|", "\\|").split(_BREAK))))


def _span(attribute: str | None) -> int:
    digits = re.match(r"\s*(\d{1,4})", attribute or "")
    return int(digits[1]) if digits else 1


def _lines_of(rows: list[list[_Cell]]) -> list[str]:
    """Returns a table's lines. A merged cell stands in each place that it covers, so that no value changes column."""
    rows = list(filter(None, rows))
    grid: list[dict[int, str]] = [{} for _ in rows]
    merged = 0
    for top, cells in enumerate(rows):
        free = filterfalse(grid[top].__contains__, count())
        for cell, left in zip(cells, free, strict=False):
            height = min(cell.rows or len(rows), len(rows) - top)
            merged += height * cell.columns - 1
            if merged > _MAX_MERGED_CELLS:
                raise OverflowError
            again = cell.text if len(cell.text) <= _REPEATED_CHARS else "(merged)"
            for row in grid[top : top + height]:
                row.update(dict.fromkeys(range(left, left + cell.columns), again))
            grid[top][left] = cell.text
    return [f"| {' | '.join(row.get(n, '') for n in range(max(row) + 1))}{_BREAK}" for row in grid]


def find(run: Run) -> Iterator[Span]:
    if not _MIN_CHARS <= len(run.text) <= _MAX_CHARS or not _was_fetched(run):
        return
    start = _START.search(run.text)
    if start is None:
        return
    end = _END.search(run.text, start.end())
    yield start.start(), end.end() if end else len(run.text)


def abridge(run: Run) -> str | None:
    try:
        text = _Text().of(run.text)
    except (AssertionError, OverflowError):  # The first is the parser's way of refusing a malformed `<![`.
        return None
    if len(text) < _MIN_TEXT_CHARS:
        return None
    return gap(f"the markup, scripts and navigation of the HTML in {run.whole}") + "\n" + text


def _was_fetched(run: Run) -> bool:
    if run.intent.shows_source or run.intent.wanted or not run.context.call:
        return False
    arguments = str(run.context.call.arguments)
    if _OWN_SERVER.search(arguments):
        return False
    if run.intent.programs:
        return not _FETCHERS.isdisjoint(run.intent.programs)
    return "http" in arguments


KIND = Kind(CompressorName.HTML, find, abridge=abridge)
