"""An HTML table as lines. A merged cell stands in each place that it covers, so that no value changes column."""

import re
from collections.abc import Mapping
from itertools import count, filterfalse
from typing import NamedTuple

_REPEATED_CHARS = 80
"""The longest text of a merged cell that is said again."""
_MAX_PLACES_PER_CELL = 50


class Cell(NamedTuple):
    text: str
    height: int
    """The rows that it spans. With 0 it spans all that follow."""
    width: int

    @classmethod
    def of(cls, text: str, attributes: Mapping[str, str | None]) -> "Cell":
        return cls(text, _span(attributes.get("rowspan")), _span(attributes.get("colspan")) or 1)


def lines_of(rows: list[list[Cell]]) -> list[str]:
    """Returns a line for each row. Raises `OverflowError` if the spans make the table far larger than its markup."""
    grid: list[dict[int, str]] = [{} for _ in rows]
    room = _MAX_PLACES_PER_CELL * sum(map(len, rows))
    for top, cells in enumerate(rows):
        free_columns = filterfalse(grid[top].__contains__, count())
        for cell, left in zip(cells, free_columns, strict=False):
            spanned = grid[top : top + cell.height] if cell.height else grid[top:]
            room -= cell.width + (len(spanned) - 1) * (left + cell.width)
            if room < 0:
                raise OverflowError
            again = cell.text if len(cell.text) <= _REPEATED_CHARS else "(merged)"
            for row in spanned:
                row.update(dict.fromkeys(range(left, left + cell.width), again))
            grid[top][left] = cell.text
    return [_line(row) for row, cells in zip(grid, rows, strict=True) if cells]


def _line(row: dict[int, str]) -> str:
    return "| " + " | ".join(row.get(column, "") for column in range(max(row) + 1))


def _span(attribute: str | None) -> int:
    digits = re.match(r"\s*(\d{1,4})", attribute or "")
    return int(digits[1]) if digits else 1
