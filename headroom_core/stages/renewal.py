"""Renewal: what a branch still uses does not expire, and what the store has lost of it is stored again.

Each branch renews for itself, once an hour, by the time in its own checkpoint.
"""

from headroom_core.conversation import keys, originals
from headroom_core.conversation.ledger import Ledger, Writes
from headroom_core.conversation.seen import SeenResults
from headroom_core.stages.admission import Admitted
from headroom_core.stages.replay import Forms
from headroom_core.store.resilient import ResilientStore

RENEW_AFTER_S = 3600


def is_due(ledger: Ledger, admitted: Admitted, *, store_down: bool) -> bool:
    """Whether this request is the one to renew its branch."""
    checkpoint = admitted.checkpoint
    now = admitted.now.at
    if not checkpoint.conversation or (store_down and not admitted.request.is_whole):
        return False  # Only what a request holds can wait for the store.
    if admitted.request.is_whole and checkpoint.on_server.whole_turn != checkpoint.turn:
        return True  # The requests before it had no originals to store again.
    lost_at = ledger.lost_at(admitted.conversation, now)
    return now - checkpoint.renewed_at >= RENEW_AFTER_S or checkpoint.renewed_at < lost_at


def renew(store: ResilientStore, ledger: Ledger, seen_results: SeenResults, admitted: Admitted, forms: Forms) -> Writes:
    """Renew what the request only refers to, and return what it holds, to be stored again."""
    conversation = admitted.conversation
    request = admitted.request
    entries = {**ledger.load(conversation, _keys_on_server(seen_results, admitted), ()), **forms.entries}
    hashes = {entry.line.hash for entry in entries.values() if entry.line.hash}
    for slot in request.history.slots:
        if slot.quotes_marker:
            hashes.update(originals.HASH.findall(slot.content))
    marks = [keys.accepted(conversation.id, key) for key in entries]
    store.renew([*marks, *originals.addresses(request, conversation, hashes)])
    seen_results.store_again(conversation.id)
    return ledger.overwrite(conversation, entries) | originals.issue(request, conversation, forms.edits)


def _keys_on_server(seen_results: SeenResults, admitted: Admitted) -> list[str]:
    """The keys of the entries of a history that the server holds. A trimmed result has two."""
    if admitted.request.is_whole:
        return []
    on_server = admitted.checkpoint.on_server
    forms = [seen.key for seen in seen_results.on_server(admitted.conversation.id, on_server.seen)]
    return [*on_server.pasted, *forms, *(key.partition("/")[0] for key in forms)]
