"""Admission: which conversation a request is part of, and what may be done to it."""

from dataclasses import dataclass, replace

from headroom_core.cache import betas as sticky_betas
from headroom_core.cache import drift, model
from headroom_core.cache.betas import Betas
from headroom_core.cache.model import Cache
from headroom_core.conversation.ledger import Conversation, Ledger, Terms, new_conversation
from headroom_core.conversation.lineage import Ancestor, Checkpoint
from headroom_core.conversation.refusals import Addition
from headroom_core.faults import contained
from headroom_core.read.history import Step, is_unique
from headroom_core.read.request import Request, Retrieval
from headroom_core.settings import Settings
from headroom_core.stages import enrolment, status
from headroom_core.stages.enrolment import OwnTools
from headroom_core.stages.status import Status, StatusKeys
from headroom_core.store.resilient import ResilientStore
from headroom_core.tools.retrieve import RETRIEVE
from headroom_core.usage.manifest import CacheState, Reason
from headroom_core.usage.prices import price_of
from headroom_core.wire.shape import UNKNOWN_LIFETIME
from headroom_core.wire.spans import Unreadable

_UNKNOWN_CACHE = Cache(CacheState.UNKNOWN, 0, 0.0, UNKNOWN_LIFETIME, model.Rates())


@dataclass(frozen=True)
class Admitted:
    """A request with all that the later stages need to know about it."""

    request: Request
    settings: Settings
    now: float
    conversation: Conversation
    checkpoint: Checkpoint
    """What the request before it handed down. It is empty for the first request that we see."""
    status: Status
    status_keys: StatusKeys
    halt: Reason | None
    """Why no new edit may be made. Replay and answers go on regardless."""
    betas: Betas
    tools: OwnTools
    cache: Cache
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
    def may_lose(self) -> bool:
        """Promise 3: something may be left out only if the model can ask it back."""
        envelope = self.request.envelope
        if self.settings.profile == "lossless" or not envelope.may_call:
            return False
        if self.request.retrieval is Retrieval.HIDDEN_ROUND and envelope.joins_to_dead_end:
            return False
        if self.tools.moved and not self.checkpoint.declared:
            return False
        would_declare = self.tools.late and not self.checkpoint.declared
        if would_declare and self.status.barred(self.now) & {Addition.TOOL, Addition.LATE_TOOL}:
            return False
        return any(tool.name == RETRIEVE.name for tool in self.tools.offered)


def admit(
    store: ResilientStore, ledger: Ledger, request: Request, ancestor: Ancestor, settings: Settings, now: float
) -> Admitted:
    """Raises `Unreadable` if only a store that is down could tell how the request's history was sent."""
    checkpoint = ancestor.checkpoint
    known_id = checkpoint.conversation
    if request.client.conversation and not request.precedes_conversation:
        known_id = request.client.conversation
    found = Status()
    with contained("The request gets no new edits."):
        found = status.read(store, StatusKeys.of(request, checkpoint, known_id))
    halt = _halt(found, settings, now, store_down=store.down)

    terms = Terms()
    if request.opens:
        with contained("The conversation gets lossless edits only."):
            terms = enrolment.terms_for(request, settings, found.barred(now), halted=halt is not None)
    conversation = _conversation(ledger, request, known_id, found, terms)
    went_on = _went_on_without_us(request, ancestor, found)
    # To replay our edits would now cost the provider's cache, and the new thinking, a second time.
    bypassed = went_on and _had_edits(checkpoint, conversation.terms)
    if bypassed:
        conversation = new_conversation(Terms(folder=conversation.terms.folder))
        checkpoint = Checkpoint()

    betas = Betas(request.betas, checkpoint.betas)
    with contained("The request goes out with the client's own betas."):
        betas = sticky_betas.sticky(request, {} if found.failures.no_added_betas else checkpoint.betas)
    cache = _UNKNOWN_CACHE
    with contained("The cache is taken to be warm."):
        cache = _cache(request, conversation.terms, Checkpoint() if went_on else checkpoint, found, settings, now)
    tools = enrolment.own_tools(request, conversation.terms, betas.forwarded)
    where = StatusKeys.of(request, checkpoint, conversation.id)
    return Admitted(request, settings, now, conversation, checkpoint, found, where, halt, betas, tools, cache, bypassed)


def _halt(found: Status, settings: Settings, now: float, *, store_down: bool) -> Reason | None:
    if settings.paused or found.paused:
        return Reason.PAUSED
    if store_down or not found.known:
        return Reason.STORE_DOWN
    if found.failures.nothing_new:
        return Reason.REJECTED
    if Addition.EDITS in found.barred(now):
        return Reason.EXTRA_USAGE
    return None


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
    return bool(checkpoint.carried) or (bool(terms.tools) and not terms.late)


def _went_on_without_us(request: Request, ancestor: Ancestor, found: Status) -> bool:
    """Whether the provider has answered requests of this conversation that did not go through us."""
    later = ancestor.later_steps
    if not later or not found.last_request or request.client.conversation:
        return False
    if request.history.steps[-len(later) - 1].chain == found.last_request.chain:
        later = later[1:]  # We sent the request for this turn, and were stopped before its end.
    # Clients also write turns themselves, but those are neither signed nor likely to have several random ids.
    with_call_ids = [step for step in later if any(is_unique(call.id) for call in step.calls)]
    return any(map(_is_signed, later)) or len(with_call_ids) > 1


def _is_signed(step: Step) -> bool:
    return any(item.signed and any(map(is_unique, item.proofs)) for item in step.turn)


def _cache(
    request: Request, terms: Terms, checkpoint: Checkpoint, found: Status, settings: Settings, now: float
) -> Cache:
    name = request.envelope.model
    lifetime = request.wire.cache_lifetime(request.envelope, request.history.items)
    leases = found.leases if checkpoint.at else {}
    if checkpoint.at and not leases:
        leases = {name: model.lease_from(checkpoint.at, lifetime)}
    rates = model.rates_of(price_of(settings.prices, name), request.wire)
    if not (checkpoint.pays_for_writes or request.wire.needs_markers):
        rates = replace(rates, write=1.0)
    cache = model.cache_at(now, leases, name, checkpoint.input_tokens, lifetime, rates)
    # A change of the opening is looked for now only where it could lead to a trim. Any other is reported as drift.
    may_trim = not request.is_side and (request.is_users_turn or not request.wire.binds_thinking)
    # Where we sort the tools, a change to them may be none for the provider.
    axes = [drift.SYSTEM] if terms.stabilise else [drift.SYSTEM, drift.TOOLS]
    if cache.is_alive and may_trim and drift.has_changed(request, checkpoint.prints, axes):
        return replace(cache, state=CacheState.NEW_OPENING)
    return cache
