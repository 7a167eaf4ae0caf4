"""Recording: what is written to the store before a request is sent."""

from collections.abc import Mapping

from headroom_core.conversation import dispatch, keys, lineage, originals
from headroom_core.conversation.dispatch import Dispatch
from headroom_core.conversation.ledger import Entry, Ledger, Writes
from headroom_core.conversation.lineage import Lineage
from headroom_core.stages import handover, replay, status
from headroom_core.stages.admission import Admitted, basis_of
from headroom_core.stages.outgoing import Outgoing
from headroom_core.stages.replay import Forms
from headroom_core.wire.shape import CacheHints


def record_trim(ledger: Ledger, admitted: Admitted, decided: Mapping[str, Entry]) -> bool:
    """Record a trim's entries, with the originals behind its notes. It takes effect only once a dispatch names it."""
    slots = admitted.request.history.slots
    notes = [(slot, decided[slot.key + replay.TRIMMED]) for slot in slots if slot.key + replay.TRIMMED in decided]
    beside = originals.issue(admitted.request, admitted.conversation, notes)
    return ledger.record_if_up(admitted.conversation, decided, beside) is not None


def record(
    ledger: Ledger, admitted: Admitted, forms: Forms, decided: Mapping[str, Entry], hints: CacheHints | None
) -> Forms:
    """Record decisions with their originals, and that the request is going out. Returns the forms that stand."""
    live = admitted.request.history.live
    views = [(slot, decided[slot.key]) for slot in live.slots if slot.key in decided]
    beside = originals.issue(admitted.request, admitted.conversation, views) | _departure(admitted, forms, hints)
    standing = ledger.record(admitted.conversation, decided, beside)
    if not standing:
        return forms
    return replay.resolve(admitted, forms.trim_key, {**forms.entries, **standing})


def announcement(known: Lineage, outgoing: Outgoing) -> Writes:
    """What to store for a first request, to which no earlier response leads. Its own may never be recorded."""
    admitted = outgoing.admitted
    writes = known.hand_down(handover.unanswered(outgoing), [lineage.unanswered_anchor(admitted.request)])
    if session := admitted.request.client.session:
        writes[keys.begun(session)] = admitted.conversation.id.encode()
    return writes


def _departure(admitted: Admitted, forms: Forms, hints: CacheHints | None) -> Writes:
    """What other requests have to know of one that is going out."""
    request = admitted.request
    conversation = admitted.conversation.id
    writes = dict(admitted.new_anchors)
    if lease := admitted.lease:
        # A fork to which the user has given an id of its own still renews its parent's cache.
        for each in {conversation, admitted.checkpoint.conversation or conversation}:
            writes |= status.stored_lease(each, lease)
    if request.envelope.generates:
        sent = Dispatch(
            conversation=conversation,
            trim=forms.trim_key,
            basis=basis_of(request, admitted.checkpoint, request.history.steps) if forms.trim_key else None,
            moved=admitted.tools.moved,
            tools_refused=admitted.tools.refused,
            hints=hints,
            betas=admitted.betas.forwarded if admitted.betas.changed else (),
        )
        writes |= dispatch.stored(request, sent)
    if admitted.is_turn or request.client.summarises:  # Either ends the refreshes of the turn before.
        writes[keys.last_request(conversation, request.client.agent)] = repr(admitted.now.at).encode()
    return writes
