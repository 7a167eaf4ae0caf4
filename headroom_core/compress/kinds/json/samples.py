"""Sampling of large JSON arrays.

What stays: the first and last rows, failures, outliers, rows with a rare value or key, and rows that the call or the
user names. A field has one value in all the rows shown only if it has in the others too. Each gap is a string among the
rows that says which ones are missing, of how many.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from itertools import islice, pairwise

from headroom_core.compress import json_tree, numbers
from headroom_core.compress.json_tree import Node
from headroom_core.compress.kinds.base import HIDES_FAILURES, TextRun, gap
from headroom_core.compress.signals import TROUBLE, is_failed_field, signal_of

_LARGE = {"default": (50, 16_000), "aggressive": (20, 4_000)}
"""By profile: the rows, and the characters of values, from which an array is sampled."""
_NESTED_CHARS = 50_000
"""The characters from which JSON in a string is sampled too."""
_FIRST_ROWS = 5
_LAST_ROWS = 3
_BUDGET_CHARS = 10_000
"""What each reason to keep a row may add to the sample."""
_RARE_SHARE = 0.05
_FEW_VALUES = 12
"""Where a column has no more values than this, each is shown once."""
_ASKED_CHARS = 4_000
_JUDGED_CHARS = 200
_WORD = re.compile(r"\w[\w.@-]+\w")
_NUMBER = re.compile(r"-?\d{1,18}(?:\.\d+)?")

type _Row = dict[tuple[str, ...], str]
"""A row's leaves by their paths of keys."""
type _Column = dict[int, str]
"""The leaves under one path, by row."""


def may_be_sampled(text: str, run: TextRun) -> bool:
    """Returns whether there may be a large array, and the call did not ask for its rows as a plan or a query does."""
    if run.intent.asks and run.context.profile != "aggressive":
        return False
    return len(text) >= _LARGE[run.context.profile][1]


def sample(documents: list[Node], run: TextRun) -> list[Node]:
    """Returns the documents with every large array sampled. JSON Lines count as one array."""
    asked = run.context.request[:_ASKED_CHARS]
    if run.context.call:
        asked += " " + str(run.context.call.arguments)[:_ASKED_CHARS]
    words = frozenset(_WORD.findall(asked.lower()))
    least_rows, least_chars = _LARGE[run.context.profile]
    place = run.whole

    def visit(node: Node) -> Node:
        if isinstance(node, dict):
            return {key: visit(value) for key, value in node.items()}
        if isinstance(node, list):
            return visit_all(node)
        if len(node) >= _NESTED_CHARS and isinstance(inner := json_tree.unpacked(node), dict):
            return visit(inner)
        return node

    def visit_all(items: list[Node]) -> list[Node]:
        if len(items) >= least_rows:
            rows = [dict(_leaves(item, ())) for item in items]
            sizes = [sum(map(len, row.values())) + len(row) for row in rows]
            if sum(sizes) >= least_chars:
                chosen, failed = _choose(rows, sizes, words)
                kept = {index: items[index] for index in _with_exceptions(items, chosen)}
                items = with_gaps(kept, failed, len(items), place)
        return [visit(item) for item in items]

    return visit_all(documents)


def _leaves(node: Node, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(node, dict) and node:
        for key, value in node.items():
            yield from _leaves(value, (*path, key))
    else:
        yield path, json_tree.dump(node)


def _choose(rows: list[_Row], sizes: list[int], words: frozenset[str]) -> tuple[set[int], set[int]]:
    """Returns the rows to show, and all those that have failed."""
    columns: dict[tuple[str, ...], _Column] = defaultdict(dict)
    for index, row in enumerate(rows):
        for path, value in row.items():
            columns[path][index] = value
    total = len(rows)
    failed = [_failed(path, column) for path, column in columns.items()]
    named = [_named(column, total, words) for column in columns.values()]
    rare = [_rare(column, total) for column in columns.values()]
    outlying = [_outlying(column, total) for column in columns.values()]
    chosen = {*range(_FIRST_ROWS), *range(total - _LAST_ROWS, total)}
    # Each reason has a budget of its own, so that a flood of failures cannot push out the row that was asked for.
    for by_column in (failed, named, rare, outlying):
        spent = 0
        for indexes in sorted(by_column, key=len):
            for index in sorted(set(indexes) - chosen):
                if spent <= _BUDGET_CHARS:
                    chosen.add(index)
                    spent += sizes[index]
    return chosen, set().union(*failed)


def _failed(path: tuple[str, ...], column: _Column) -> list[int]:
    failing = {value for value in set(column.values()) if _is_failure(path, value[:_JUDGED_CHARS])}
    return [index for index, value in column.items() if value in failing]


def _is_failure(path: tuple[str, ...], value: str) -> bool:
    if any(is_failed_field(key, value) for key in path):
        return True
    return value.startswith(('"', "[")) and signal_of(value.strip('"').replace("_", " ")) in TROUBLE


def _named(column: _Column, total: int, words: frozenset[str]) -> list[int]:
    by_word = defaultdict(list)
    for index, value in column.items():
        for word in words.intersection(_WORD.findall(value[:_JUDGED_CHARS].lower())):
            by_word[word].append(index)
    # A word that many rows hold singles out none of them.
    return [index for indexes in by_word.values() if len(indexes) <= total * _RARE_SHARE + 1 for index in indexes]


def _rare(column: _Column, total: int) -> list[int]:
    if len(column) <= total * _RARE_SHARE:
        return list(column)
    counts = Counter(column.values())
    if len(counts) > total // 5:
        return []  # Names or ids: every value is rare.
    rare = [index for index, value in column.items() if counts[value] <= total * _RARE_SHARE / len(counts)]
    if len(counts) <= _FEW_VALUES:
        rare += {value: index for index, value in reversed(column.items())}.values()
    return rare


def _outlying(column: _Column, total: int) -> list[int]:
    values = {index: float(value) for index, value in column.items() if _NUMBER.fullmatch(value)}
    if len(values) < total / 2:
        return []
    return numbers.standing_out(values)


def _with_exceptions(items: list[Node], chosen: set[int]) -> set[int]:
    """Returns the chosen rows and as many more as it takes for whatever they all share to be true of every row."""
    rows = {index: item for index, item in enumerate(items) if isinstance(item, dict)}
    shown = [rows[index] for index in sorted(chosen) if index in rows]
    exceptions: set[int] = set()
    for key, value in shown[0].items() if shown else ():
        if all(row.get(key) == value for row in shown):
            exceptions.update(islice((index for index, row in rows.items() if row.get(key) != value), 1))
    return chosen | exceptions


def gaps_before(chosen: Iterable[int], failed: Set[int], what: str, total: int, place: str) -> dict[int, str]:
    """Returns the string that goes before each chosen entry which follows a gap."""
    notes = {}
    for before, index in pairwise([-1, *sorted(chosen)]):
        if index > before + 1:
            missing = f"{what} {before + 2}-{index} of {total}"
            if not failed.isdisjoint(range(before + 1, index)):
                missing += f" ({HIDES_FAILURES})"
            notes[index] = json_tree.string(gap(f"{missing}, in {place}"))
    return notes


def with_gaps(kept: dict[int, Node], failed: Set[int], total: int, place: str) -> list[Node]:
    """Returns the kept items of an array in order, with a note for each stretch of others."""
    notes = gaps_before(kept, failed, "items", total, place)
    return [node for index in sorted(kept) for node in (notes.get(index), kept[index]) if node is not None]
