"""Writing down what a request carries: in its manifest, and in what it hands down to the next."""

import time

from headroom_core.cache import deep
from headroom_core.cache.betas import Betas
from headroom_core.conversation.ledger import Entry
from headroom_core.conversation.lineage import Ancestor
from headroom_core.stages import enrolment
from headroom_core.stages.plan import Plan
from headroom_core.usage.manifest import Line, Share, merged


def open_books(plan: Plan, betas: Betas) -> None:
    """Once every form is settled."""
    request, manifest, ancestor, live = plan.request, plan.manifest, plan.ancestor, plan.request.history.live
    edited = plan.edited
    new = {slot.key: entry for slot, entry in edited if slot.turn == live.number}
    old = [entry for slot, entry in edited if slot.key not in new]
    steps = request.history.steps[1:] if ancestor.hidden else ()
    rounds = [entry for step in steps if (entry := plan.forms.get(step.key))]
    deepened = {slot.key: entry for slot, entry in edited if entry.line.action == "deep"}
    newly_deep = {deep.key_of(key): entry for key, entry in deepened.items() if key not in ancestor.deep}
    carried = merged([*(() if request.is_whole else ancestor.carried), *_shares(old), *_shares(rounds)])

    manifest.model, manifest.conversation = request.envelope.model, plan.conversation.id
    manifest.billed, manifest.enrolled = request.envelope.generates, plan.may_lose
    manifest.side = request.is_side
    manifest.first = request.envelope.generates and not ancestor.conversation
    manifest.lines = _live_lines(plan) + [entry.line for entry in newly_deep.values()]
    manifest.replayed = len(old) + len(rounds) - len(newly_deep)
    manifest.carried = merged(carried + enrolment.cost(plan))
    manifest.extra_turn = bool(new) and not request.is_side and _only_answers(plan)
    manifest.betas_added = len(set(betas.forwarded) - set(betas.sent))
    manifest.previous_input = ancestor.input_tokens

    plan.first_time = new | newly_deep
    plan.legacy = Ancestor(
        conversation=plan.conversation.id if request.envelope.generates or not request.opens else "",
        chain=live.chain,
        at=time.time(),
        carried=merged(carried + _shares(list(new.values()))),
        betas=betas.union,
        prints=ancestor.prints,
        deep=list(deepened) if newly_deep else ancestor.deep,
        hidden=ancestor.hidden,
        notes=sorted({*ancestor.notes, *(note for _, entry in edited for note in entry.notes)}),
        hints=ancestor.hints or ("refused" if plan.refused else ""),
    )


def _shares(entries: list[Entry]) -> list[Share]:
    return [entry.line.share for entry in entries]


def _live_lines(plan: Plan) -> list[Line]:
    """Every result has one. The user's own text has one only if it was edited."""
    lines = []
    for slot in plan.request.history.live.slots:
        entry = plan.forms.get(slot.key)
        if slot.call or (entry and entry.text is not None):
            lines.append(entry.line if entry else Line(slot.tool, "whole", "too small"))
    return lines


def _only_answers(plan: Plan) -> bool:
    live = plan.request.history.live
    forms = ((slot, plan.forms.get(slot.key)) for slot in live.slots)
    answered = [slot.call for slot, entry in forms if entry and entry.line.action == "answered"]
    return bool(answered) and all(slot.call in answered for slot in live.slots if slot.call)
