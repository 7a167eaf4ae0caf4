"""What a request that the provider accepted leaves behind: its edits stand, and the next request can find it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from headroom_core.conversation import keys, originals, refusals, trial
from headroom_core.conversation.checkpoint import Growth
from headroom_core.conversation.ledger import Ledger, Writes
from headroom_core.conversation.lineage import Lineage
from headroom_core.conversation.refusals import Scopes
from headroom_core.conversation.seen import SeenResults
from headroom_core.read.response import Response
from headroom_core.stages import handover, renewal
from headroom_core.stages.admission import Admitted
from headroom_core.stages.outgoing import Outgoing
from headroom_core.store.resilient import ResilientStore
from headroom_core.usage.codes import Addition
from headroom_core.usage.manifest import Manifest

EXTRA_USAGE = (
    "A request that Headroom had edited was billed as extra usage, although your plan has room. Headroom has stopped "
    "making new edits for this login. Start a new conversation, which will have none; `headroom resume` tries again."
)


@dataclass(frozen=True)
class Aftermath:
    """What the end of a request changes."""

    writes: Writes = field(default_factory=dict)
    warnings: Sequence[str] = ()
    growth: Growth | None = None
    """How the conversation stands after a whole response."""
    awaits_tool: bool = False
    """That response has a call which the client has to answer."""

    def with_writes(self, more: Writes) -> "Aftermath":
        return Aftermath(self.writes | more, self.warnings, self.growth, self.awaits_tool)


class Settlement:
    """Records the requests that succeeded."""

    def __init__(self, store: ResilientStore, ledger: Ledger, known: Lineage, seen_results: SeenResults) -> None:
        self._store = store
        self._ledger = ledger
        self._seen_results = seen_results
        self._handover = handover.Handover(ledger, known, seen_results)

    def settle(self, outgoing: Outgoing, response: Response, manifest: Manifest) -> Aftermath:
        """The aftermath of a request that the provider accepted. The manifest has its usage."""
        admitted = outgoing.admitted
        writes = self._ledger.accept(admitted.conversation, outgoing.new_edits) | _shared_with_session(admitted)
        checkpoint = handover.answered(outgoing, response, manifest.usage)
        if renewal.is_due(self._ledger, admitted, store_down=self._store.down):
            writes |= renewal.renew(self._store, self._ledger, self._seen_results, admitted, outgoing.forms)
            checkpoint = replace(checkpoint, renewed_at=admitted.now.at)
        writes |= self._handover.hand_down(outgoing, response, checkpoint)

        before = admitted.status.refusals
        after = Scopes({}, refusals.accepted(before.model, outgoing.additions), before.account)
        warnings = []
        if _is_billed_as_extra_through_us(outgoing, manifest):
            after = after._replace(account=refusals.refused(before.account, [Addition.EDITS], admitted.now.at))
            warnings.append(EXTRA_USAGE)
        writes |= refusals.changes(admitted.refusal_keys, before, after)
        if not response.reply.complete:
            return Aftermath(writes, warnings)
        awaits_tool = any(not call.hosted for call in response.shown_calls)
        return Aftermath(writes, warnings, checkpoint.growth, awaits_tool)


def _shared_with_session(admitted: Admitted) -> Writes:
    """What to store so that the subagents of a forked or resumed session are treated as the conversation's own."""
    client = admitted.request.client
    if not admitted.checkpoint.conversation or admitted.checkpoint.session == client.session:
        return {}
    writes = originals.share_with_session(admitted.request, admitted.conversation)
    writes[keys.begun(client.session)] = admitted.conversation.id.encode()
    return writes | trial.share_with_session(admitted.conversation.terms.member, client)


def _is_billed_as_extra_through_us(outgoing: Outgoing, manifest: Manifest) -> bool:
    request = outgoing.admitted.request
    if not manifest.allowance or not manifest.allowance.billed_despite_room:
        return False
    edited = bool(outgoing.edits) or manifest.has_earlier_edits
    return edited and not request.wire.is_beyond_plan(request.envelope)
