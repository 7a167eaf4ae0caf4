"""Admission: which conversation a request is part of, and what may be done to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec

from headroom_core.cache import betas as sticky_betas
from headroom_core.cache import model
from headroom_core.cache.betas import Betas
from headroom_core.cache.clock import Moment
from headroom_core.cache.drift import print_of
from headroom_core.cache.model import Cache, Lease, Occasion
from headroom_core.cache.refresh import INTERVAL_S
from headroom_core.conversation import dispatch, keys, refusals, trial
from headroom_core.conversation.checkpoint import Checkpoint
from headroom_core.conversation.dispatch import Basis, Dispatch
from headroom_core.conversation.ledger import Conversation, Ledger, Terms, Writes, new_conversation
from headroom_core.conversation.lineage import Ancestor
from headroom_core.conversation.refusals import Scopes
from headroom_core.faults import contained
from headroom_core.hashing import fingerprint
from headroom_core.read.history import Step, is_unique
from headroom_core.read.request import Request, Retrieval
from headroom_core.settings import Settings
from headroom_core.stages import enrolment, status
from headroom_core.stages.enrolment import OwnTools
from headroom_core.stages.status import Status
from headroom_core.store.resilient import ResilientStore
from headroom_core.tools.retrieve import RETRIEVE
from headroom_core.usage.codes import Addition, CacheState, Reason
from headroom_core.usage.prices import TYPICAL, Price, price_of
from headroom_core.wire.shape import UNKNOWN_LIFETIME
from headroom_core.wire.spans import Unreadable

_UNKNOWN_CACHE = Cache(CacheState.UNKNOWN, 0, UNKNOWN_LIFETIME, TYPICAL)


@dataclass(frozen=True)
class Admitted:
    """A request with all that the later stages need to know about it."""

    request: Request
    settings: Settings
    now: Moment
    conversation: Conversation
    checkpoint: Checkpoint
    """What the request before it handed down. It is empty for the first request that we see."""
    new_anchors: Writes
    """Those that are to lead to that checkpoint from now on."""
    status: Status
    refusal_keys: Scopes[str]
    halt: Reason | None
    """Why no new edit may be made. Replay and answers go on regardless."""
    betas: Betas
    tools: OwnTools
    cache: Cache
    leases: Sequence[Lease]
    """Those that the cache was judged by."""
    trim_key: str
    """That of the latest trim on its own branch."""
    repeated: Dispatch | None
    """How the request went out that this one has to match."""
    bypassed: bool
    """The conversation went on without us, so it is joined anew as the provider now knows it."""

    @property
    def is_turn(self) -> bool:
        """Whether the request is a turn of its conversation, and no chore."""
        return self.request.envelope.generates and not self.request.is_side

    @property
    def is_first(self) -> bool:
        """Whether it is the first request that we see of its conversation."""
        return self.request.envelope.generates and not self.checkpoint.conversation

    @property
    def lease(self) -> Lease | None:
        """The lease that it takes out. A token count caches nothing."""
        envelope = self.request.envelope
        if envelope.side and not envelope.generates:
            return None
        return Lease(self.now, self.cache.lifetime.seconds)

    @cached_property
    def barred(self) -> frozenset[Addition]:
        """The things that we do not add for its account and model just now."""
        return self.status.barred(self.now.at)

    @property
    def withheld(self) -> Mapping[Addition, refusals.Refusal]:
        """The things that its conversation goes without until a request succeeds."""
        return self.status.refusals.conversation

    @property
    def may_lose(self) -> bool:
        """Promise 3: something may be left out only if the model can ask it back."""
        envelope = self.request.envelope
        if self.settings.profile == "lossless" or not envelope.may_call:
            return False
        if self.request.retrieval is Retrieval.HIDDEN_ROUND and envelope.joins_to_dead_end:
            return False
        cannot_declare = self.tools.moved or (self.tools.late and self.barred & {Addition.TOOL, Addition.LATE_TOOL})
        if cannot_declare and not self.checkpoint.edited.declared:
            return False
        return any(tool.name == RETRIEVE.name for tool in self.tools.offered)


def admit(
    store: ResilientStore, ledger: Ledger, request: Request, ancestor: Ancestor, settings: Settings, now: Moment
) -> Admitted:
    """Raises `Unreadable` if only a store that is down could tell how the request's history was sent."""
    checkpoint = ancestor.checkpoint
    known_id = ancestor.conversation_of(request)
    refusal_keys = refusals.keys_for(request, checkpoint.conversation)
    attempts = _attempt_keys(request)
    unanswered = [_keys_of_request_for(request, step) for step in ancestor.later_steps]
    found = Status()
    with contained("The request gets no new edits."):
        dispatch_keys = [*attempts, *(key for each in unanswered for key in each)]
        found = status.read(store, known_id, refusal_keys, refusals.released_keys_for(request), dispatch_keys)
    repeated = _first_of(found, attempts) if request.envelope.repeats else None
    if repeated and not known_id:
        known_id = repeated.conversation

    terms = Terms()
    if request.opens:
        with contained("The conversation gets lossless edits only."):
            terms = _terms_if_new(store, request, found, settings, now)
    conversation = _conversation(ledger, request, known_id, found, terms)
    strange = [step for step, its in zip(ancestor.later_steps, unanswered, strict=True) if not _first_of(found, its)]
    # To replay our edits would now cost the provider's cache, and the new thinking, a second time.
    bypassed = _went_on_without_us(request, strange, found) and _had_edits(checkpoint, conversation.terms)
    if bypassed:
        conversation = new_conversation(Terms(folder=conversation.terms.folder, member=conversation.terms.member))
        checkpoint = Checkpoint()

    halt = _halt(request, found, settings, now, store_down=store.down)
    if conversation.terms.is_held_out:
        halt = Reason.HELD_OUT
    betas = Betas(request.betas, checkpoint.edited.betas)
    with contained("The request goes out with the client's own betas."):
        betas = _betas(request, checkpoint, found, repeated, halt)
    cache = _UNKNOWN_CACHE
    leases: Sequence[Lease] = ()
    with contained("The cache is taken to be warm."):
        # A turn that we did not ask for may have renewed the cache at any time.
        leases = () if strange else _leases(store, checkpoint, now)
        cache = _cache(request, checkpoint, leases, settings, now)
    return Admitted(
        request=request,
        settings=settings,
        now=now,
        conversation=conversation,
        checkpoint=checkpoint,
        new_anchors=ancestor.new_anchors,
        status=found,
        refusal_keys=refusal_keys,
        halt=halt,
        betas=betas,
        tools=_tools(request, conversation.terms, checkpoint, found, betas, repeated),
        cache=cache,
        leases=leases,
        trim_key=_unanswered_trim(request, ancestor, found, conversation.id) or checkpoint.edited.trim,
        repeated=repeated,
        bypassed=bypassed,
    )


