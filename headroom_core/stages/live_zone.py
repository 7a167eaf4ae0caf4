"""Decisions about slots that have no entry yet. Only those in the live zone can be edited."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from msgspec.structs import replace

from headroom_core.compress.context import Context, Profile, Seen
from headroom_core.compress.gates import MIN_BYTES, Compressor
from headroom_core.compress.shapes import shape
from headroom_core.conversation.ledger import Entry, unedited
from headroom_core.conversation.seen import Form, SeenResults
from headroom_core.faults import contained
from headroom_core.read.history import Slot
from headroom_core.stages.admission import Admitted
from headroom_core.stages.earlier_results import earlier_results
from headroom_core.stages.replay import Forms
from headroom_core.tools import in_place
from headroom_core.tools.answers import Answers
from headroom_core.tools.retrieve import RETRIEVE
from headroom_core.usage.codes import Reason
from headroom_core.usage.manifest import Action, Line
from headroom_core.usage.prices import family_of

PROMPT_CHARS = 4000


def decide(seen_results: SeenResults, answers: Answers, admitted: Admitted, forms: Forms) -> dict[str, Entry]:
    """An entry for each slot that needs one and has none. A fault costs one slot's decision."""
    live = admitted.request.history.live
    undecided = forms.undecided
    decided = {slot.key: _earlier_entry(admitted, slot) for slot in undecided if slot.turn != live.number}
    if len(decided) == len(undecided):
        return decided
    decider = _Decider(admitted, forms, answers, time.monotonic() + admitted.settings.time_budget_ms / 1000)
    seen = earlier_results(seen_results, admitted, forms)
    for form in forms.slots[-len(live.slots) :]:
        slot = form.slot
        if slot in undecided:
            decided[slot.key] = unedited(slot.tool, Reason.FAULT)
            with contained("One result goes out as it is."):
                decided[slot.key] = decider.entry_for(slot, seen)
            form = Form(slot, decided[slot.key], slot.key)
        seen += seen_results.of_forms(admitted.conversation.id, [form])
    return decided


def _earlier_entry(admitted: Admitted, slot: Slot) -> Entry:
    """The entry of a slot before the live zone, which goes out as it is.

    A summary is new there, if the client's compaction kept the last turn. A marker in it keeps our tool declared,
    unless thinking follows that a declaration would invalidate.
    """
    request = admitted.request
    entry = unedited(slot.tool, Reason.SENT_BEFORE)
    was_compacted = request.history.live.number <= admitted.checkpoint.turn
    if not (slot.quotes_marker and was_compacted and admitted.checkpoint.edited.declared):
        return entry
    is_bound = request.wire.binds_thinking and any(item.signed for item in request.history.items)
    return replace(entry, quotes_marker=not is_bound)


@dataclass(frozen=True)
class _Decider:
    """Decides the live slots of one request."""

    admitted: Admitted
    forms: Forms
    answers: Answers
    deadline: float

    def entry_for(self, slot: Slot, seen: Sequence[Seen]) -> Entry:
        if calls := in_place.refused_calls(slot, self.admitted.tools.names):
            return in_place.entry_for(slot, [self.answers.to(call) for call in calls])
        if reason := self.admitted.halt or self._exemption(slot):
            return unedited(slot.tool, reason)
        entry = self._shortened(slot, seen)
        if entry.text is None and self._may_recall(slot):
            entry = self._with_notes(slot)
        if slot.quotes_marker and self.admitted.tools.late and self.admitted.may_lose:
            return replace(entry, quotes_marker=True)
        return entry

    def _exemption(self, slot: Slot) -> Reason | None:
        if time.monotonic() >= self.deadline:
            return Reason.TIME_BUDGET
        if slot.call and slot.call.by_program:
            return Reason.BY_PROGRAM
        if slot.tool.endswith(RETRIEVE.name):  # Under any qualified name, or the model would get a marker for ever.
            return Reason.RETRIEVAL
        if not self.admitted.request.is_exact(slot):
            return Reason.BROKEN_UNICODE
        return None

    def _shortened(self, slot: Slot, seen: Sequence[Seen]) -> Entry:
        if slot.size < MIN_BYTES:
            return unedited(slot.tool, Reason.TOO_SMALL)
        request = self.admitted.request
        context = Context(
            call=slot.call,
            is_error=slot.text.is_error,
            turn=slot.turn,
            history=seen,
            request=request.prompt.content[:PROMPT_CHARS] if request.prompt else "",
            profile=self._profile(slot),
            may_refer=not request.envelope.server_clears,
        )
        outcome = _compressor(tuple(self.admitted.settings.exclude)).shorten(slot.content, context)
        line = Line(
            slot.tool,
            Action.WHOLE if outcome.view is None else Action.SHORTENED,
            outcome.reason,
            outcome.compressors,
            outcome.tokens_before,
            outcome.tokens_after,
            outcome.shape,
            slot.hash if outcome.lossy else "",
        )
        return Entry(line, outcome.view, outcome.abridged, outcome.targets)

    def _profile(self, slot: Slot) -> Profile:
        request = self.admitted.request
        settings = self.admitted.settings
        if not self.admitted.may_lose:
            return "lossless"
        if settings.gentler:
            kind = (request.client.auth, family_of(request.envelope.model), shape(slot.content, slot.call))
            if kind in settings.gentler:
                return "lossless"
        return settings.profile

    def _may_recall(self, slot: Slot) -> bool:
        request = self.admitted.request
        wanted = self.admitted.conversation.terms.recalls and self.admitted.settings.memory == "tail"
        return wanted and not request.is_side and slot is request.prompt

    def _with_notes(self, slot: Slot) -> Entry:
        recalled = {
            *self.admitted.checkpoint.edited.notes,
            *(note for _, entry in self.forms.edits for note in entry.notes),
        }
        return self.answers.notebook.append_to(slot.content, recalled, self.admitted.settings.memory_tokens)


@lru_cache(8)
def _compressor(exclude: tuple[str, ...]) -> Compressor:
    """Requests with the same settings share a compressor, which remembers the kinds of content that keep failing."""
    return Compressor(exclude)
