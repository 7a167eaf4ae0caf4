"""Splits a result into runs, gives each to the compressor for its kind, and puts the view together.

Lossless first: a lossy form is offered only where it saves clearly more. What no kind claims stays as it is.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from headroom_core.compress import diffs, json_references, json_runs, logs, numbered, references, search, signals
from headroom_core.compress.breakers import Breakers
from headroom_core.compress.kind import Kind, Run

KINDS = (
    diffs.KIND,
    json_runs.KIND,
    search.KIND,
    logs.KIND,
    numbered.KIND,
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
    kinds = [kind for kind in (KINDS if run.context.call else _PASTED_KINDS) if kind.name not in resting]
    tidy: list[_Part] = []
    short: list[_Part] = []
    for piece, kind in _split(run, kinds, breakers):
        text = breakers.call(kind.name, kind.tidy, piece) if kind and kind.tidy else piece.text
        tidy.append(_Part(piece, kind, min(piece.text, text, key=len)))
        may_lose = kind and run.context.profile != "lossless"
        abridged = breakers.call(kind.name, kind.abridge, piece) if may_lose and kind and kind.abridge else None
        short.append(_Part(piece, kind, abridged) if abridged and len(abridged) < len(tidy[-1].text) else tidy[-1])

    may_refer = run.context.call is not None and "references" not in resting
    if sum(len(a.text) - len(b.text) for a, b in zip(tidy, short, strict=True)) >= _MIN_LOSSY_GAIN:
        yield _assemble(run, short, True, may_refer, breakers)
    yield _assemble(run, tidy, False, may_refer, breakers)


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


def _assemble(run: Run, parts: list[_Part], lossy: bool, may_refer: bool, breakers: Breakers) -> Draft:
    names = [part.kind.name for part in parts if part.kind and part.text != part.run.text]
    text = plain = "\n".join(part.text for part in parts)
    targets: list[str] = []
    if may_refer:
        text, targets = breakers.call("references", _refer, run, parts)
    if text != plain:
        names.append("references")
    return Draft(text, tuple(dict.fromkeys(names)), lossy, lossy or text != plain, tuple(dict.fromkeys(targets)))


def _refer(run: Run, parts: list[_Part]) -> tuple[str, list[str]]:
    values = json_references.Values(run.context)
    parts = [replace(p, text=values.refer(p.text)) if p.kind and p.kind.is_json else p for p in parts]
    pinned: set[int] = set()
    line = 0
    for part in parts:
        size = part.text.count("\n") + 1
        if part.kind and part.kind.is_json:
            pinned.update(range(line, line + size))
        elif part.kind is logs.KIND:
            pinned.update(line + n for n in signals.must_stay(part.text))
        line += size
    text, targets = references.refer("\n".join(part.text for part in parts), run.context, pinned)
    return text, values.targets + targets
