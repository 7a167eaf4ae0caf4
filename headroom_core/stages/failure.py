"""What a request that failed leaves behind. Nothing but a refusal undoes an edit.

If the provider objects to a request, whatever was new of ours in it is withdrawn, and the conversation gets nothing
new until a request succeeds. Any other error, such as an overload, says nothing about what the request held.
"""

from collections.abc import Mapping

from headroom_core.conversation import lineage, refusals
from headroom_core.conversation.ledger import Entry, Ledger, Writes
from headroom_core.conversation.lineage import Lineage
from headroom_core.conversation.refusals import STRIKES, Refusals, Scopes
from headroom_core.stages import status
from headroom_core.stages.admission import Admitted
from headroom_core.stages.outgoing import Outgoing
from headroom_core.stages.settlement import Aftermath
from headroom_core.store.resilient import ResilientStore
from headroom_core.usage.codes import Addition
from headroom_core.usage.manifest import Action
from headroom_core.wire.errors import Blame, blame_for

TOOL_DROPPED = "The provider no longer takes Headroom's tool here, so this conversation's originals go out."


def settle(
    store: ResilientStore, ledger: Ledger, known: Lineage, outgoing: Outgoing, code: int, error: bytes
) -> Aftermath:
    """The aftermath of a request that got an error, or, with a status code of 0, no response."""
    admitted = outgoing.admitted
    blame = blame_for(code, error)
    before = admitted.status.refusals
    withheld = refusals.refused(before.conversation, _to_withhold(outgoing, code, blame), admitted.now.at)
    after = Scopes(withheld, _lessons(outgoing, blame), before.account)
    writes = refusals.changes(admitted.refusal_keys, before, after)
    if code and admitted.is_first:  # Without a response, the provider may still have begun an answer.
        writes |= known.hand_down(admitted.checkpoint, [], retire=[lineage.unanswered_anchor(admitted.request)])
    if blame is Blame.LOST_HISTORY:
        writes |= _lease_given_back(store, admitted)

    warnings = []
    doomed = _to_withdraw(outgoing, withheld) if blame.is_refusal else {}
    if count := ledger.withdraw(admitted.conversation, doomed):
        warnings.append(f"The provider rejected a request with {count} new edits. A retry goes without.")
    ledger.forget(admitted.conversation, outgoing.new_edits.keys() - doomed.keys())
    if Addition.TOOL in withheld.keys() - before.conversation.keys():
        warnings.append(TOOL_DROPPED)
    return Aftermath(writes, [*warnings, *refusals.notices(before.model, after.model, admitted.now.at)])


def resend_asked(admitted: Admitted) -> Writes:
    """What to store once we have asked a client for its whole history, so that we do not ask twice."""
    before = admitted.status.refusals
    after = before._replace(conversation=refusals.refused(before.conversation, [Addition.RESEND], admitted.now.at))
    return refusals.changes(admitted.refusal_keys, before, after)


def _to_withhold(outgoing: Outgoing, code: int, blame: Blame) -> list[Addition]:
    """What the conversation's retries go without."""
    admitted = outgoing.admitted
    if not blame.is_refusal:
        return [Addition.BETAS] if admitted.betas.added and 400 <= code < 500 else []
    withheld = [Addition.EDITS, Addition.BETAS]
    if outgoing.hinted:
        withheld.append(Addition.HINTS)
    if outgoing.moves_tool or (blame is not Blame.SUSPECT and _had_tool(admitted)):
        withheld.append(Addition.TOOL)
    return withheld


def _to_withdraw(outgoing: Outgoing, withheld: Refusals) -> Mapping[str, Entry]:
    """An answer is given up last: without it the model is told, for good, that our tool does not exist."""
    if withheld[Addition.EDITS].strikes >= STRIKES:
        return outgoing.new_edits
    return {key: entry for key, entry in outgoing.new_edits.items() if entry.line.action is not Action.ANSWERED}


def _lessons(outgoing: Outgoing, blame: Blame) -> Refusals:
    """What a failure teaches about the account's other conversations with this model."""
    admitted = outgoing.admitted
    before = admitted.status.refusals.model
    if blame is Blame.TOOL_REFUSED and admitted.tools.offered and (_had_tool(admitted) or outgoing.edits):
        return refusals.refused(before, [Addition.TOOL], admitted.now.at)
    if blame is Blame.SUSPECT:
        return refusals.suspected(before, outgoing.additions, admitted.now.at)
    return before


def _had_tool(admitted: Admitted) -> bool:
    """Whether an earlier request of the conversation gave the model our tool."""
    tools = admitted.tools
    if tools.late or tools.moved:
        return admitted.checkpoint.edited.declared
    return bool(tools.offered) and not admitted.request.opens


def _lease_given_back(store: ResilientStore, admitted: Admitted) -> Writes:
    """A server that has lost a history has not cached it, so one that was cold is still cold when it is resent."""
    ours = admitted.lease
    if not ours or not admitted.cache.is_cold or ours not in status.leases(store, admitted.conversation.id):
        return {}
    earlier = next((lease for lease in admitted.leases if lease.kind == ours.kind), None)
    return status.stored_lease(admitted.conversation.id, earlier) if earlier else {}