def basis_of(request: Request, checkpoint: Checkpoint, steps: Sequence[Step]) -> Basis:
    """The basis of a request with this checkpoint, as far as these steps go."""
    proofs = (item.proofs for step in reversed(steps) for item in step.turn if item.signed)
    system = "" if request.client.session else print_of([node.raw for node in request.system_prompt])
    return Basis(checkpoint.turn, checkpoint.at, fingerprint(next(proofs, ()), system))


def _attempt_keys(request: Request) -> list[str]:
    """Where earlier attempts at a request would be."""
    if _resumes_response(request):
        return _keys_of_request_for(request, request.history.live)
    return dispatch.of_earlier_attempts(request)


def _resumes_response(request: Request) -> bool:
    """Whether it repeats a request, with the part of the response that came at its end."""
    live = request.history.live
    return request.envelope.repeats and bool(live.turn) and not live.rest


def _keys_of_request_for(request: Request, step: Step) -> list[str]:
    """Where the request would be that the turn of this step answered."""
    steps = request.history.steps
    return dispatch.of_request_ending_in(request, steps[step.number - steps[0].number - 1])


def _first_of(found: Status, dispatch_keys: Iterable[str]) -> Dispatch | None:
    return next(filter(None, map(found.dispatches.get, dispatch_keys)), None)


def _unanswered_trim(request: Request, ancestor: Ancestor, found: Status, conversation: str) -> str:
    """The trim of the latest request on this branch that left no checkpoint: an earlier attempt, or one cut short.

    Only a request with the whole history can carry a trim that its checkpoint does not have.
    """
    if not found.dispatches or not request.is_whole:
        return ""
    steps = request.history.steps
    candidates = [(_attempt_keys(request), steps[:-1] if _resumes_response(request) else steps)]
    for step in reversed(ancestor.later_steps):
        candidates.append((_keys_of_request_for(request, step), steps[: step.number]))
    for dispatch_keys, its_steps in candidates:
        if earlier := _first_of(found, dispatch_keys):
            basis = basis_of(request, ancestor.checkpoint, its_steps)
            is_ours = earlier.conversation == conversation and earlier.basis and earlier.basis.holds_for(basis)
            return earlier.trim if is_ours else ""
    return ""


def _halt(request: Request, found: Status, settings: Settings, now: Moment, *, store_down: bool) -> Reason | None:
    if settings.paused or found.paused:
        return Reason.PAUSED
    if store_down or not found.known:
        return Reason.STORE_DOWN
    if request.envelope.repeats:
        return Reason.REPEATS
    if Addition.EDITS in found.refusals.conversation:
        return Reason.REJECTED
    if Addition.EDITS in found.barred(now.at):
        return Reason.EXTRA_USAGE
    return None


