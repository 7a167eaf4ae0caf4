"""Splits a result into runs, gives each to the compressor for its kind, and puts the view together.

Lossless first: a lossy form is offered only where it saves clearly more. What no kind claims stays as it is.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

from headroom_core.compress import terminal
from headroom_core.compress.breakers import Breakers
from headroom_core.compress.kinds import (
    diffs,
    listings,
    long_lines,
    numbered,
    outlines,
    pages,
    prefixes,
    search,
    snapshots,
    tables,
)
from headroom_core.compress.kinds.base import GAP_START, Kind, Run
from headroom_core.compress.kinds.json import documents as json_runs
from headroom_core.compress.kinds.logs import view as logs
from headroom_core.compress.references import repeats as references
from headroom_core.compress.references import values as json_references

KINDS = (
    outlines.KIND,
    pages.KIND,
    diffs.KIND,
    snapshots.KIND,
    logs.HUGE,
    json_runs.KIND,
    search.KIND,
    logs.KIND,
    numbered.KIND,
    listings.KIND,
    tables.KIND,
    long_lines.KIND,
)
"""Each is offered what those before it left."""

_PASTED_KINDS = (json_runs.KIND, logs.PASTED)
"""All that may be edited in the user's own text."""

_MIN_RUN_CHARS = 120
_MIN_LOSSY_GAIN = 400
"""Characters beyond what the lossless form saves; about four times the marker."""


@dataclass(frozen=True)
class Draft:
    text: str
    compressors: tuple[str, ...]
    lossy: bool
    abridged: bool
    targets: tuple[str, ...]


@dataclass(frozen=True)
class _Part:
    run: Run
    kind: Kind | None
    text: str


def drafts(run: Run, breakers: Breakers, resting: frozenset[str]) -> Iterator[Draft]:
    """The views worth counting, shortest first. The last one is lossless, and may be the run itself."""
    is_result = run.context.call is not None
    kinds = [kind for kind in (KINDS if is_result else _PASTED_KINDS) if kind.name not in resting]
    plain = replace(run, text=terminal.plain(run.text)) if is_result and terminal.is_coloured(run) else run
    tidy = [_tidied(piece, kind, breakers) for piece, kind in _split(plain, kinds, breakers)]
    short = tidy if run.context.profile == "lossless" else [_abridged(part, breakers) for part in tidy]
    gain = sum(len(a.text) - len(b.text) for a, b in zip(tidy, short, strict=True))

    for parts, lossy in [(short, True), (tidy, False)] if gain >= _MIN_LOSSY_GAIN else [(tidy, False)]:
        names = ["colour"] if plain.text != run.text else []
        names += [part.kind.name for part in parts if part.kind and part.text != part.run.text]
        text = whole = "\n".join(part.text for part in parts)
        targets: list[str] = []
        if is_result and "references" not in resting:
            text, targets = breakers.call("references", _refer, run, parts)
            names += ["references"] if text != whole else []
        yield Draft(text, tuple(dict.fromkeys(names)), lossy, lossy or text != whole, tuple(dict.fromkeys(targets)))


def _split(run: Run, kinds: list[Kind], breakers: Breakers) -> Iterator[tuple[Run, Kind | None]]:
    if not kinds or len(run.text) < _MIN_RUN_CHARS:
        yield run, None
        return
    kind, *others = kinds
    text, line, done = run.text, run.first_line, 0

    def take(end: int) -> Run:
        nonlocal line, done
        piece = Run(text[done:end], line, run.intent, run.context)
        line, done = line + piece.text.count("\n") + 1, end + 1
        return piece

    for start, end in breakers.call(kind.name, lambda: list(kind.find(run))):
        if start > done:
            yield from _split(take(start - 1), others, breakers)
        yield take(end), kind
    if done <= len(text):
        yield from _split(take(len(text)) if done else run, others, breakers)


def _tidied(run: Run, kind: Kind | None, breakers: Breakers) -> _Part:
    text = breakers.call(kind.name, kind.tidy, run) if kind and kind.tidy else run.text
    return _Part(run, kind, min(run.text, text, key=len))


def _abridged(part: _Part, breakers: Breakers) -> _Part:
    text = breakers.call(part.kind.name, part.kind.abridge, part.run) if part.kind and part.kind.abridge else None
    return replace(part, text=text) if text and len(text) < len(part.text) else part


def _refer(run: Run, parts: list[_Part]) -> tuple[str, list[str]]:
    values = json_references.Values(run.context)
    texts = [values.refer(part.text) if part.kind and part.kind.is_json else part.text for part in parts]
    ends = list(accumulate(text.count("\n") + 1 for text in texts))

    def is_pinned(number: int, line: str) -> bool:
        kind = parts[bisect_right(ends, number)].kind
        if line.startswith((GAP_START, prefixes.NOTE_START)):
            return True  # A note means something only where it stands.
        if not run.intent.reads and run.intent.wants(line):
            return True  # It may be a hit, whatever stands in front of it.
        return kind is not None and (kind.is_json or bool(kind.pins and kind.pins(line)))

    text, targets = references.refer("\n".join(texts), run.context, is_pinned)
    return text, values.targets + targets
