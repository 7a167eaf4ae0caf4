"""The checkpoint that a request hands down, and the anchors by which the next one finds it."""

from collections.abc import Sequence

from msgspec.structs import replace

from headroom_core.cache import trim
from headroom_core.conversation import lineage
from headroom_core.conversation.checkpoint import Checkpoint, Edited, Growth, HintStanding, OnServer
from headroom_core.conversation.ledger import Ledger, Writes
from headroom_core.conversation.lineage import Lineage
from headroom_core.conversation.seen import SeenResults
from headroom_core.hashing import fingerprint
from headroom_core.read.history import Origin, mark_of
from headroom_core.read.response import Response
from headroom_core.stages.earlier_results import earlier_results
from headroom_core.stages.outgoing import Outgoing, standing_of_hints
from headroom_core.tools.hidden_rounds import JoinedResponse
from headroom_core.usage.manifest import merged
from headroom_core.wire.reply import Usage
from headroom_core.wire.shape import Item, Wire
from headroom_core.wire.spans import dumps


def unanswered(outgoing: Outgoing) -> Checkpoint:
    """What a request hands down, as far as that is known before its response."""
    admitted = outgoing.admitted
    request = admitted.request
    earlier = admitted.checkpoint
    return Checkpoint(
        conversation="" if request.precedes_conversation else admitted.conversation.id,
        session=request.client.session,
        chain=request.history.live.chain,
        turn=request.history.live.number,
        at=admitted.now.at,
        model=request.envelope.model,
        renewed_at=earlier.renewed_at if earlier.conversation else admitted.now.at,
        prints=earlier.prints,
        edited=_edited(outgoing),
        growth=_growth(outgoing),
        on_server=_on_server(outgoing),
    )


def answered(outgoing: Outgoing, response: Response, usages: Sequence[Usage]) -> Checkpoint:
    """The same, with what its response says about the size and the cost of the conversation."""
    admitted = outgoing.admitted
    checkpoint = replace(unanswered(outgoing), prints={**admitted.checkpoint.prints, **outgoing.prints})
    if not usages:
        return checkpoint
    growth = checkpoint.growth
    price = admitted.cache.price
    thinking = 0
    if admitted.request.wire.keeps_thinking(admitted.request.envelope):
        thinking = growth.thinking_tokens + _thinking_in(admitted.request.wire, response.items, usages)
    growth = replace(
        growth,
        input_tokens=usages[-1].input,
        shared_tokens=usages[0].read if admitted.request.opens else growth.shared_tokens,
        thinking_tokens=thinking,
        milestones=trim.with_milestone(growth.milestones, checkpoint.turn, usages[-1].input),
        spent=round(growth.spent + sum(map(price.cost, usages)) / price.input_rate),
        pays_for_writes=growth.pays_for_writes or any(usage.written or usage.written_long for usage in usages),
    )
    return replace(checkpoint, growth=growth)


