"""A request as it goes to the provider, and what follows from that for the next one."""

from dataclasses import dataclass
from functools import cached_property

from headroom_core.cache import drift
from headroom_core.cache.stabilisers import MarkerPolicy
from headroom_core.conversation.ledger import Entry
from headroom_core.conversation.lineage import Checkpoint, HintStanding
from headroom_core.conversation.refusals import Addition
from headroom_core.faults import contained
from headroom_core.read.request import read_envelope, reading
from headroom_core.stages import declaration, replay
from headroom_core.stages.admission import Admitted
from headroom_core.stages.replay import Forms
from headroom_core.usage.manifest import Share, merged
from headroom_core.wire.splice import Edit, splice


@dataclass(frozen=True)
class Outgoing:
    """A request with its edits."""

    admitted: Admitted
    forms: Forms
    edits: list[Edit]
    body: bytes
    hinted: bool
    """It has cache hints of ours."""

    @property
    def headers(self) -> dict[str, str]:
        """The headers that have to be set."""
        betas = self.admitted.betas
        if not betas.changed:
            return {}
        return {self.admitted.request.wire.beta_header: ",".join(betas.forwarded)}

    @cached_property
    def prints(self) -> drift.Prints:
        """The fingerprints of its start. A chore has none, as its prompt may differ from the conversation's."""
        if self.admitted.is_turn:
            with contained("The request is not checked for drift."):
                return drift.prints_of(self.admitted.request, self.edits)
        return {}

    @property
    def trims(self) -> bool:
        """Whether its history is trimmed here, and was not already in the request before."""
        return self.forms.trim_key != self.admitted.checkpoint.trim

    @cached_property
    def declares_late(self) -> bool:
        """Whether it is the first to declare our tool in mid-conversation."""
        return bool(self.admitted.tools.late) and self.is_declared and not self.admitted.checkpoint.declared

    @property
    def moves_tool(self) -> bool:
        """Whether it is the first to have our late tool at the start of the prompt, as its model needs."""
        return self.admitted.tools.moved and self.is_declared and not self.admitted.checkpoint.moved

    @cached_property
    def is_declared(self) -> bool:
        """Whether the model has the tool that waited for the first marker."""
        return declaration.is_declared(self.admitted, self.forms)

    @cached_property
    def live_edits(self) -> dict[str, Entry]:
        """The edits of its live zone, by their keys in the ledger."""
        turn = self.admitted.request.history.live.number
        return {slot.key: entry for slot, entry in self.forms.edits if slot.turn == turn}

    @property
    def new_edits(self) -> dict[str, Entry]:
        """The edits that no earlier turn carried, by their keys in the ledger."""
        if self.trims:
            return self.live_edits | {self.forms.trim_key: self.forms.entries[self.forms.trim_key]}
        return self.live_edits

    @property
    def additions(self) -> list[Addition]:
        """The kinds of thing that the provider sees in it for the first time."""
        tools = self.admitted.tools
        # At its first request a conversation gets our tool, or else, in a thread, the deferred one.
        changes_opening = self.admitted.request.opens and bool(tools.offered and self.edits)
        present = {
            Addition.TOOL: self.moves_tool or (changes_opening and not tools.late),
            Addition.LATE_TOOL: self.declares_late or (changes_opening and bool(tools.late) and not self.live_edits),
            Addition.TRIM: self.trims,
        }
        return [addition for addition, is_present in present.items() if is_present]

    @property
    def has_anything_new(self) -> bool:
        """Whether it has anything of ours that the provider has not yet accepted in this conversation."""
        new_hints = self.hinted and self.admitted.checkpoint.hints is not HintStanding.ACCEPTED
        new_order = self.admitted.request.opens and bool(self.edits)
        return bool(self.new_edits or self.additions or self.admitted.betas.added) or new_hints or new_order

    @cached_property
    def earlier_shares(self) -> list[Share]:
        """What the edits before its live zone save or cost, those on the server included."""
        admitted = self.admitted
        shares = [entry.line.share for slot, entry in self.forms.edits if slot.key not in self.live_edits]
        shares += [entry.line.share for entry in replay.hidden_turns(admitted, self.forms).values()]
        if not admitted.request.is_whole:
            shares += admitted.checkpoint.carried
        elif replay.thinking_saved(admitted, self.forms):
            shares.append(self.forms.entries[self.forms.trim_key].line.share)
        return merged(shares)

    def checkpoint(self) -> Checkpoint:
        """What it hands down, as far as that is known before its response."""
        admitted = self.admitted
        request = admitted.request
        earlier = admitted.checkpoint
        live = request.history.live
        # A history that has become shorter has been compacted.
        restarts = self.trims or live.number < earlier.turn
        return Checkpoint(
            conversation="" if request.precedes_conversation else admitted.conversation.id,
            session=request.client.session,
            chain=live.chain,
            turn=live.number,
            at=admitted.now,
            pays_for_writes=earlier.pays_for_writes,
            shared_tokens=earlier.shared_tokens,
            milestones=() if restarts else earlier.milestones,
            thinking_tokens=0 if restarts else earlier.thinking_tokens,
            spent=earlier.spent,
            has_follow_ups=earlier.has_follow_ups or (request.is_users_turn and not admitted.is_first),
            carried=merged([*self.earlier_shares, *(entry.line.share for entry in self.live_edits.values())]),
            betas=admitted.betas.union,
            prints=earlier.prints,
            declared=self.is_declared,
            moved=self.is_declared and admitted.tools.moved,
            trim=self.forms.trim_key,
            trimmed_turn=live.number if restarts else earlier.trimmed_turn,
            deep=() if self.forms.trim_key else earlier.deep,
            hidden=earlier.hidden,
            notes=sorted({*earlier.notes, *(note for _, entry in self.forms.edits for note in entry.notes)}),
            hints=HintStanding.ACCEPTED if self.hinted else _standing_of_hints(admitted),
            whole_turn=live.number if request.is_whole else earlier.whole_turn,
        )


def assemble(marker_policy: MarkerPolicy, admitted: Admitted, forms: Forms) -> Outgoing:
    """The request with these forms, our tools and our cache hints."""
    with reading():
        edits = replay.edits(admitted, forms) + declaration.edits(admitted, forms)
    body = splice(admitted.request.body, edits)
    with contained("The request goes out without cache hints."):
        # Markers go on blocks that edits may have moved or made, so they are placed in a second pass.
        if hints := _cache_hints(marker_policy, admitted, body):
            return Outgoing(admitted, forms, edits, splice(body, hints), hinted=True)
    return Outgoing(admitted, forms, edits, body, hinted=False)


def _cache_hints(marker_policy: MarkerPolicy, admitted: Admitted, body: bytes) -> list[Edit]:
    request = admitted.request
    terms = admitted.conversation.terms
    standing = _standing_of_hints(admitted)
    if not terms.stabilise or not request.envelope.generates or standing is HintStanding.REFUSED:
        return []
    if standing is HintStanding.UNTRIED and admitted.status.failures.nothing_new:
        return []
    sent = request.envelope
    if body is not request.body:
        sent = read_envelope(request.wire, request.route, body)
    hints = marker_policy.hints_for(request, terms.cache_key, admitted.now, admitted.cache.lifetime)
    return request.wire.cache_hints(request.route, sent, request.history.items, hints)


def _standing_of_hints(admitted: Admitted) -> HintStanding:
    if admitted.checkpoint.hints is HintStanding.UNTRIED and admitted.status.failures.hints_refused:
        return HintStanding.REFUSED
    return admitted.checkpoint.hints
