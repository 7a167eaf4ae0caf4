"""An oversized log. Its most promising blocks of lines make an excerpt, which is then ranked like any other log."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, islice

from headroom_core.compress import terminal
from headroom_core.compress.kinds import logs
from headroom_core.compress.kinds.base import HIDES_FAILURES, TextRun, gap
from headroom_core.compress.kinds.logs import ranking, stamps
from headroom_core.compress.signals import FAILURES, Signal, signal_of

_ALARM_WORDS = (
    "err,fail,fatal,panic,exception,critical,severe,traceback,assert,killed,fault,not ok,not found,undefined,"
    "out of memory,data race,exit,***,warn,denied,timed out,✕,✗,✘,✖,×,●,❌, 50"
)
_ALARMS = _ALARM_WORDS.encode().split(b",")
"""Quick to look for, in lower case. Only a line with one of these is judged."""

_BLOCK = re.compile(rb"(?s:.{1,2000}+)[^\n]*+\n?")
_BLOCK_CHARS = 2_500
_LINE_CHARS = 30
"""What it costs to read a line closely, however short it is."""
_EXCERPT_FACTOR = 8
"""How many times the budget is read closely."""
_JUDGED_LINES = 4
"""The most lines of a block that are judged."""
_JUDGED_BYTES = 600
_SORT_LETTERS = 60
_DIGITS = b"0123456789"
_STEP = re.compile(rb"##\[(?:group\]Run |section\]Starting)")
_MAX_FORMS = 200_000

_WORTH = dict.fromkeys(FAILURES, 1.0) | {Signal.STOP: 2.0, Signal.WARNING: 0.3, Signal.MENTION: 0.3}
_STEP_WORTH = 0.5
_NEW_LINE_WORTH = 0.4
"""The worth of a block in which a single line is unlike all before it."""
_END_WORTH = 4.0
_FADE = 0.7
_FADE_BEFORE = 0.85


def abridge(run: TextRun, budget: int) -> str:
    blocks = _BLOCK.findall(run.text.encode(errors="replace"))
    worth, has_failures = zip(*_judged(blocks), strict=True)
    own = [*worth[:-1], _END_WORTH]
    scores = list(map(max, own, ranking.inherited(own, _FADE), ranking.inherited(own[::-1], _FADE_BEFORE)[::-1]))
    best = sorted(range(len(blocks)), key=scores.__getitem__, reverse=True)
    costs = accumulate(min(len(blocks[n]), _BLOCK_CHARS) + _LINE_CHARS * blocks[n].count(b"\n") for n in best)
    chosen = {0, len(blocks) - 1, *(n for n, cost in zip(best, costs, strict=True) if cost <= budget * _EXCERPT_FACTOR)}
    return logs.abridge(_excerpt(run, blocks, chosen, has_failures))


def _judged(blocks: Sequence[bytes]) -> Iterator[tuple[float, bool]]:
    """Yields each block's worth, and whether it has a failure. A line counts for less each time that its like comes."""
    forms: set[bytes] = set()
    sorts: Counter[tuple[Signal, bytes]] = Counter()
    for block in blocks:
        if len(forms) > _MAX_FORMS:
            forms.clear()
        known = len(forms)
        forms.update(block.translate(None, _DIGITS).split(b"\n"))
        worth = [_STEP_WORTH if _STEP.search(block) else 0.0]
        if len(forms) > known:
            worth.append(_NEW_LINE_WORTH / (len(forms) - known))
        signals = {text: signal_of(text) for text in map(_message, islice(_alarming(block), _JUDGED_LINES))}
        for text, signal in signals.items():
            sort = (signal, text.encode().translate(None, _DIGITS)[:_SORT_LETTERS])
            sorts[sort] += 1
            worth.append(_WORTH.get(signal, 0.0) / sorts[sort])
        yield max(worth), not FAILURES.isdisjoint(signals.values())


def _alarming(block: bytes) -> Iterator[bytes]:
    """Yields the lines with an alarm. Those with a rare one come first: passing tests may all have "error" in them."""
    lower = block.lower()
    for alarm in sorted(filter(lower.__contains__, _ALARMS), key=lower.count):
        end = 0
        while (at := lower.find(alarm, end)) >= 0:
            end = lower.find(b"\n", at) + 1 or len(block)
            yield block[lower.rfind(b"\n", 0, at) + 1 : end].rstrip()


def _message(line: bytes) -> str:
    text = terminal.plain(line[:_JUDGED_BYTES].decode(errors="replace"))
    stamp = stamps.STAMP.match(text)
    return text[stamp.end() :] if stamp else text


def _excerpt(run: TextRun, blocks: Sequence[bytes], chosen: set[int], has_failures: Sequence[bool]) -> TextRun:
    """Returns the chosen blocks, with a gap note for each stretch of others."""
    starts = [0, *accumulate(block.count(b"\n") for block in blocks)]
    lines: list[str] = []
    indexes: list[int] = []
    for is_chosen, group in groupby(range(len(blocks)), chosen.__contains__):
        members = list(group)
        first = starts[members[0]]
        if is_chosen:
            text = b"".join(blocks[n] for n in members).decode()
            shown = terminal.plain(text.removesuffix("\n")).split("\n")
        else:
            place = run.place(first, starts[members[-1] + 1] - 1)
            shown = [gap(f"{place} ({HIDES_FAILURES})" if any(has_failures[n] for n in members) else place)]
        lines += shown
        indexes += range(first, first + len(shown))
    return replace(run, text="\n".join(lines), indexes=(*indexes, indexes[-1] + 1))
