"""What a timeline would have cost in a scenario.

Each request keeps its time, its output and what it added to the history. Only the size of the history changes, and how
much of it the cache held. With nothing changed, the result is what was paid.
"""

from collections.abc import Iterable
from functools import lru_cache

from headroom_core.conversation.opening import COMPACTION, SUGGESTION
from headroom_core.wire.shape import Lifetime
from headroom_mitm.advice.proxy_model import ProxyModel
from headroom_mitm.advice.scenario import Bearing, Compacting, Scenario, Spend
from headroom_mitm.advice.timeline import Miss, PastRequest, Timeline
from headroom_mitm.advice.unrecorded import COMPACTION_PROMPT

REREADING_REQUESTS = 5
REREADING_OUTPUT = 300
"""After a compaction the agent makes so many requests, with so much output, only to find its place again."""


def cost(timelines: Iterable[Timeline], scenario: Scenario) -> Spend:
    """What these timelines would have cost."""
    return sum((_cost_of(timeline, scenario.bearing_on(timeline)) for timeline in timelines), Spend())


@lru_cache(1 << 16)
def _cost_of(timeline: Timeline, bearing: Bearing) -> Spend:
    return _Rerun(timeline, bearing).run()


class _Rerun:
    def __init__(self, timeline: Timeline, bearing: Bearing) -> None:
        self._timeline = timeline
        self._bearing = bearing
        self._proxy = None
        if bearing.proxy or timeline.proxied:
            self._proxy = ProxyModel(timeline, deep_edits=bearing.deep_edits)
        self._removed = bearing.tools_removed + bearing.text_removed
        self._opening = max(timeline.opening - self._removed, 0)
        self._spared = self._removed
        """How much smaller the history is than it was."""
        self._size = 0.0
        """That of the latest request."""
        self._is_out_of_step = False
        """It has compacted where the recording did not."""
        self._listed = 0.0
        self._plan = 0.0

    def run(self) -> Spend:
        before = self._timeline.requests[0]
        self._send(before, self._read_cold(before))
        for request in self._timeline.requests[1:]:
            self._go_on(before, request)
            before = request
        self._pay_for_side_requests(before, self._bearing.without)
        self._keep_alive(before, None)
        return Spend(self._listed, self._plan)

    def _go_on(self, before: PastRequest, request: PastRequest) -> None:
        """Make a request, and all that comes between it and the one before."""
        compacting = self._bearing.compacting
        skips = request.sketch.compacted and self._is_out_of_step and compacting and before.size > compacting.above
        if before.followed_by:
            without = self._bearing.without
            self._pay_for_side_requests(before, without | {COMPACTION} if skips else without)
        is_alive = self._is_alive(before, request)
        if skips:  # This history is too short for the client to compact it here.
            self._spared = request.size - self._size
            read = self._size if is_alive else self._read_afresh()
        elif request.sketch.compacted:
            self._start_afresh(self._removed)
            read = self._read_cold(request)
        else:
            read = self._read(before, request, is_alive)
        if self._proxy:
            self._spared += self._proxy.shorten(before, request)
            if trimmed := self._proxy.trim(before, request, request.size - self._spared, is_alive):
                self._spared += trimmed
                read = min(read, self._opening)
        if compacting and request.size - self._spared > compacting.above:
            read = self._compact(request, read, compacting)
        self._send(request, read)

    def _is_alive(self, before: PastRequest, request: PastRequest) -> bool:
        """Whether the cache has outlasted the pause before a request."""
        lifetime = self._lifetime(before).seconds
        pause = request.sketch.at - before.sketch.at
        if pause <= lifetime or pause <= self._keep_alive(before, request):
            return True
        return request.miss is not Miss.EXPIRED and lifetime >= before.sketch.lifetime.seconds

    def _keep_alive(self, before: PastRequest, request: PastRequest | None) -> float:
        """Pay for the proxy's refreshes in the pause before a request. Returns how long the cache then lasts."""
        if not self._proxy:
            return 0.0
        count, lasts = self._proxy.refreshes(before, request, self._size, self._lifetime(before), self._listed)
        self._pay(before, self._size, read=self._size, times=count)
        return lasts

    def _read(self, before: PastRequest, request: PastRequest, is_alive: bool) -> float:
        """What a request finds in the cache."""
        read = request.sketch.usage.read
        if not is_alive:
            return self._read_cold(request) if request.miss else self._read_afresh()
        if request.miss is None:
            if SUGGESTION in self._bearing.without:
                read = min(read, before.size)
            return read - self._spared
        if request.miss is Miss.EXPIRED or request.miss in self._bearing.mended:
            return self._size
        history = before.size - self._timeline.opening
        if read <= self._timeline.opening or history <= 0:
            return self._read_cold(request)
        return self._opening + (self._size - self._opening) * (read - self._timeline.opening) / history

    def _read_cold(self, request: PastRequest) -> float:
        """What a request reads that read at most the opening when it was recorded."""
        if self._bearing.unshared and request.borrowed:
            return 0.0
        read = request.sketch.usage.read
        if read >= self._timeline.opening:
            return read - self._removed
        return read - self._bearing.tools_removed * min(read / max(self._timeline.tools, 1), 1)

    def _read_afresh(self) -> float:
        """What a request reads whose history is not in the cache: as much as the agent's first one did."""
        return min(self._read_cold(self._timeline.requests[0]), self._opening)

    def _compact(self, request: PastRequest, read: float, compacting: Compacting) -> float:
        """Pay for a compaction and for what follows from it. Returns what the request then reads."""
        prompt = COMPACTION_PROMPT * self._timeline.token_scale
        self._pay(request, request.size - self._spared + prompt, read, uncached=prompt, output=compacting.summary)
        size = self._opening + compacting.restart
        self._pay(request, size, read=size, output=REREADING_OUTPUT, times=REREADING_REQUESTS)
        self._start_afresh(request.size - size)
        self._is_out_of_step = True
        return max(self._read_afresh(), self._timeline.tools - self._bearing.tools_removed)

    def _start_afresh(self, spared: float) -> None:
        self._spared = spared
        self._is_out_of_step = False
        if self._proxy:
            self._proxy.forget()

    def _send(self, request: PastRequest, read: float) -> None:
        if request.size - self._spared < self._opening:  # A rewind took back more than this history holds.
            self._spared = request.size - self._opening
        self._size = request.size - self._spared
        usage = request.sketch.usage
        self._pay(request, self._size, read, usage.uncached, usage.output, self._lifetime(request).long)

    def _pay_for_side_requests(self, request: PastRequest, without: frozenset[str]) -> None:
        for side in request.followed_by:
            if side.kind not in without:
                reply = request.sketch.usage.output if side.kind == SUGGESTION else 0
                size = self._size + reply + side.uncached
                self._pay(request, size, self._size, side.uncached, side.output, times=side.chance)

    def _pay(
        self,
        request: PastRequest,
        size: float,
        read: float,
        uncached: float = 0,
        output: float = 0,
        is_long: bool = False,
        times: float = 1,
    ) -> None:
        """Pay, at a request's prices, for a prompt of this size. What is neither read nor left uncached is written."""
        read = min(max(read, 0), size)
        uncached = min(uncached, size - read)
        written = size - read - uncached
        price = request.price.at_size(size)
        plan = request.plan_price.at_size(size)
        plain = uncached * price.input_rate + output * price.output_rate
        write_rate = price.write_long_rate if is_long else price.write_rate
        plan_write_rate = plan.write_long_rate if is_long else plan.write_rate
        self._listed += times * (plain + read * price.read_rate + written * write_rate)
        self._plan += times * (plain + read * plan.read_rate + written * plan_write_rate)

    def _lifetime(self, request: PastRequest) -> Lifetime:
        return self._bearing.lifetime or request.sketch.lifetime
