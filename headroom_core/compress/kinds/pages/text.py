"""The text of an HTML page, in the manner of Markdown."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import NamedTuple

from headroom_core.compress.kinds.pages import tables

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
_MAX_NESTED_TABLES = 20
_BREAKS = re.compile(rf"[ \n]?{_BREAK}[{_BREAK} ]*")
_SPACE = re.compile(r"\s+")


class _Element(NamedTuple):
    start: int
    """The index of its first piece of text."""
    attributes: dict[str, str | None]


@dataclass
class _OpenTable:
    """The rows of a table that have not been written yet."""

    rows: list[list[tables.Cell]] = field(default_factory=lambda: [[]])
    cell: _Element | None = None
    """The cell that is open."""


class PageText(HTMLParser):
    """Collects the text of one page."""

    def __init__(self) -> None:
        super().__init__()
        self._pieces: list[str] = []
        self._open: dict[str, list[_Element]] = {}
        self._tables: list[_OpenTable] = []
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
            if len(self._tables) == _MAX_NESTED_TABLES:
                raise OverflowError
            self._tables.append(_OpenTable())
            return
        self._end_table_part(tag)  # End tags are optional.
        if tag == "tr":
            self._tables[-1].rows.append([])
        elif tag in ("td", "th"):
            self._tables[-1].cell = _Element(len(self._pieces), attributes)
            self._icon = ""

    def _end_table_part(self, tag: str) -> None:
        table = self._tables[-1]
        if table.cell:
            start, attributes = table.cell
            text = _one_line("".join(self._pieces[start:])) or (self._icon and f"(icon: {self._icon})")
            table.rows[-1].append(tables.Cell.of(text, attributes))
            del self._pieces[start:]
            table.cell = None
        if tag not in ("tr", "td", "th"):
            self._pieces += [_BREAK, *(line + _BREAK for line in tables.lines_of(table.rows))]
            table.rows = [[]]
        if tag == "table":
            self._tables.pop()


def _one_line(cell: str) -> str:
    """Returns a cell's text on one line, unless it holds code or another table, as one that lays out a page does."""
    if "```" in cell or f"{_BREAK}| " in cell:
        return cell
    return "<br>".join(filter(None, map(str.strip, cell.replace("|", "\\|").split(_BREAK))))
