"""What the proxy would do to a timeline, as far as sizes and times can tell. `estimate` runs the engine itself."""

import math
from typing import NamedTuple

from headroom_core.cache import refresh, trim
from headroom_core.cache.model import PAUSE_S
from headroom_core.wire.shape import ONE_HOUR, Lifetime
from headroom_mitm.advice.habits import CLAUDE_CODE, CODEX
from headroom_mitm.advice.timeline import PastRequest, Timeline

LEFT_WHOLE = 250
"""The tokens of each result that no edit takes."""
TRIMMABLE = 0.8
"""The share of old results that a trim takes. The rest are instructions, files at work, and the notes."""


class Traits(NamedTuple):
    """How the proxy fares with one client."""

    shortened: float
    """The share of its larger results that goes, as `estimate` finds it on recorded sessions."""
    tokens_per_character: float
    """That of its results."""
    cold_after_s: int
    binds_thinking: bool
    """A trim has to wait for the user's turn, and takes all earlier thinking with it."""
    can_refresh: bool


TRAITS = {
    CLAUDE_CODE: Traits(0.10, 0.38, PAUSE_S, binds_thinking=True, can_refresh=True),
    CODEX: Traits(0.30, 0.27, ONE_HOUR.seconds, binds_thinking=False, can_refresh=False),
}


class ProxyModel:
    """The proxy's part in one rerun. A timeline that did go through it is already shortened, and trimmed when cold."""

    def __init__(self, timeline: Timeline, *, deep_edits: bool) -> None:
        self._timeline = timeline
        self._traits = TRAITS[timeline.first.client]
        self._deep_edits = deep_edits
        chose_not_to = timeline.proxied and not timeline.was_refreshed and not timeline.last.lifetime.long
        self._refreshes = self._traits.can_refresh and not timeline.login and not chose_not_to
        self._turns: list[tuple[int, float, float]] = []
        """For each turn that a trim has not reached: its results' number and tokens, and all the tokens it added."""
        self._thinking = 0.0
        self._turns_since_trim = 0

    def forget(self) -> None:
        """The history has been compacted."""
        self._turns = []
        self._thinking = 0.0
        self._turns_since_trim = 0

    def shorten(self, before: PastRequest, request: PastRequest) -> float:
        """Take in a request's new results. Returns the tokens that they lose."""
        sketch = request.sketch
        growth = max(request.size - before.size, 0)
        scale = self._traits.tokens_per_character
        results = min(sketch.results_size * scale, growth)
        spared = 0.0
        if not self._timeline.proxied:
            spared = max(results - sketch.results * LEFT_WHOLE, 0) * self._traits.shortened
        elif request.miss and request.size < before.size:  # The proxy did trim here.
            self.forget()
        if self._traits.binds_thinking:
            thought = before.sketch.usage.output - before.sketch.said_size * scale
            self._thinking += min(max(thought, 0), growth - results)
        self._turns.append((sketch.results, results - spared, growth - spared))
        self._turns_since_trim += 1
        return spared

    def trim(self, before: PastRequest, request: PastRequest, size: float, is_alive: bool) -> float:
        """The tokens that a trim takes from a request of this size, if one is due."""
        if self._traits.binds_thinking and not request.sketch.prompted:
            return 0.0
        is_cold = not is_alive and request.sketch.at - before.sketch.at >= self._traits.cold_after_s
        if not (self._deep_edits or (is_cold and not self._timeline.proxied)):
            return 0.0
        old = self._old_turns()
        saved = TRIMMABLE * sum(results for _, results, _ in self._turns[:old]) + self._thinking
        if not old or saved < trim.MIN_TOKENS or (is_alive and not self._repays(request, saved, size)):
            return 0.0
        recent = self._turns[old:]
        self.forget()
        self._turns = recent
        return saved

    def refreshes(
        self, before: PastRequest, request: PastRequest | None, size: float, lifetime: Lifetime, spent: float
    ) -> tuple[int, float]:
        """How many refreshes are made before the next request, if one comes, and how long the cache then lasts."""
        price = before.price
        has_finished = request is None and self._timeline.is_subagent
        if not self._refreshes or lifetime.long or has_finished or not price.input:
            return 0, 0.0
        pause = request.sketch.at - before.sketch.at if request else math.inf
        awaited = refresh.Awaited.TOOL if request and not request.sketch.prompted else refresh.Awaited.USER
        shared = self._timeline.requests[0].sketch.usage.read
        trims_later = awaited is refresh.Awaited.USER and self._old_turns() > 0
        stakes = refresh.Stakes(round(size), shared, price, spent / price.input_rate, trims_later)
        interval = refresh.INTERVAL_S
        count = 0
        while (idle := (count + 1) * interval) < pause and refresh.is_worthwhile(count + 1, awaited, idle, stakes):
            count += 1
        return count, count * interval + lifetime.seconds

    def _old_turns(self) -> int:
        """How many turns lie before the newest results and the newest tokens, which a trim spares."""
        newer_results = 0
        newer_tokens = 0.0
        for position in reversed(range(len(self._turns))):
            if newer_results >= trim.SPARED_RESULTS and newer_tokens >= trim.SPARED_TOKENS:
                return position + 1
            count, _, tokens = self._turns[position]
            newer_results += count
            newer_tokens += tokens
        return 0

    def _repays(self, request: PastRequest, saved: float, size: float) -> bool:
        price = request.price
        write = price.write_long_rate if request.sketch.lifetime.long else price.write_rate
        reads = trim.expected_reads(self._turns_since_trim)
        return trim.gain(round(saved), round(size - saved), reads, write, price.read_rate, 1.0) > 0