def _terms_if_new(store: ResilientStore, request: Request, found: Status, settings: Settings, now: Moment) -> Terms:
    member = None
    if found.trial and (request.client.session or not request.precedes_conversation):  # A prewarm has a session.
        # A compaction can leave a history that looks like a first request.
        has_begun = bool(request.client.session and store.get([keys.begun(request.client.session)]))
        member = trial.member_for(store, found.trial, request.client, is_new_session=not has_begun)
    halt = _halt(request, found, settings, now, store_down=store.down)
    return enrolment.terms_for(request, settings, found.barred(now.at), member, halted=halt is not None)


def _conversation(ledger: Ledger, request: Request, known_id: str, found: Status, terms: Terms) -> Conversation:
    if not known_id:
        return new_conversation(terms)
    if conversation := ledger.resume(known_id, found.terms, terms):
        return conversation
    if request.opens:
        # Under the id that the user gave, our guesses would later overwrite that conversation's entries.
        return new_conversation(terms)
    raise Unreadable(Reason.STORE_DOWN)


def _had_edits(checkpoint: Checkpoint, terms: Terms) -> bool:
    return bool(checkpoint.edited.carried) or (bool(terms.tools) and not terms.late)


def _went_on_without_us(request: Request, strange: Sequence[Step], found: Status) -> bool:
    """Whether it was the provider that wrote these steps' turns, for which no request went through us."""
    if not found.known or request.client.conversation:
        return False
    # Clients also write turns themselves, but those are neither signed nor likely to have several random ids.
    with_call_ids = [step for step in strange if any(is_unique(call.id) for call in step.calls)]
    return any(map(_is_signed, strange)) or len(with_call_ids) > 1


def _is_signed(step: Step) -> bool:
    return any(item.signed and any(map(is_unique, item.proofs)) for item in step.turn)


def _betas(
    request: Request, checkpoint: Checkpoint, found: Status, repeated: Dispatch | None, halt: Reason | None
) -> Betas:
    if halt is Reason.HELD_OUT or Addition.BETAS in found.refusals.conversation:
        return sticky_betas.sticky(request, {})
    if repeated:
        return sticky_betas.sticky(request, {**checkpoint.edited.betas, request.envelope.model: repeated.betas})
    return sticky_betas.sticky(request, checkpoint.edited.betas)


def _tools(
    request: Request, terms: Terms, checkpoint: Checkpoint, found: Status, betas: Betas, repeated: Dispatch | None
) -> OwnTools:
    if repeated:
        return enrolment.own_tools(request, terms, refused=repeated.tools_refused, moved=repeated.moved)
    refused = terms.tools_refused or checkpoint.edited.tools_refused or Addition.TOOL in found.refusals.conversation
    moved = terms.late is not None and terms.late not in request.wire.late_forms(request.envelope, betas.forwarded)
    return enrolment.own_tools(request, terms, refused=refused, moved=moved)


def _leases(store: ResilientStore, checkpoint: Checkpoint, now: Moment) -> Sequence[Lease]:
    """The leases that matter. Right after the request before it, that one's does, and the store need not be asked."""
    if not checkpoint.conversation:
        return ()
    own = Lease(Moment(checkpoint.at, now.skew), INTERVAL_S)
    if now.at - checkpoint.at < INTERVAL_S:
        return [own]
    stored = status.leases(store, checkpoint.conversation)
    # After an outage, an older lease that another proxy had queued may have taken the place of this branch's.
    return [*stored, own] if any(lease.occasion is Occasion.SENT for lease in stored) else ()


def _cache(request: Request, checkpoint: Checkpoint, leases: Sequence[Lease], settings: Settings, now: Moment) -> Cache:
    lifetime = request.wire.cache_lifetime(request.envelope, request.history.items)
    price = _price(request, settings, pays_for_writes=checkpoint.growth.pays_for_writes)
    cache = model.cache_at(now, leases, checkpoint.growth.input_tokens, lifetime, price)
    if cache.is_alive and checkpoint.model not in ("", request.envelope.model):
        return replace(cache, state=CacheState.NEW_MODEL)
    return cache


def _price(request: Request, settings: Settings, *, pays_for_writes: bool) -> Price:
    """The price to decide by. A model that has none is taken to have the usual proportions of its API."""
    price = price_of(settings.prices, request.envelope.model)
    if not price or not price.input:
        price = msgspec.structs.replace(TYPICAL, write=request.wire.write_price)
    if pays_for_writes or request.wire.needs_markers:
        return price
    return msgspec.structs.replace(price, write=1.0)
