"""What a request that the provider accepted leaves behind: its edits stand, and the next request can find it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from headroom_core.cache import model, trim
from headroom_core.conversation import lineage, originals, refusals
from headroom_core.conversation.ledger import Ledger, Writes
from headroom_core.conversation.lineage import Checkpoint, Lineage
from headroom_core.conversation.refusals import Addition, Failures
from headroom_core.conversation.seen import SeenResults
from headroom_core.hashing import fingerprint
from headroom_core.read.history import Origin, mark_of
from headroom_core.read.response import Response
from headroom_core.stages.admission import Admitted
from headroom_core.stages.earlier_results import earlier_results
from headroom_core.stages.outgoing import Outgoing
from headroom_core.store.resilient import ResilientStore
from headroom_core.tools.hidden_rounds import JoinedResponse
from headroom_core.usage.manifest import Manifest, merged
from headroom_core.wire.call import Call
from headroom_core.wire.shape import Item
from headroom_core.wire.spans import dumps

EXTRA_USAGE = (
    "A request that Headroom had edited was billed as extra usage, although your plan has room. Headroom has stopped "
    "making new edits for this login. Start a new conversation, which will have none; `headroom resume` tries again."
)


@dataclass(frozen=True)
class Outcome:
    """What the end of a request changes."""

    writes: Writes = field(default_factory=dict)
    warnings: Sequence[str] = ()
    open_calls: Sequence[Call] = ()
    """The calls in the response that the client has to answer."""
    only_our_calls: bool = False
    checkpoint: Checkpoint | None = None
    """What was handed down with a complete response."""


class Settlement:
    """Records the requests that succeeded."""

    def __init__(self, store: ResilientStore, ledger: Ledger, known: Lineage, seen_results: SeenResults) -> None:
        self._store = store
        self._ledger = ledger
        self._lineage = known
        self._seen_results = seen_results

    def settle(self, outgoing: Outgoing, response: Response, manifest: Manifest) -> Outcome:
        """The outcome of a request that the provider accepted. The manifest has its usage."""
        admitted = outgoing.admitted
        writes = self._ledger.accept(admitted.conversation, outgoing.new_edits)
        writes |= self._upkeep(outgoing) | _new_status(outgoing)
        warnings = []
        if _is_billed_as_extra(outgoing, manifest):
            barred = refusals.refused(admitted.status.account_refusals, Addition.EDITS, admitted.now)
            writes[admitted.status_keys.account_refusals] = msgspec.json.encode(barred)
            warnings.append(EXTRA_USAGE)
        checkpoint = _with_usage(outgoing, response, manifest)
        if not response.reply.complete:
            # The client may keep what it got, and may do so in a fork, which has another session.
            anchors = lineage.unanswered_anchors(admitted.request) + lineage.proof_anchors(response.items)
            anchors += lineage.call_anchors(_shown_calls(admitted, response))
            return Outcome(writes | self._lineage.hand_down(checkpoint, anchors), warnings)
        calls = _shown_calls(admitted, response)
        writes |= self._hand_down(outgoing, response, calls, checkpoint)
        only_ours = bool(calls) and all(call.name in admitted.tools.names for call in calls)
        return Outcome(writes, warnings, [call for call in calls if not call.hosted], only_ours, checkpoint)

    def _hand_down(self, outgoing: Outgoing, response: Response, calls: list[Call], checkpoint: Checkpoint) -> Writes:
        """What to store so that the request which follows a complete response finds its checkpoint."""
        admitted = outgoing.admitted
        request = admitted.request
        live = request.history.live
        turn = [item for item in response.items if item.role == "assistant"]
        origin = Origin(live.chain, live.mark, live.number, live.calls)
        anchors = []
        writes: Writes = {}
        if turn:
            mark = mark_of(request.wire, calls, turn)
            origin = Origin(fingerprint(live.chain, mark), mark, live.number + 1, calls)
            anchors = lineage.turn_anchors(request, origin.chain, turn, calls) + lineage.result_anchors(request, live)
        if isinstance(response, JoinedResponse) and (entry := response.entry):
            writes |= self._ledger.overwrite(admitted.conversation, {origin.chain: entry})
            carried = merged([*checkpoint.carried, entry.line.share])
            checkpoint = replace(
                checkpoint, hidden=[*checkpoint.hidden, origin.chain], carried=carried, owed=entry.owed
            )
        if request.envelope.resumable and response.shown_id:
            compacts = any(item.compacts for item in response.items)
            listed, seen_writes = self._results_on_server(outgoing, compacts=compacts)
            writes |= seen_writes
            upstream_id = "" if response.reply.id == response.shown_id else response.reply.id
            declared = checkpoint.declared and not compacts
            checkpoint = replace(checkpoint, origin=origin, seen=listed, upstream_id=upstream_id, declared=declared)
            anchors.append(lineage.response_anchor(request.client.session, response.shown_id))
        return writes | self._lineage.hand_down(
            checkpoint, anchors, retire=lineage.unanswered_anchors(admitted.request)
        )

    def _results_on_server(self, outgoing: Outgoing, *, compacts: bool) -> tuple[list[str], Writes]:
        if compacts:
            return [], {}
        admitted = outgoing.admitted
        turn = admitted.request.history.live.number
        live = [form for form in outgoing.forms.slots if form.slot.turn == turn]
        results = earlier_results(self._seen_results, admitted, outgoing.forms)
        results += self._seen_results.of_forms(admitted.conversation.id, live)
        return self._seen_results.hand_down(admitted.conversation.id, results)

    def _upkeep(self, outgoing: Outgoing) -> Writes:
        """Keep a conversation that is in use from expiring, and refill the store from what the client resends."""
        admitted = outgoing.admitted
        conversation = admitted.conversation
        writes: Writes = {}
        if admitted.checkpoint.conversation and admitted.checkpoint.session != admitted.request.client.session:
            writes |= originals.share_with_session(admitted.request, conversation)
        if due := self._ledger.due_for_renewal(conversation, admitted.now):
            self._store.renew([*due, *self._seen_results.addresses(conversation.id)])
            writes |= originals.issue(admitted.request, conversation, outgoing.forms.edits)
        return writes | self._ledger.refill(conversation, outgoing.forms.entries)


def _new_status(outgoing: Outgoing) -> Writes:
    """The parts of the status that a success changes."""
    admitted = outgoing.admitted
    status = admitted.status
    where = admitted.status_keys
    changed: dict[str, object] = {}
    if status.failures != Failures():
        changed[where.failures] = Failures()
    if status.model_refusals.keys() & outgoing.additions:
        changed[where.model_refusals] = refusals.accepted(status.model_refusals, outgoing.additions)
    if admitted.request.envelope.generates:
        leases = status.leases
        changed[where.leases] = model.used(
            leases, admitted.request.envelope.model, admitted.now, admitted.cache.lifetime
        )
    return {key: msgspec.json.encode(value) for key, value in changed.items()}


def _is_billed_as_extra(outgoing: Outgoing, manifest: Manifest) -> bool:
    edited = bool(outgoing.edits) or manifest.has_earlier_edits
    return edited and manifest.allowance is not None and manifest.allowance.billed_despite_room


def _with_usage(outgoing: Outgoing, response: Response, manifest: Manifest) -> Checkpoint:
    """A request's checkpoint, with what its response says about the size and the cost of the conversation."""
    admitted = outgoing.admitted
    checkpoint = outgoing.checkpoint()
    checkpoint = replace(checkpoint, prints={**checkpoint.prints, **outgoing.prints})
    if not manifest.usage:
        return checkpoint
    tokens = manifest.usage[-1].input
    output = sum(usage.output for usage in manifest.usage)
    return replace(
        checkpoint,
        input_tokens=tokens,
        shared_tokens=manifest.usage[0].read if admitted.request.opens else checkpoint.shared_tokens,
        pays_for_writes=checkpoint.pays_for_writes
        or any(usage.written or usage.written_long for usage in manifest.usage),
        milestones=trim.with_milestone(checkpoint.milestones, checkpoint.turn, tokens),
        thinking_tokens=checkpoint.thinking_tokens + _thinking_in(admitted, response.items, output),
        spent=round(checkpoint.spent + sum(map(admitted.cache.rates.cost, manifest.usage))),
    )


def _thinking_in(admitted: Admitted, items: Sequence[Item], output_tokens: int) -> int:
    """About how many tokens of a response are thinking. Its text may be hidden, so they are what else is not."""
    if not any(item.thinking for item in items):
        return 0
    visible = sum(len(item.said) + sum(len(dumps(call.arguments)) for call in item.calls) for item in items)
    return max(output_tokens - round(visible * admitted.request.wire.tokens_per_byte), 0)


def _shown_calls(admitted: Admitted, response: Response) -> list[Call]:
    """The calls in the turn as the client has it."""
    calls = [call for item in response.items for call in item.calls]
    if isinstance(response, JoinedResponse):
        return [call for call in calls if call.name not in admitted.tools.names]
    return calls
