"""Whether a request's history is trimmed, and the entries that say how. The rules are in `cache.trim`."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from headroom_core.cache import trim
from headroom_core.compress import tokens
from headroom_core.compress.context import Seen
from headroom_core.compress.exclusions import is_excluded
from headroom_core.conversation.ledger import Entry, Trim
from headroom_core.conversation.seen import Form, SeenResults
from headroom_core.stages import replay
from headroom_core.stages.admission import Admitted
from headroom_core.stages.earlier_results import earlier_results
from headroom_core.stages.outgoing import Outgoing
from headroom_core.stages.replay import Forms
from headroom_core.usage.codes import Addition, TrimCause
from headroom_core.usage.manifest import THINKING, TRIM_COMPRESSOR, Action, Line, TrimVerdict

TURNS_BETWEEN_RESENDS = 10
"""A warm history that the server holds is asked for at most this often, in case it then proves not worth a trim."""
COUNTED_CHARS = 2000
"""A trim takes hundreds of results while a request waits, so the tokens of longer ones are estimated."""


def follows_long_pause(seen_results: SeenResults, outgoing: Outgoing) -> bool:
    """Whether a history would be trimmed if a long pause came after this request."""
    admitted = outgoing.admitted
    if outgoing.trims or not admitted.settings.trim or not admitted.may_lose or Addition.TRIM in admitted.barred:
        return False
    cold = replace(admitted, cache=replace(admitted.cache, is_cold=True))
    going = _results_to_go(seen_results, cold, outgoing.forms, TrimCause.COLD)
    return bool(going) and trim.passes(_verdict(cold, trim.chars_saved(going), TrimCause.COLD))


def new_key(admitted: Admitted) -> str:
    """The key of a trim that this request makes. Only its own dispatch and checkpoint lead to it."""
    return f"{admitted.request.history.live.chain}/trim/{admitted.now.at:.0f}"


def needs_whole_history(seen_results: SeenResults, admitted: Admitted, forms: Forms) -> bool:
    """Whether a history that the server holds has to change, for which the client has to resend it."""
    request = admitted.request
    if request.is_whole or not request.client.program.resends_history or Addition.RESEND in admitted.withheld:
        return False
    if Addition.TOOL in admitted.withheld:
        return True  # The server still holds the tool that the provider has just refused.
    cause = _cause(admitted)
    turns_since_whole = request.history.live.number - admitted.checkpoint.on_server.whole_turn
    if not cause or (cause is TrimCause.REPAYS and turns_since_whole < TURNS_BETWEEN_RESENDS):
        return False
    going = _results_to_go(seen_results, admitted, forms, cause)
    return _passes(_verdict(admitted, trim.chars_saved(going), cause))


def decide(seen_results: SeenResults, admitted: Admitted, forms: Forms) -> dict[str, Entry]:
    """The entries of a new trim: one for the trim, and one for each note. There are none if no trim is due."""
    request = admitted.request
    key = new_key(admitted)
    if not request.is_whole:
        return {}
    if cause := _cause(admitted):
        by_key = {form.key: form for form in forms.slots}
        candidates = _results_to_go(seen_results, admitted, forms, cause)
        going = [seen for seen in candidates if _can_go(admitted, by_key[seen.key])]
        verdict = _verdict(admitted, trim.chars_saved(going) - _growth(forms, going), cause)
        if going and _passes(verdict):
            notes = {by_key[seen.key].slot.key: _note(seen, by_key[seen.key]) for seen in going}
            entries = {slot_key + replay.TRIMMED: note for slot_key, note in notes.items()}
            return entries | {key: _trim_entry(admitted, forms, verdict, results=list(notes))}
    if request.envelope.server_clears and _may_change_history(admitted) and (referring := _referring(forms)):
        verdict = _verdict(admitted, 0, TrimCause.CLEARING)
        return {key: _trim_entry(admitted, forms, verdict, expanded=referring)}
    return {}


def _cause(admitted: Admitted) -> TrimCause | None:
    """Why a trim may be made now, if one may."""
    if admitted.trim_key != admitted.checkpoint.edited.trim:
        return None  # An earlier attempt at this request has made one.
    if admitted.settings.trim and admitted.cache.is_cold:
        cause = TrimCause.COLD
    elif admitted.settings.trim and admitted.settings.rehearsal and admitted.request.is_users_turn:
        cause = TrimCause.REHEARSAL
    elif admitted.settings.deep_edits and admitted.cache.tokens:
        cause = TrimCause.REPAYS
    else:
        return None
    return cause if admitted.may_lose and _may_change_history(admitted) else None


def _may_change_history(admitted: Admitted) -> bool:
    """Thinking that is bound to the history has to go with any change, and may not while a call is open."""
    request = admitted.request
    if admitted.halt or not admitted.is_turn or Addition.TRIM in admitted.barred:
        return False
    if not request.wire.binds_thinking:
        return True
    signed = [item for item in request.history.items if item.signed]
    if request.is_whole and not signed:
        return True
    return request.is_users_turn and all(item.thinking for item in signed)


def _results_to_go(seen_results: SeenResults, admitted: Admitted, forms: Forms, cause: TrimCause) -> list[Seen]:
    request = admitted.request
    results = earlier_results(seen_results, admitted, forms)
    if cause is TrimCause.REHEARSAL:
        return results
    old = trim.old_results(
        results, admitted.checkpoint.growth.milestones, admitted.cache.tokens, request.wire.tokens_per_byte
    )
    if not trim.passes(_verdict(admitted, trim.chars_saved(old), cause)):
        return []  # Not even if all of them went, so their calls need not be looked at.
    spared_tools = {*request.client.program.instruction_tools, *admitted.tools.names}
    rules = admitted.settings.exclude
    free = [seen for n, seen in enumerate(old) if not (rules and is_excluded(rules, seen.call, results[:n]))]
    return trim.removable(free, results, request.history.live.number, spared_tools, set(_referring(forms)))


def _can_go(admitted: Admitted, form: Form) -> bool:
    """Whether a slot has its own content to give back, and has not gone already."""
    if form.entry is None or form.entry.line.action in (Action.ANSWERED, Action.TRIMMED):
        return False
    return admitted.request.is_exact(form.slot)


def _referring(forms: Forms) -> list[str]:
    """The keys of the slots that have back-references."""
    return [slot.key for slot, entry in forms.edits if entry.targets]


def _growth(forms: Forms, going: Sequence[Seen]) -> int:
    """How much longer the results that stay become, as back-references to those that go are expanded."""
    gone = {seen.key for seen in going}
    growth = 0
    for slot, entry in forms.edits:
        if slot.key not in gone and not gone.isdisjoint(entry.targets):
            gone.add(slot.key)
            growth += slot.size - len(entry.text or "")
    return growth


def _verdict(admitted: Admitted, chars: int, cause: TrimCause) -> TrimVerdict:
    request = admitted.request
    saved = round(chars * request.wire.tokens_per_byte) + _thinking_tokens(admitted)
    turns = request.history.live.number - admitted.checkpoint.growth.trimmed_turn
    return trim.verdict_on(saved, admitted.cache, admitted.settings.deep_reads or trim.expected_reads(turns), cause)


def _passes(verdict: TrimVerdict) -> bool:
    return verdict.cause is TrimCause.REHEARSAL or trim.passes(verdict)


def _thinking_tokens(admitted: Admitted) -> int:
    """About how many tokens of thinking a trim would leave out."""
    request = admitted.request
    if not request.wire.binds_thinking or not request.wire.keeps_thinking(request.envelope):
        return 0
    if request.is_whole and not any(item.thinking for item in request.history.items):
        return 0
    return admitted.checkpoint.growth.thinking_tokens


def _note(seen: Seen, form: Form) -> Entry:
    assert form.entry
    slot = form.slot
    original = slot.content
    note = trim.note_for(seen, original)
    before = form.entry.line.before or tokens.estimate(original, COUNTED_CHARS)
    line = Line(
        slot.tool, Action.TRIMMED, "", [TRIM_COMPRESSOR], before, tokens.count(note), form.entry.line.shape, slot.hash
    )
    return Entry(line, note, abridged=True)


def _trim_entry(
    admitted: Admitted,
    forms: Forms,
    verdict: TrimVerdict,
    results: Collection[str] = (),
    expanded: Collection[str] = (),
) -> Entry:
    """The entry of a trim. It takes over what earlier trims took from this history, and its line counts thinking."""
    history = admitted.request.history
    held = {slot.key for slot in history.slots}
    earlier = [key for key in forms.trim.results if key in held]
    thinking_tokens = _thinking_tokens(admitted)
    taken = Trim(
        results=[*earlier, *results],
        expanded=[*(key for key in forms.trim.expanded if key in held), *expanded],
        thinking=replay.thinking_keys(history),
        verdict=verdict,
        earlier_results=len(earlier),
        new_thinking_tokens=thinking_tokens,
    )
    total = thinking_tokens + replay.thinking_saved(admitted, forms)
    return Entry(Line(THINKING, Action.TRIMMED, compressors=[TRIM_COMPRESSOR], before=total), trim=taken)
