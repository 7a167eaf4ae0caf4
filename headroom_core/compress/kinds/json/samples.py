"""Sampling of large JSON arrays, the only thing that is ever left out of JSON besides encoded blobs.

What stays: the first and last rows, failures, outliers, rows with a rare value or key, and rows that the call or the
user names. Each gap is a string among the rows that says which ones are missing, of how many.
"""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

from headroom_core.compress import json_tree
from headroom_core.compress.json_tree import Node
from headroom_core.compress.kinds.base import Run, gap

MIN_CHARS = 2_000
_LARGE = {"default": (50, 16_000), "aggressive": (20, 4_000)}
"""Rows, and characters of values, from which an array is sampled."""
_FIRST, _LAST = 5, 3
_BUDGET_CHARS = 10_000
_RARE_SHARE = 0.05
_OUTLIER_SPREADS = 3
"""Interquartile ranges beyond the quartiles."""

_FAILURE = re.compile(
    r"\b(?:error|fail|fatal|exception|panic|critical|denied|timeout|timed out|warn|crash|unhealthy)", re.I
)
_FAILURE_KEY = re.compile(r'"(?:err|errors?|exception|failures?|stack(?:_?trace)?)"', re.I)
_FAILED_FIELD = re.compile(
    r'(?:"(?:is_?)?(?:ok|success|succeeded|passed|healthy|valid|ready)"false'
    r'|(?:status|code)""?[45]\d\d"?|(?:"rc|exit_?(?:code|status)|return_?code)"-?[1-9]\d*)\Z',
    re.I,
)
"""A key path with its value right after it."""
_EMPTY = frozenset(["null", "false", "0", '""', "[]", "{}"])
_WORD = re.compile(r"\w[\w.@-]+\w")
_NUMBER = re.compile(r"-?\d{1,18}(?:\.\d+)?")
_BLOB = re.compile(r'"(?:data:[\w/+.-]+;base64,)?[A-Za-z0-9+/=_-]{1500,}"')

type _Cells = dict[str, str]
"""A row's leaves by key path."""
type _Rule = Callable[[str, dict[int, str], int], list[int]]
"""From a key path, its values by row, and the number of rows: the rows to keep."""


def sample(documents: list[Node], run: Run) -> list[Node]:
    asked = f"{run.context.request[:4000]} {str(run.context.call.arguments)[:4000] if run.context.call else ''}"
    words = frozenset(_WORD.findall(asked.lower()))
    where = run.line_range
    least_rows, least_chars = _LARGE[run.context.profile]

    def visit(node: Node) -> Node:
        if isinstance(node, dict):
            return {key: visit(value) for key, value in node.items()}
        if isinstance(node, list):
            return visit_all(node)
        if _BLOB.fullmatch(node):
            return f'{node[:60]}{gap(f"{len(node) - 61} encoded characters in {where}")}"'
        return node

    def visit_all(items: list[Node]) -> list[Node]:
        if len(items) >= least_rows:
            rows = [dict(_leaves(item, "")) for item in items]
            sizes = [sum(map(len, row.values())) + len(row) for row in rows]
            if sum(sizes) >= least_chars:
                items = _with_gaps(items, *_choose(rows, sizes, words), where)
        return [visit(item) for item in items]

    return visit_all(documents)


def _leaves(node: Node, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(node, dict) and node:
        for key, value in node.items():
            yield from _leaves(value, path + key)
    else:
        yield path, json_tree.dump(node)


def _choose(rows: list[_Cells], sizes: list[int], words: frozenset[str]) -> tuple[set[int], set[int]]:
    """The rows to show, and all those that have failed."""
    columns: dict[str, dict[int, str]] = defaultdict(dict)
    for index, row in enumerate(rows):
        for path, value in row.items():
            columns[path][index] = value
    rules: list[_Rule] = [_failures, partial(_named, words=words), _rare, _outliers]
    by_rule = [[sorted(rule(path, cells, len(rows))) for path, cells in columns.items()] for rule in rules]
    chosen = {*range(_FIRST), *range(len(rows) - _LAST, len(rows))}
    for found in by_rule:
        # Each rule has a budget of its own, so that a flood of failures cannot push out the row that was asked for.
        spent = 0
        for index in (index for indexes in sorted(found, key=len) for index in indexes if index not in chosen):
            if spent > _BUDGET_CHARS:
                break
            chosen.add(index)
            spent += sizes[index]
    return chosen, set(chain.from_iterable(by_rule[0]))


def _failures(path: str, cells: dict[int, str], total: int) -> list[int]:
    if _FAILURE_KEY.search(path):
        return [index for index, value in cells.items() if value not in _EMPTY]
    failing = {
        value
        for value in set(cells.values())
        if _FAILURE.search(value, 0, 200) or _FAILED_FIELD.search(path + value[:9])
    }
    return [index for index, value in cells.items() if value in failing]


def _named(path: str, cells: dict[int, str], total: int, words: frozenset[str]) -> list[int]:
    by_word = defaultdict(list)
    for index, value in cells.items():
        for word in words.intersection(_WORD.findall(value[:200].lower())):
            by_word[word].append(index)
    # A word that many rows hold singles out none of them.
    return [index for indexes in by_word.values() if len(indexes) <= total * _RARE_SHARE + 1 for index in indexes]


def _rare(path: str, cells: dict[int, str], total: int) -> list[int]:
    if len(cells) <= total * _RARE_SHARE:
        return list(cells)
    counts = Counter(cells.values())
    if len(counts) > total // 5:
        return []  # Names or ids: every value is rare.
    first = {value: index for index, value in reversed(cells.items())}
    rare = [index for index, value in cells.items() if counts[value] <= total * _RARE_SHARE / len(counts)]
    return [*rare, *first.values()] if len(counts) <= 12 else rare


def _outliers(path: str, cells: dict[int, str], total: int) -> list[int]:
    numbers = {index: float(value) for index, value in cells.items() if _NUMBER.fullmatch(value)}
    if len(numbers) < max(total / 2, 2):
        return []
    low, _, high = statistics.quantiles(numbers.values())
    reach = _OUTLIER_SPREADS * (high - low)
    odd = [index for index, number in numbers.items() if not low - reach <= number <= high + reach]
    extremes = [min(numbers, key=numbers.__getitem__), max(numbers, key=numbers.__getitem__)]
    return extremes + (odd if len(odd) <= total * _RARE_SHARE else [])


def _with_gaps(items: list[Node], chosen: set[int], failed: set[int], where: str) -> list[Node]:
    view: list[Node] = []
    shown = 0
    for index in sorted(chosen):
        if index - shown > 1:
            warning = "" if failed.isdisjoint(range(shown, index)) else " (including failures)"
            view.append(json_tree.string(gap(f"items {shown + 1}-{index} of {len(items)}{warning}, in {where}")))
            shown = index
        view += items[shown : index + 1]
        shown = index + 1
    return view
