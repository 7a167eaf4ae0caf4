"""A request as it goes to the provider."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from headroom_core.cache import drift
from headroom_core.cache.stabilisers import MarkerPolicy
from headroom_core.conversation.checkpoint import HintStanding
from headroom_core.conversation.ledger import Entry
from headroom_core.conversation.seen import Form
from headroom_core.faults import contained
from headroom_core.read.request import Request, read_envelope, reading
from headroom_core.stages import declaration, replay
from headroom_core.stages.admission import Admitted
from headroom_core.stages.replay import Forms
from headroom_core.usage.codes import Addition
from headroom_core.usage.manifest import Line, Share, merged
from headroom_core.wire.shape import CacheHints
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
        return self.forms.trim_key != self.admitted.checkpoint.edited.trim

    @cached_property
    def declares_late(self) -> bool:
        """Whether it is the first to declare our tool in mid-conversation."""
        return bool(self.admitted.tools.late) and self.is_declared and not self.admitted.checkpoint.edited.declared

    @property
    def moves_tool(self) -> bool:
        """Whether it is the first to have our late tool at the start of the prompt, as its model needs."""
        return self.admitted.tools.moved and self.is_declared and not self.admitted.checkpoint.edited.moved

    @cached_property
    def is_declared(self) -> bool:
        """Whether the model has the tool that waited for the first marker."""
        return declaration.is_declared(self.admitted, self.forms)

    @property
    def live_forms(self) -> Sequence[Form]:
        """The forms of its live zone."""
        forms = self.forms.slots
        return forms[len(forms) - len(self.admitted.request.history.live.slots) :]

    @cached_property
    def live_edits(self) -> dict[str, Entry]:
        """The edits of its live zone, by their keys in the ledger."""
        return {form.slot.key: form.entry for form in self.live_forms if form.entry and form.entry.is_edit}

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
    def thinking_line(self) -> Line | None:
        """The line for the thinking that its own trim took."""
        if not self.trims or not self.forms.trim.thinking:
            return None
        return replace(self.forms.entries[self.forms.trim_key].line, before=self.forms.trim.new_thinking_tokens)

    @cached_property
    def earlier_shares(self) -> list[Share]:
        """What the edits before its live zone save or cost, those on the server included."""
        admitted = self.admitted
        shares = [entry.line.share for slot, entry in self.forms.edits if slot.key not in self.live_edits]
        shares += [entry.line.share for entry in replay.hidden_turns(admitted, self.forms).values()]
        if not admitted.request.is_whole:
            shares += admitted.checkpoint.edited.carried
        elif replay.thinking_saved(admitted, self.forms):
            shares.append(self.forms.entries[self.forms.trim_key].line.share)
        return merged(shares)


def hints_for(marker_policy: MarkerPolicy, admitted: Admitted) -> CacheHints | None:
    """What we ask the provider to cache of a request, if anything."""
    if admitted.repeated:
        return admitted.repeated.hints
    terms = admitted.conversation.terms
    standing = standing_of_hints(admitted)
    if not terms.stabilise or not admitted.request.envelope.generates or standing is HintStanding.REFUSED:
        return None
    if standing is HintStanding.UNTRIED and Addition.EDITS in admitted.withheld:
        return None
    return marker_policy.hints_for(admitted.request, terms.cache_key, admitted.now.at, admitted.cache.lifetime)


def standing_of_hints(admitted: Admitted) -> HintStanding:
    """What the provider has made of our cache hints on a request's branch."""
    standing = admitted.checkpoint.edited.hints
    if standing is HintStanding.UNTRIED and Addition.HINTS in admitted.withheld:
        return HintStanding.REFUSED
    return standing


def assemble(admitted: Admitted, forms: Forms, hints: CacheHints | None) -> Outgoing:
    """The request with these forms and cache hints, and with our tools."""
    with reading():
        edits = replay.edits(admitted, forms) + declaration.edits(admitted, forms)
    body = splice(admitted.request.body, edits)
    with contained("The request goes out without cache hints."):
        # Markers go on blocks that edits may have moved or made, so they are placed in a second pass.
        if hints and (markers := _hint_edits(admitted.request, body, hints)):
            return Outgoing(admitted, forms, edits, splice(body, markers), hinted=True)
    return Outgoing(admitted, forms, edits, body, hinted=False)


def _hint_edits(request: Request, body: bytes, hints: CacheHints) -> list[Edit]:
    sent = request.envelope
    if body is not request.body:
        sent = read_envelope(request.wire, request.route, body)
    return request.wire.cache_hints(request.route, sent, request.history.items, hints)
