"""A screen that a watching command draws again and again. Its last state stays, as it would on a terminal.

An earlier state goes only where the next one shows much the same. So what a command printed between two watches stays,
and so does a state with a failure that was gone by the next.
"""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.kinds.base import Kind, Span, TextRun, gap
from headroom_core.compress.signals import FAILURES, Signal, signal_of

_REDRAW = re.compile(r"^(?:\x1b\[[01;]{0,3}H|\x1bc|Refreshing .{0,40} every \d|Every [\d.]++s: )", re.M)
"""The start of a state: the cursor goes home, or `gh --watch` or `watch` prints its title."""
_WORD = re.compile(r"\w+")
_ID = re.compile(r"\b(?=[a-z]*+\d)\w{6,}+")
_MIN_SHARE = 0.8
"""The share of a state's lines that the next has to stand for."""


def find(run: TextRun) -> Iterator[Span]:
    if run.intent.shows_source or not any(sign in run.text for sign in ("\x1b", "Refreshing ", "Every ")):
        return
    starts = [redraw.start() for redraw in _REDRAW.finditer(run.text)]
    states = [run.text[start:end].removesuffix("\n").split("\n") for start, end in pairwise([*starts, len(run.text)])]
    is_replaced = [flag for state, following in pairwise(states) for flag in _replaced(state, following, states[-1])]
    if not is_replaced:
        return
    offset = starts[0]
    lines = (line for state in states for line in state)
    for flag, group in groupby(zip(is_replaced, lines, strict=False), key=lambda pair: pair[0]):
        size = sum(len(line) + 1 for _, line in group)
        if flag:
            yield offset, offset + size - 1
        offset += size


def abridge(run: TextRun) -> str:
    return gap(f"{run.whole} (earlier states of the screen below)")


def _replaced(state: list[str], following: list[str], last: list[str]) -> list[bool]:
    """Returns for each line of a state whether a later state stands for it. The next may have been cut off."""
    later = {*following, *last}
    words = set(_WORD.findall("\n".join(later)))
    changed = {line: signal_of(line) for line in state if line not in later}
    staying = {line for line, signal in changed.items() if signal is Signal.TOTAL or not _has_successor(line, words)}
    if not FAILURES.isdisjoint(changed.values()) or len(staying) > (1 - _MIN_SHARE) * len(set(state)):
        return [False] * len(state)
    return [line not in staying and changed.get(line) is not Signal.WARNING for line in state]


def _has_successor(line: str, words: set[str]) -> bool:
    """Returns whether a later state has all the line's ids, and at least half of its words."""
    own = _WORD.findall(line)
    return words.issuperset(_ID.findall(line)) and 2 * sum(word in words for word in own) >= len(own)


KIND = Kind(CompressorName.SCREEN, find, abridge=abridge)
