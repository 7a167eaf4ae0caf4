"""An oversized JSON document. It still parses, and each array and object keeps its ends and its unusual entries."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from headroom_core.compress import json_tree
from headroom_core.compress.json_tree import Node
from headroom_core.compress.kinds.base import TextRun, gap
from headroom_core.compress.kinds.json import samples
from headroom_core.compress.oversized import skimming

_SIGNS = b"err fail fatal exception warn false null status:4 status:5 code:0 code:4 code:5".split()
"""An entry is unusual by how often it has each of these, once its spaces and quotes are gone."""
_FIRST = 5
_LAST = 3
_MAX_SHARES = 8
"""The most entries among which a budget is split."""
_LEAST_BUDGET = 300
"""With less than this, a large value is only a note."""
_ENTRY_CHARS = 60
"""What an entry costs beyond its value: its key, or the gap note before it."""
_MAX_COMMAS = 1_500_000
_MAX_COMPARED = 150_000


def abridge(run: TextRun, budget: int) -> str | None:
    """Returns the view, or None if the run is no JSON document that we can take apart."""
    if run.text.count(",") > _MAX_COMMAS:
        return None
    try:
        document = msgspec.json.decode(run.text, type=msgspec.Raw)
        return json_tree.dump(_pruned(document, budget, run, run.within or run.whole))
    except (ValueError, RecursionError):
        return None


def _pruned(value: msgspec.Raw, budget: int, run: TextRun, place: str) -> Node:
    opening = bytes(memoryview(value)[:1])
    if len(value) <= max(budget, _LEAST_BUDGET) or opening not in b'[{"':
        text = bytes(value).decode()
        return (json_tree.parse(text) or [text])[0]
    if budget < _LEAST_BUDGET:
        return json_tree.string(gap(f"a value of {len(value)} bytes in {place}"))
    if opening == b'"':
        inner = replace(run, text=msgspec.json.decode(value, type=str), first_line=1, within=place)
        return json_tree.string(abridge(inner, budget) or skimming.abridge(inner, budget))
    if opening == b"[":
        items = msgspec.json.decode(value, type=list[msgspec.Raw])
        return samples.with_gaps(_kept(items, budget, run, place), set(), len(items), place)
    members = msgspec.json.decode(value, type=dict[str, msgspec.Raw])
    keys = list(members)
    kept = _kept(list(members.values()), budget, run, place)
    notes = samples.gaps_before(kept, set(), "members", len(keys), place)
    view: dict[str, Node] = {}
    for n in sorted(kept):
        if n in notes:
            view[notes[n]] = "null"
        view[json_tree.string(keys[n])] = kept[n]
    return view


def _kept(entries: Sequence[msgspec.Raw], budget: int, run: TextRun, place: str) -> dict[int, Node]:
    """Returns the entries that the budget has room for, by their index."""
    large = sum(len(entry) > budget // _MAX_SHARES for entry in entries)
    share = budget // (min(large, _MAX_SHARES) + 1)
    signs = [_signs_in(entry) for entry in entries[:_MAX_COMPARED]]
    counts = Counter(signs)
    indexes = range(len(entries))
    ends = [*indexes[:_FIRST], *indexes[-_LAST:]]
    kept: dict[int, Node] = {}
    for n in [*ends, *sorted(range(len(signs)), key=lambda n: counts[signs[n]])]:
        if budget < 0 and n not in ends:
            break
        if n not in kept:
            kept[n] = _pruned(entries[n], share, run, place)
            budget -= len(json_tree.dump(kept[n])) + _ENTRY_CHARS
    return kept


def _signs_in(entry: msgspec.Raw) -> int:
    return hash(tuple(map(bytes(entry).translate(None, b' "').lower().count, _SIGNS)))
