"""The manifest of a request: made here before it is sent, and completed here once it has ended."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from headroom_core.cache import drift, model
from headroom_core.cache.volatile import VolatileWatch
from headroom_core.conversation import opening
from headroom_core.conversation.conduct import conduct_in
from headroom_core.conversation.ledger import unedited
from headroom_core.conversation.seen import SeenResults
from headroom_core.read.client import Client
from headroom_core.read.history import chains_of
from headroom_core.read.response import Response
from headroom_core.settings import Settings
from headroom_core.stages import declaration, replay
from headroom_core.stages.admission import Admitted
from headroom_core.stages.earlier_results import earlier_results
from headroom_core.stages.outgoing import Outgoing
from headroom_core.tools.hidden_rounds import JoinedResponse
from headroom_core.usage.codes import CacheState, Reason
from headroom_core.usage.manifest import HISTORY, Action, Drift, Line, Manifest, merged
from headroom_core.wire.reply import Allowance, Usage
from headroom_core.wire.shape import Wire

BYPASSED = (
    "This conversation went on without Headroom, which cost its cache once. So that it is not rewritten again, its "
    "history now goes out as the client sends it, and its new results get lossless edits only."
)
_SAME_FOR_A_REFRESH: tuple[str, ...] = (
    "client",
    "auth",
    "login",
    "wire",
    "model",
    "fast",
    "lifetime",
    "run",
    "project",
)
_SAME_FOR_A_REFRESH += ("session", "subagent", "member", "conversation", "position")


def untouched(client: Client, wire: Wire, settings: Settings, now: float, reason: str) -> Manifest:
    """The manifest of a request that goes through as it came."""
    return Manifest(
        at=now,
        client=client.program.name,
        auth=client.auth,
        wire=wire.name,
        session=client.session_id,
        run=settings.run,
        login=client.login,
        untouched=reason,
    )


def bare(admitted: Admitted) -> Manifest:
    """A manifest that says whose a request is, and nothing of its edits."""
    request = admitted.request
    return Manifest(
        at=admitted.now.at,
        client=request.client.program.name,
        auth=request.client.auth,
        wire=request.wire.name,
        model=request.envelope.model,
        conversation=admitted.conversation.id,
        session=request.client.session_id,
        project=admitted.conversation.terms.folder,
        run=admitted.settings.run,
        login=request.client.login,
        member=admitted.conversation.terms.member,
        subagent=bool(request.client.subagent),
        position=request.history.live.chain[:12],
        parent=admitted.checkpoint.chain[:12],
        fast=request.envelope.fast,
        billed=request.envelope.generates,
        side=request.is_side,
        enrolled=admitted.may_lose,
        first=admitted.is_first,
        cache=admitted.cache.state,
        lifetime=admitted.cache.lifetime.seconds,
        previous_input=admitted.cache.tokens,
        warnings=[BYPASSED] if admitted.bypassed else (),
    )


def before_sending(outgoing: Outgoing, bare_manifest: Manifest) -> Manifest:
    """The manifest of a request that is about to be sent."""
    admitted = outgoing.admitted
    forms = outgoing.forms
    trim_lines = _trim_lines(outgoing)
    earlier_edits = len(forms.edits) - len(outgoing.live_edits) + len(replay.hidden_turns(admitted, forms))
    return replace(
        bare_manifest,
        lines=_live_lines(outgoing) + trim_lines,
        replayed=earlier_edits - sum(bool(line.hash) for line in trim_lines),
        carried=merged(outgoing.earlier_shares + declaration.cost(admitted, forms)),
        declares_late=outgoing.declares_late,
        extra_turn=not admitted.request.is_side and _only_answers(outgoing),
        marked=outgoing.hinted and admitted.request.wire.needs_markers,
        betas_added=admitted.betas.added,
        trim=forms.trim.verdict if outgoing.trims else None,
    )


def of_resend(admitted: Admitted) -> Manifest:
    """The manifest of a request that we answer ourselves, to have its whole history resent."""
    return replace(bare(admitted), billed=False, resend_asked=True)


def of_refresh(renewed: Manifest, tokens: int, now: float) -> Manifest:
    """The manifest of a refresh of so many tokens. `renewed` is that of the client's request."""
    whose = {name: getattr(renewed, name) for name in _SAME_FOR_A_REFRESH}
    return Manifest(at=now, refresh=True, previous_input=tokens, **whose)


