"""Recording: what is written to the store before a request is sent."""

from collections.abc import Mapping

import msgspec

from headroom_core.conversation import lineage, originals
from headroom_core.conversation.ledger import Entry, Ledger, Writes
from headroom_core.conversation.lineage import LastRequest, Lineage
from headroom_core.stages import replay
from headroom_core.stages.admission import Admitted
from headroom_core.stages.outgoing import Outgoing
from headroom_core.stages.replay import Forms


def record_trim(ledger: Ledger, admitted: Admitted, decided: Mapping[str, Entry]) -> None:
    """Record a trim's entries, with the originals behind its notes."""
    slots = admitted.request.history.slots
    notes = [(slot, decided[slot.key + replay.TRIMMED]) for slot in slots if slot.key + replay.TRIMMED in decided]
    ledger.record(admitted.conversation, decided, originals.issue(admitted.request, admitted.conversation, notes))


def record(ledger: Ledger, admitted: Admitted, forms: Forms, decided: Mapping[str, Entry]) -> Forms:
    """Record decisions with their originals, and that the request is going out. Returns the forms that stand."""
    live = admitted.request.history.live
    views = [(slot, decided[slot.key]) for slot in live.slots if slot.key in decided]
    beside = originals.issue(admitted.request, admitted.conversation, views)
    if admitted.is_turn or admitted.request.client.summarises:  # Either ends the refreshes of the turn before.
        beside[admitted.status_keys.last_request] = msgspec.json.encode(LastRequest(admitted.now, live.chain))
    standing = ledger.record(admitted.conversation, decided, beside)
    if not standing:
        return forms
    return replay.resolve(admitted, {**forms.entries, **standing})


def announcement(ledger: Ledger, known: Lineage, outgoing: Outgoing) -> Writes:
    """What to store if no earlier response leads to what was just decided. This one's may never be recorded."""
    admitted = outgoing.admitted
    if not admitted.request.envelope.generates or not (admitted.is_first or outgoing.trims):
        return {}
    anchors = lineage.unanswered_anchors(admitted.request)
    return ledger.keep_terms(admitted.conversation) | known.hand_down(outgoing.checkpoint(), anchors)
