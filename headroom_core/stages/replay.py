"""Replay: from the ledger's entries to this request's edits. It never runs a compressor."""

from collections.abc import Mapping

from headroom_core.cache import deep
from headroom_core.compress.gates import MIN_BYTES
from headroom_core.conversation.ledger import Entry, Ledger, unedited
from headroom_core.read.history import Slot
from headroom_core.stages.plan import Plan
from headroom_core.tools import hidden_rounds as hidden
from headroom_core.tools import in_place
from headroom_core.wire.spans import dumps
from headroom_core.wire.splice import Edit, replace


def load(plan: Plan, ledger: Ledger) -> list[Slot]:
    """Fill in the forms that the ledger has, and return the slots that still need a decision."""
    history, own, recalls = plan.request.history, plan.own, plan.conversation.terms.recalls
    # No other slot could ever be edited, so no other needs an entry.
    slots = [
        slot
        for slot in history.slots
        if slot.size >= MIN_BYTES or (in_place.refused_calls(slot, own) if slot.call else recalls)
    ]
    keys = [*(slot.key for slot in slots), *map(deep.key_of, plan.ancestor.deep), *plan.ancestor.hidden]
    entries = ledger.load(plan.conversation, keys, [slot.key for slot in slots if slot.turn == history.live.number])
    adopt(plan, entries)
    return [slot for slot in slots if slot.key not in entries]


def adopt(plan: Plan, entries: Mapping[str, Entry]) -> None:
    """Make entries this request's forms."""
    held, is_whole = {slot.key for slot in plan.request.history.slots}, plan.request.is_whole
    for key, entry in entries.items():
        if key.endswith(deep.SUFFIX):
            if entry.text is not None:
                plan.forms[key.removesuffix(deep.SUFFIX)] = entry
        elif is_whole and not held.issuperset(entry.targets):
            # History has changed anyway. The entry stays as it is, for forks that still hold the target.
            plan.forms[key] = unedited(entry.line.tool, "target gone")
        else:
            plan.forms[key] = entry


def edits(plan: Plan) -> list[Edit]:
    request, history, ancestor = plan.request, plan.request.history, plan.ancestor
    found: list[Edit] = []
    unflagged: set[Edit] = set()  # The parts of one result share their error flag.
    for slot, entry in plan.edited:
        start, node = history.start_of(slot.item), slot.text.node
        found.append(Edit(start + node.start, start + node.end, dumps(entry.text)))
        if entry.line.action == "answered" and slot.text.unflag:
            unflagged.add(slot.text.unflag.shifted(start))
    for step in history.steps[1:] if ancestor.hidden else ():
        if rounds := plan.forms.get(step.key):
            found += hidden.restore(request, step, rounds)
    if (parent := request.envelope.parent) and not request.is_whole:
        found += hidden.settle(request, history.steps[0], ancestor.owed)
        found += [replace(parent, dumps(ancestor.upstream_id))] if ancestor.upstream_id else []
    return [*found, *unflagged]