def with_response(
    manifest: Manifest,
    response: Response | None,
    own_tools: Collection[str],
    allowance: Allowance | None,
    simulated: Usage | None,
) -> Manifest:
    """A manifest with what the provider answered."""
    manifest = replace(manifest, allowance=allowance)
    if not response or not manifest.succeeded:
        return manifest
    calls = response.shown_calls
    usages = [simulated] if simulated else [reply.usage() for reply in response.replies]
    return replace(
        manifest,
        usage=[usage for usage in usages if usage.input],
        miss_reason=response.replies[0].miss_reason,
        other_usage=[other for reply in response.replies for other in reply.other_usage()] or (),
        hidden=response.lines if isinstance(response, JoinedResponse) else (),
        only_our_calls=response.reply.complete and bool(calls) and all(call.name in own_tools for call in calls),
    )


def completed(watch: VolatileWatch, seen_results: SeenResults, outgoing: Outgoing, manifest: Manifest) -> Manifest:
    """A manifest with all that the client does not wait for: drift, warnings, sizes, and a trial's counts."""
    admitted = outgoing.admitted
    request = admitted.request
    drifts = drift.compare(request, admitted.checkpoint.prints, outgoing.prints)
    drifts += _history_drift(outgoing, drifts)
    if outgoing.trims:
        drifts = [each for each in drifts if each.cause != "headroom"]
    warnings = [*manifest.warnings, *_miss_warnings(manifest, drifts)]
    if manifest.first and manifest.succeeded and admitted.is_turn and request.client.policy.volatile_warnings:
        warnings += watch.warnings_for(request)
    head, our_head = drift.heads_of(request, outgoing.prints)
    manifest = replace(manifest, head=head, our_head=our_head, drift=drifts or (), warnings=warnings or ())
    if admitted.cache.is_alive and any(Drift(axis, "client") in drifts for axis in (drift.SYSTEM, drift.TOOLS)):
        manifest = replace(manifest, cache=CacheState.NEW_OPENING)
    if manifest.succeeded:
        manifest = replace(manifest, opening=opening.opening_of(request), side_kind=opening.side_kind_of(request))
    if manifest.member and admitted.is_turn:
        earlier = [seen.call for seen in earlier_results(seen_results, admitted, outgoing.forms)]
        manifest = replace(manifest, conduct=conduct_in(request, earlier, admitted.tools.names))
    return manifest


def _live_lines(outgoing: Outgoing) -> list[Line]:
    """A line for every new result, and for the user's own text if it was edited."""
    lines = []
    for form in outgoing.live_forms:
        slot = form.slot
        entry = form.entry or unedited(slot.tool, Reason.TOO_SMALL)
        if entry.text is not None:
            lines.append(replace(entry.line, size=len(entry.text.encode())))
        elif slot.call:
            lines.append(replace(entry.line, size=slot.size))
    return lines


def _trim_lines(outgoing: Outgoing) -> list[Line]:
    """A line for each result that the request's own trim took, and one for the thinking."""
    if not outgoing.trims:
        return []
    forms = outgoing.forms
    new = set(forms.trim.new_results)
    lines = [entry.line for slot, entry in forms.edits if slot.key in new and entry.line.action is Action.TRIMMED]
    if thinking := outgoing.thinking_line:
        lines.append(thinking)
    return lines


def _only_answers(outgoing: Outgoing) -> bool:
    """Whether every new result is an answer of ours."""
    slots = outgoing.admitted.request.history.live.slots
    answers = {key for key, entry in outgoing.live_edits.items() if entry.line.action is Action.ANSWERED}
    answered = [slot.call for slot in slots if slot.key in answers]
    return bool(answered) and all(slot.call in answered for slot in slots if slot.call)


def _history_drift(outgoing: Outgoing, at_start: Sequence[Drift]) -> list[Drift]:
    """Drift if the client has rewritten what it sent last time, or our edits to that no longer add up to the same."""
    admitted = outgoing.admitted
    steps = admitted.request.history.steps
    earlier = admitted.checkpoint
    if not (admitted.is_turn and admitted.request.is_whole and earlier.chain):
        return []
    if len(steps) > 1 and steps[-2].chain == earlier.chain:
        then = sum(share.tokens for share in earlier.edited.carried)
        now = sum(share.tokens for share in outgoing.earlier_shares)
        return [] if now == then else [Drift(HISTORY, "headroom")]
    is_reported = any(each.axis not in (drift.SYSTEM, drift.TOOLS) for each in at_start)
    if is_reported or any(earlier.chain in chains_of(step) for step in reversed(steps)):
        return []
    return [Drift(HISTORY, "client")]


def _miss_warnings(manifest: Manifest, drifts: Sequence[Drift]) -> list[str]:
    ours = [each.axis for each in drifts if each.cause == "headroom"]
    if ours and manifest.usage and (missed := model.missed_tokens(manifest.previous_input, manifest.usage[0])):
        return [f"Headroom changed the {ours[0]}, and {missed:,} tokens missed the cache."]
    return []
