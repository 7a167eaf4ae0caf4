"""Decisions about slots that have no entry yet. Only those in the live zone can be edited."""

import time
from collections.abc import Sequence

from headroom_core.compress.context import Context, Profile, Seen
from headroom_core.compress.gates import MIN_BYTES, Compressor
from headroom_core.compress.shapes import shape
from headroom_core.conversation.ledger import Entry, unedited
from headroom_core.conversation.seen import Sight
from headroom_core.memory import recall
from headroom_core.read.history import Slot
from headroom_core.stages.plan import Plan
from headroom_core.store.guard import Guard
from headroom_core.tools import answers as own_tools
from headroom_core.tools import in_place
from headroom_core.tools.retrieve import RETRIEVE
from headroom_core.usage.manifest import Line
from headroom_core.usage.prices import family_of

REQUEST_CHARS = 4000


class LiveZone:
    def __init__(self, guard: Guard, sight: Sight, compressor: Compressor) -> None:
        self._guard, self._sight, self._compressor = guard, sight, compressor

    def decide(self, plan: Plan, undecided: Sequence[Slot]) -> dict[str, Entry]:
        live = plan.request.history.live
        decided = {slot.key: unedited(slot.tool, "sent before") for slot in undecided if slot.turn != live.number}
        if len(decided) == len(undecided):
            return decided
        deadline = time.monotonic() + plan.settings.time_budget_ms / 1000
        waiting, seen = set(undecided), self._sight.before(plan)
        for slot in live.slots:
            if slot in waiting:
                halt = plan.halt or ("time budget" if time.monotonic() >= deadline else "")
                decided[slot.key] = plan.forms[slot.key] = self._decide(plan, slot, seen, halt)
            seen += self._sight.of_slots(plan, [slot])
        return decided

    def _decide(self, plan: Plan, slot: Slot, seen: Sequence[Seen], halt: str) -> Entry:
        if calls := in_place.refused_calls(slot, plan.own):
            answers = [own_tools.answer(self._guard, plan.request, plan.conversation, call) for call in calls]
            return in_place.entry_for(slot, answers)
        if reason := halt or _exemption(plan, slot):
            return unedited(slot.tool, reason)
        entry = self._shorten(plan, slot, seen) if slot.size >= MIN_BYTES else unedited(slot.tool, "too small")
        if entry.text is None and _may_recall(plan, slot):
            recalled = {*plan.ancestor.notes, *(note for form in plan.forms.values() for note in form.notes)}
            project = plan.conversation.terms.project
            return recall.append_to(self._guard, project, slot, recalled, plan.settings.memory_tokens)
        return entry

    def _shorten(self, plan: Plan, slot: Slot, seen: Sequence[Seen]) -> Entry:
        request, text = plan.request, slot.content
        context = Context(
            slot.call,
            slot.text.is_error,
            slot.turn,
            seen,
            request.asked.content[:REQUEST_CHARS] if request.asked else "",
            _profile(plan, slot),
            may_refer=not request.envelope.server_clears,
        )
        outcome = self._compressor.shorten(text, context)
        line = Line(
            slot.tool,
            "whole" if outcome.view is None else "shortened",
            outcome.reason,
            outcome.compressors,
            outcome.tokens_before,
            outcome.tokens_after,
            outcome.shape,
            slot.hash if outcome.lossy else "",
        )
        return Entry(line, outcome.view, outcome.abridged, outcome.targets)


def _exemption(plan: Plan, slot: Slot) -> str:
    if slot.call and slot.call.by_program:
        return "read by a program"
    if slot.tool.endswith(RETRIEVE.name):  # Under any qualified name, or the model would get a marker for ever.
        return "a retrieval"
    return "" if plan.request.is_exact(slot) else "broken Unicode"


def _profile(plan: Plan, slot: Slot) -> Profile:
    learned, auth, model = plan.settings.gentler, plan.request.client.auth, plan.request.envelope.model
    gentler = learned and (auth, family_of(model), shape(slot.content, slot.call)) in learned
    return plan.settings.profile if plan.may_lose and not gentler else "lossless"


def _may_recall(plan: Plan, slot: Slot) -> bool:
    wanted = plan.conversation.terms.recalls and plan.settings.memory == "tail"
    return wanted and not plan.request.is_side and slot is plan.request.asked