class Handover:
    """Leaves each checkpoint where the next request will look for it."""

    def __init__(self, ledger: Ledger, known: Lineage, seen_results: SeenResults) -> None:
        self._ledger = ledger
        self._lineage = known
        self._seen_results = seen_results

    def hand_down(self, outgoing: Outgoing, response: Response, checkpoint: Checkpoint) -> Writes:
        """What to store once a response has ended, whole or not."""
        request = outgoing.admitted.request
        if response.reply.complete:
            return self._after_whole_response(outgoing, response, checkpoint)
        # The client may keep what it got, and may do so in a fork, which has another session.
        anchors = lineage.proof_anchors(response.items) + lineage.call_anchors(response.shown_calls)
        if request.envelope.generates:
            anchors.append(lineage.unanswered_anchor(request))
        return self._lineage.hand_down(checkpoint, anchors)

    def _after_whole_response(self, outgoing: Outgoing, response: Response, checkpoint: Checkpoint) -> Writes:
        admitted = outgoing.admitted
        request = admitted.request
        live = request.history.live
        calls = response.shown_calls
        turn = [item for item in response.items if item.role == "assistant"]
        origin = Origin(live.chain, live.mark, live.number, live.calls)
        anchors = []
        writes: Writes = {}
        if turn:
            mark = mark_of(request.wire, calls, turn)
            origin = Origin(fingerprint(live.chain, mark), mark, live.number + 1, calls)
            anchors = lineage.turn_anchors(request, origin.chain, turn, calls) + lineage.result_anchors(request, live)
            if admitted.is_turn:
                anchors += lineage.reply_anchors(request, mark, turn)
        if isinstance(response, JoinedResponse) and (entry := response.entry):
            writes |= self._ledger.overwrite(admitted.conversation, {origin.chain: entry})
            edited = checkpoint.edited
            carried = merged([*edited.carried, entry.line.share])
            checkpoint = replace(
                checkpoint,
                edited=replace(edited, hidden=[*edited.hidden, origin.chain], carried=carried),
                on_server=replace(checkpoint.on_server, owed=entry.owed),
            )
        if request.envelope.resumable and response.shown_id:
            compacts = any(item.compacts for item in response.items)
            listed, seen_writes = ([], {}) if compacts else self._results_on_server(outgoing)
            writes |= seen_writes
            upstream_id = "" if response.reply.id == response.shown_id else response.reply.id
            checkpoint = replace(
                checkpoint,
                edited=replace(checkpoint.edited, declared=checkpoint.edited.declared and not compacts),
                on_server=replace(checkpoint.on_server, origin=origin, seen=listed, upstream_id=upstream_id),
            )
            anchors.append(lineage.response_anchor(request.client.session, response.shown_id))
        retired = [lineage.unanswered_anchor(request)] if admitted.is_first else []
        return writes | self._lineage.hand_down(checkpoint, anchors, retired)

    def _results_on_server(self, outgoing: Outgoing) -> tuple[list[str], Writes]:
        admitted = outgoing.admitted
        results = earlier_results(self._seen_results, admitted, outgoing.forms)
        results += self._seen_results.of_forms(admitted.conversation.id, outgoing.live_forms)
        return self._seen_results.hand_down(admitted.conversation.id, results)


def _edited(outgoing: Outgoing) -> Edited:
    admitted = outgoing.admitted
    earlier = admitted.checkpoint.edited
    forms = outgoing.forms
    return Edited(
        carried=merged([*outgoing.earlier_shares, *(entry.line.share for entry in outgoing.live_edits.values())]),
        betas=admitted.betas.union,
        declared=outgoing.is_declared,
        moved=outgoing.is_declared and admitted.tools.moved,
        tools_refused=admitted.tools.refused,
        hints=HintStanding.ACCEPTED if outgoing.hinted else standing_of_hints(admitted),
        trim=forms.trim_key,
        deep=() if forms.trim_key else earlier.deep,
        hidden=earlier.hidden,
        notes=sorted({*earlier.notes, *(note for _, entry in forms.edits for note in entry.notes)}),
    )


def _growth(outgoing: Outgoing) -> Growth:
    admitted = outgoing.admitted
    request = admitted.request
    turn = request.history.live.number
    growth = admitted.checkpoint.growth
    follows_up = request.is_users_turn and not admitted.is_first
    growth = replace(growth, input_tokens=0, has_follow_ups=growth.has_follow_ups or follows_up)
    if outgoing.trims or turn < admitted.checkpoint.turn:  # A history that has become shorter has been compacted.
        return replace(growth, milestones=(), thinking_tokens=0, trimmed_turn=turn)
    if request.is_whole and not any(item.thinking for item in request.history.items):
        return replace(growth, thinking_tokens=0)  # The client has dropped it.
    return growth


def _on_server(outgoing: Outgoing) -> OnServer:
    request = outgoing.admitted.request
    earlier = outgoing.admitted.checkpoint.on_server
    pasted = [slot.key for slot, _ in outgoing.forms.edits if not slot.call]
    if request.is_whole:
        return OnServer(whole_turn=request.history.live.number, pasted=pasted)
    return OnServer(whole_turn=earlier.whole_turn, pasted=[*earlier.pasted, *pasted])


def _thinking_in(wire: Wire, items: Sequence[Item], usages: Sequence[Usage]) -> int:
    """About how many tokens of a response are thinking. Its text may be hidden, so they are what else is not."""
    if not any(item.thinking for item in items):
        return 0
    visible = sum(len(item.said) + sum(len(dumps(call.arguments)) for call in item.calls) for item in items)
    return max(sum(usage.output for usage in usages) - round(visible * wire.tokens_per_byte), 0)
