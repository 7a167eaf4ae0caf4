"""From the transcripts, and from the proxy's records where there are any, to each client's habits."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from headroom_core.cache.model import missed_tokens
from headroom_core.conversation.opening import SKILL, TOOL, Parts
from headroom_core.usage.manifest import Manifest
from headroom_core.usage.prices import Price, plan_weights, price_of
from headroom_mitm.advice import unrecorded
from headroom_mitm.advice.habits import ADVISEES, Habits
from headroom_mitm.advice.timeline import FREE, Miss, PastRequest, Timeline
from headroom_mitm.advice.topics import old_client
from headroom_mitm.recordings.files import SketchedSession, sketch_session
from headroom_mitm.recordings.sketch import Sketch
from headroom_mitm.recordings.workers import SessionFiles, each_session

BYTES_PER_WORKER = 40 << 20
TYPICAL_TOOLS = {
    SKILL + "artifact-design": (TOOL + "Artifact", 13_000),
    SKILL + "workflow-authoring": (TOOL + "Workflow", 1300),
}
"""A skill that Claude Code lists only beside a certain tool, with that tool and its size."""
DENSEST = 1.25
"""A first request that has more than so many times the usual tokens for its text holds an image."""


@dataclass
class Evidence:
    """All that advice is worked out from."""

    prices: Mapping[str, Price]
    since: float = 0.0
    habits: dict[str, Habits] = field(default_factory=dict)
    unpriced: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))
    """The requests that are left out for want of a price, by model."""
    failures: list[str] = field(default_factory=list)
    _proxied: dict[str, list[Manifest]] = field(default_factory=dict)
    """For each session that went through the proxy, the records that tell what its transcript does not."""
    _counted: set[str] = field(default_factory=set)
    _plan_prices: dict[Price, Price] = field(default_factory=dict)

    def add_records(self, manifests: Iterable[Manifest]) -> None:
        """Take in the proxy's records. They have to come before the transcripts."""
        for manifest in manifests:
            if manifest.session and manifest.succeeded and not manifest.untouched:
                kept = self._proxied.setdefault(manifest.session, [])
                if manifest.usage and (manifest.opening or manifest.side_kind or manifest.refresh):
                    kept.append(manifest)

    def add_transcripts(self, sessions: Sequence[SessionFiles], *, for_uses_only: bool = False) -> None:
        """Take in these sessions, or only what was called on in them."""
        for sketched in each_session(sketch_session, sessions, "Reading", BYTES_PER_WORKER):
            self.failures += sketched.failures
            for sketches in sketched.agents:
                first = sketches[0]
                habits = self.habits.setdefault(first.client, Habits(first.client))
                habits.sessions.add(first.session or first.id)
                habits.used.update(use for sketch in sketches for use in sketch.uses)
                if not for_uses_only and (timeline := self._timeline(sketches, sketched)):
                    habits.timelines.append(timeline)
        for habits in self.habits.values():
            habits.timelines.sort(key=lambda timeline: timeline.last.at)
            _mark_borrowed(habits.timelines)

    def _timeline(self, sketches: list[Sketch], session: SketchedSession) -> Timeline | None:
        told = (each.login for agent in (sketches, *session.agents) for each in reversed(agent))
        login = next((login for login in told if login is not None), False)
        turns = [sketch for sketch in sketches if sketch.usage.input and not sketch.is_compaction]
        requests = [self._priced(sketch, login) for sketch in turns]
        if not any(request.counts for request in requests):
            return None
        for before, request in pairwise(requests):
            request.miss = _miss_of(before, request)
        first = turns[0]
        records = self._proxied.get(first.session)
        timeline = Timeline(requests, login, records is not None, ADVISEES[first.client].token_scale)
        timeline.was_refreshed = any(record.refresh for record in records or ())
        _measure_opening(timeline, records or ())
        unrecorded.add_side_requests(timeline, sketches, records or ())
        return timeline

    def _priced(self, sketch: Sketch, login: bool) -> PastRequest:
        price = None
        if sketch.id not in self._counted and sketch.at >= self.since:
            self._counted.add(sketch.id)
            price = price_of(self.prices, sketch.model, sketch.at, fast=sketch.fast)
            if price is None:
                self.unpriced[sketch.model] += 1
        if price and login:
            if price not in self._plan_prices:
                self._plan_prices[price] = price.weighed(plan_weights(self.prices))
            return PastRequest(sketch, sketch.usage.input, price, self._plan_prices[price])
        return PastRequest(sketch, sketch.usage.input, price or FREE, price or FREE)


def _miss_of(before: PastRequest, request: PastRequest) -> Miss | None:
    sketch = request.sketch
    if sketch.compacted or not missed_tokens(before.size, sketch.usage):
        return None
    if sketch.at - before.sketch.at > before.sketch.lifetime.seconds:
        return Miss.EXPIRED
    if sketch.model != before.sketch.model:
        return Miss.NEW_MODEL
    if old_client.is_to_blame(before.sketch, sketch):
        return Miss.OLD_CLIENT
    return Miss.OTHER


def _measure_opening(timeline: Timeline, records: Sequence[Manifest]) -> None:
    """Share out the provider's count of the first request among its parts."""
    first = timeline.requests[0]
    recorded = next((each.opening for each in records if each.opening and each.usage[0].input == first.size), None)
    shown = next((request.sketch for request in timeline.requests if request.sketch.opening), first.sketch)
    sizes = dict(recorded or shown.opening)
    if not sizes:
        return
    densest = timeline.token_scale
    if recorded or shown.shows_tools:
        densest *= DENSEST
    elif not timeline.is_subagent:
        typical = _typical_tools(sizes, room=first.size / densest)
        timeline.typical_parts = frozenset(typical)
        sizes |= typical
    timeline.token_scale = min(first.size / sum(sizes.values()), densest)
    timeline.parts = {name: size * timeline.token_scale for name, size in sizes.items()}


def _typical_tools(sizes: Parts, room: float) -> Parts:
    """The tools that the listed skills give away, if a request of this size can have held them."""
    typical = {tool: size for skill, (tool, size) in TYPICAL_TOOLS.items() if skill in sizes and tool not in sizes}
    return typical if sum((sizes | typical).values()) < room else {}


def _mark_borrowed(timelines: Sequence[Timeline]) -> None:
    times = sorted(request.sketch.at for timeline in timelines for request in timeline.requests)
    for timeline in timelines:
        for request in timeline.requests:
            if request.miss is Miss.EXPIRED or request is timeline.requests[0]:
                earlier = bisect_left(times, request.sketch.at)
                request.borrowed = (
                    not earlier or request.sketch.at - times[earlier - 1] > request.sketch.lifetime.seconds
                )
