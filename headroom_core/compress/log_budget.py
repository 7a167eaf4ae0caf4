"""Ranking of a log that is still very large without its noise. Failures come first, then what surrounds them.

Each line gets a score, and the best are kept until the budget is spent. A line scores for what it is, for being the
first of its kind, and for being near the last failure, where a run usually says why it stopped. It passes a fading
share of its score to its neighbours, so that a failure comes with its context.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from headroom_core.compress.intent import Intent
from headroom_core.compress.log_noise import template
from headroom_core.compress.signals import URGENT, Signal

_WORTH = {Signal.FAILURE: 1.0, Signal.TOTAL: 0.9, Signal.MENTION: 0.45, Signal.WARNING: 0.35}
_WANTED, _EDGE = 0.8, 0.6
"""The worth of a line with a word that the call searched for, and of the first and last line."""
_DUPLICATE = 0.15
_NEAR_LINES = 200
"""At this distance from the last failure, a line has lost half of what distance can cost it."""
_AFTER, _BEFORE, _BEFORE_END = 0.88, 0.75, 0.97
"""The share of a score that the next line gets."""
_GAP_CHARS = 50
_ARGUMENT = re.compile(r"""'[^']*+'|"[^"]*+"|‘[^’]*+’|`[^`]*+`|(?<!\S)[^\s/\\]*+[/\\]\S*+""")


def choose(lines: Sequence[str], signals: Sequence[Signal], intent: Intent, budget: int) -> list[bool]:
    """Which lines to show in about `budget` characters, gap notes included."""
    scores = _scores(lines, signals, intent)
    shown = [False] * (len(lines) + 1)  # The spare one is the neighbour of both ends.
    for n in sorted(range(len(lines)), key=scores.__getitem__, reverse=True):
        cost = len(lines[n]) + 1 + _GAP_CHARS * (1 - shown[n - 1] - shown[n + 1])
        if cost > budget:
            break
        shown[n] = True
        budget -= cost
    return shown[:-1]


def _scores(lines: Sequence[str], signals: Sequence[Signal], intent: Intent) -> list[float]:
    end = next((n for n in reversed(range(len(lines))) if signals[n] in URGENT), len(lines) - 1)
    own = [0.0] * len(lines)
    # Of one kind of failure the first tells most, and of one kind of total the last.
    totals = [n for n, signal in enumerate(signals) if signal is Signal.TOTAL]
    others = [n for n, signal in enumerate(signals) if signal in _WORTH and signal is not Signal.TOTAL]
    asked = [n for n, line in enumerate(lines) if intent.wants(line)] if intent.wanted else []
    for group, least in ((others, 0.0), (totals[::-1], 0.0), (asked, _WANTED)):
        for n, novelty in zip(group, _novelty(lines[n] for n in group), strict=True):
            nearness = 0.5 + 0.5 / (1 + abs(end - n) / _NEAR_LINES)
            own[n] = max(own[n], max(_WORTH.get(signals[n], 0.0), least) * novelty * nearness)

    after, before = _fade(own, _AFTER), _fade(own[::-1], _BEFORE)[::-1]
    scores = []
    for n, signal in enumerate(signals):
        context = max(after[n], before[n], _BEFORE_END ** (end - n) if n <= end else 0.0)
        # Otherwise a list of like failures would count as the context of its first.
        scores.append(max(own[n], context * (0.6 if signal in _WORTH else 0.9)))
    scores[0], scores[-1], scores[end] = max(scores[0], _EDGE), max(scores[-1], _EDGE), 1.0
    return scores


def _novelty(lines: Iterable[str]) -> Iterable[float]:
    kinds: Counter[str] = Counter()
    seen: set[str] = set()
    for line in lines:
        if line in seen:
            yield _DUPLICATE
            continue
        seen.add(line)
        kind = template(_ARGUMENT.sub("", line[:300]))
        yield 1 / (1 + kinds[kind] / 3)
        kinds[kind] += 1


def _fade(scores: Sequence[float], share: float) -> list[float]:
    """What each line inherits from those before it."""
    inherited, carried = [], 0.0
    for score in scores:
        inherited.append(carried)
        carried = (score if score > carried else carried) * share
    return inherited
