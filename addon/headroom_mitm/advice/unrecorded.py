"""The side requests of a timeline. They are billed, but Claude Code leaves their usage out of its transcripts.

The proxy's records have them exactly. Without those, a transcript has a row for each away summary and each compaction,
and its usage figures give a prompt suggestion away: that caches the model's last reply, so the next request reads more
than the one before it had sent.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

from headroom_core.conversation.opening import AWAY_SUMMARY, COMPACTION, SUGGESTION
from headroom_core.usage.manifest import Manifest
from headroom_core.wire.shape import FIVE_MINUTES
from headroom_mitm.advice.habits import CLAUDE_CODE
from headroom_mitm.advice.timeline import PastRequest, SideRequest, Timeline
from headroom_mitm.recordings.sketch import Sketch

SUGGESTION_PROMPT = 350
AWAY_SUMMARY_PROMPT = 120
COMPACTION_PROMPT = 1500
"""These three are in our tokens."""
CHARACTERS_PER_TOKEN = 4
SHORT_REPLY = 40
"""The tokens of a suggestion or of an away summary."""


def add_side_requests(timeline: Timeline, sketches: Sequence[Sketch], records: Sequence[Manifest]) -> None:
    """Give each request the side requests that followed it. `sketches` are all that its transcript has."""
    _add_compactions(timeline, sketches)
    if timeline.first.client != CLAUDE_CODE or timeline.is_subagent:
        return
    if any(record.opening for record in records):  # Versions before 0.3 recorded neither openings nor kinds.
        _add_recorded(timeline, records)
    else:
        _add_away_summaries(timeline)
        _add_suggestions(timeline)


def _add_compactions(timeline: Timeline, sketches: Sequence[Sketch]) -> None:
    recorded = {after.id: each.usage for each, after in pairwise(sketches) if each.is_compaction}
    scale = timeline.token_scale
    for before, request in pairwise(timeline.requests):
        if usage := recorded.get(request.sketch.id):
            before.followed_by += (SideRequest(COMPACTION, max(usage.input - before.size, 0), usage.output),)
        elif size := request.sketch.summary_size:
            before.followed_by += (
                SideRequest(COMPACTION, COMPACTION_PROMPT * scale, size / CHARACTERS_PER_TOKEN * scale),
            )


def _add_recorded(timeline: Timeline, records: Sequence[Manifest]) -> None:
    times = [request.sketch.at for request in timeline.requests]
    for record in records:
        if record.side_kind in (SUGGESTION, AWAY_SUMMARY) and (earlier := bisect_right(times, record.at)):
            usage = record.usage[0]
            timeline.requests[earlier - 1].followed_by += (SideRequest(record.side_kind, usage.uncached, usage.output),)


def _add_away_summaries(timeline: Timeline) -> None:
    summary = SideRequest(AWAY_SUMMARY, AWAY_SUMMARY_PROMPT * timeline.token_scale, SHORT_REPLY)
    for before, request in pairwise(timeline.requests):
        before.followed_by += (summary,) * request.sketch.away_summaries


def _add_suggestions(timeline: Timeline) -> None:
    """Where the cache can no longer tell, a suggestion is as likely as it was in this session where it can."""
    if not timeline.first.attended:
        return
    turn_ends = [(before, request) for before, request in pairwise(timeline.requests) if request.sketch.prompted]
    shown = [(before, _shows_suggestion(before, request)) for before, request in turn_ends]
    shown.append((timeline.requests[-1], None))
    told = [shows for _, shows in shown if shows is not None]
    if not any(told):
        return
    prompt = SUGGESTION_PROMPT * timeline.token_scale
    for before, shows in shown:
        if chance := sum(told) / len(told) if shows is None else float(shows):
            before.followed_by += (SideRequest(SUGGESTION, prompt, SHORT_REPLY, chance),)


def _shows_suggestion(before: PastRequest, request: PastRequest) -> bool | None:
    """Whether a suggestion was made between two requests, or None if they cannot tell."""
    sketch = request.sketch
    if request.miss or sketch.compacted or sketch.away_summaries or sketch.at - before.sketch.at > FIVE_MINUTES.seconds:
        return None
    return sketch.usage.read > before.size
