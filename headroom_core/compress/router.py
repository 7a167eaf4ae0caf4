"""Splits a result into runs, gives each to the compressor for its kind, and puts the view together.

Lossless first: a lossy form is offered only where it saves clearly more. What no kind claims stays as it is.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain

from headroom_core.compress import oversized, terminal
from headroom_core.compress.breakers import Breakers
from headroom_core.compress.codes import CompressorName
from headroom_core.compress.kinds import (
    diffs,
    json,
    labels,
    logs,
    long_lines,
    numbered,
    outlines,
    pages,
    paths,
    screens,
    search,
    snapshots,
)
from headroom_core.compress.kinds.base import GAP_START, Kind, TextRun
from headroom_core.compress.references import repeats, values
from headroom_core.compress.references.sources import Sources

KINDS = (
    outlines.KIND,
    pages.KIND,
    diffs.KIND,
    snapshots.KIND,
    screens.KIND,
    logs.HUGE,
    json.DOCUMENTS,
    json.FRAGMENTS,
    logs.HITS,
    search.KIND,
    logs.KIND,
    numbered.KIND,
    labels.KIND,
    paths.KIND,
    long_lines.KIND,
)
"""The kinds of content in a result. Each is offered what those before it left."""
_PASTED_KINDS = (json.DOCUMENTS, logs.PASTED)
"""All that may be edited in the user's own text."""

_MIN_RUN_CHARS = 120
_MIN_LOSSY_GAIN = 200
"""The characters that a lossy form has to save beyond the lossless one: clearly more than the marker."""


@dataclass(frozen=True)
class Draft:
    """A view that has yet to pass the token gate."""

    texts: tuple[str, ...]
    """One for each of the result's outputs."""
    compressors: tuple[str, ...]
    lossy: bool
    abridged: bool
    targets: tuple[str, ...]


@dataclass(frozen=True)
class _Part:
    """A run, the kind that claimed it, and its form in the view."""

    run: TextRun
    kind: Kind | None
    text: str


def drafts(runs: Sequence[TextRun], breakers: Breakers, resting: frozenset[str]) -> Iterator[Draft]:
    """Yields the views worth counting for a result's outputs, shortest first. The last is lossless, or no change."""
    context = runs[0].context
    offered = KINDS if context.call else _PASTED_KINDS
    kinds = [kind for kind in offered if kind.name not in resting]
    tidy = [_tidied(terminal.without_colours(run), kinds, breakers) for run in runs]
    may_refer = context.call is not None and CompressorName.REFERENCES not in resting
    if context.profile != "lossless":
        short = [[_abridged(part, breakers) for part in parts] for parts in tidy]
        if _size(tidy) - _size(short) >= _MIN_LOSSY_GAIN:
            yield _draft(runs, short, breakers, lossy=True, may_refer=may_refer)
    yield _draft(runs, tidy, breakers, lossy=False, may_refer=may_refer)


def oversized_draft(runs: Sequence[TextRun]) -> Draft:
    """Returns the one view that a result of megabytes can have."""
    names, texts = zip(*(oversized.abridge(run, len(runs)) for run in runs), strict=True)
    return Draft(texts, tuple(dict.fromkeys(names)), lossy=True, abridged=True, targets=())


def _tidied(run: TextRun, kinds: Sequence[Kind], breakers: Breakers) -> list[_Part]:
    """Returns the parts of a run in their lossless forms."""
    if not kinds or len(run.text) < _MIN_RUN_CHARS:
        return [_Part(run, None, run.text)]
    kind = kinds[0]
    parts = []
    for piece, is_claimed in run.split(breakers.call(kind.name, lambda: list(kind.find(run)))):
        if not is_claimed:
            parts += _tidied(piece, kinds[1:], breakers)
        elif kind.tidy:
            parts.append(_Part(piece, kind, min(piece.text, breakers.call(kind.name, kind.tidy, piece), key=len)))
        else:
            parts.append(_Part(piece, kind, piece.text))
    return parts


def _abridged(part: _Part, breakers: Breakers) -> _Part:
    if part.kind is None or part.kind.abridge is None:
        return part
    text = breakers.call(part.kind.name, part.kind.abridge, part.run)
    if text is None or len(text) >= len(part.text):
        return part
    return replace(part, text=text)


def _size(outputs: list[list[_Part]]) -> int:
    return sum(len(part.text) for part in chain.from_iterable(outputs))


def _draft(
    runs: Sequence[TextRun], outputs: list[list[_Part]], breakers: Breakers, *, lossy: bool, may_refer: bool
) -> Draft:
    sources = Sources(runs[0].context)
    names = []
    texts = []
    for run, parts in zip(runs, outputs, strict=True):
        notes = []
        if "\n".join(part.run.text for part in parts) != run.text:
            names.append(CompressorName.COLOUR)
            notes.append(terminal.NOTE)
        names += [part.kind.name for part in parts if part.kind and part.text != part.run.text]
        whole = "\n".join(part.text for part in parts)
        text = whole
        if may_refer:
            text = breakers.call(CompressorName.REFERENCES, _with_references, parts, sources)
        if text != whole:
            names.append(CompressorName.REFERENCES)
        texts.append("\n".join([*notes, text]))
    abridged = lossy or CompressorName.REFERENCES in names
    return Draft(tuple(texts), tuple(dict.fromkeys(names)), lossy, abridged, sources.targets)


def _with_references(parts: list[_Part], sources: Sources) -> str:
    texts = []
    for part in parts:
        if part.kind and part.kind.is_json:
            texts.append(values.refer(part.text, sources))
        else:
            texts.append(part.text)
    ends = list(accumulate(text.count("\n") + 1 for text in texts))
    intent = parts[0].run.intent

    whole = "\n".join(texts)
    printed = labels.unfolded(whole.split("\n")) if labels.NOTE_START in whole else []

    def is_pinned(number: int, line: str) -> bool:
        if printed:
            line = printed[number]  # The label may be what makes it a failure.
        if GAP_START in line or line.startswith((paths.NOTE_START, labels.NOTE_START)):
            return True  # A note means something only where it stands.
        if not intent.reads and intent.wants(line):
            return True  # It may be a hit, whatever stands in front of it.
        kind = parts[bisect_right(ends, number)].kind
        return kind is not None and (kind.is_json or kind.pins(line))

    return repeats.refer(whole, sources, is_pinned)
