"""A conversation is a lineage: a request belongs with the newest response that it shows signs of.

Each response leaves a `Checkpoint`, and anchors that lead to it. Nothing else identifies a conversation.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import msgspec

from headroom_core.conversation import keys
from headroom_core.conversation.ledger import Owed, Writes
from headroom_core.memo import Memo
from headroom_core.read.history import Origin, Step, is_unique
from headroom_core.read.request import Request
from headroom_core.store.resilient import ResilientStore
from headroom_core.usage.manifest import Reason, Share
from headroom_core.wire.call import Call
from headroom_core.wire.shape import Item
from headroom_core.wire.spans import Unreadable

STEPS_SEARCHED = 64
REMEMBERED_BYTES = 2 << 20
KEY_BYTES = 400
"""About what a key takes in memory, beyond its value."""

_TIMESTAMP = re.compile(r"\d{13}")


class HintStanding(StrEnum):
    """What the provider made of our cache hints. Once it has accepted them, no later error is put down to them."""

    UNTRIED = ""
    ACCEPTED = "accepted"
    REFUSED = "refused"


class Milestone(NamedTuple):
    """The size of a history at one of its turns, as the provider counted it."""

    turn: int
    tokens: int


class Checkpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a request hands down to those that follow it."""

    conversation: str = ""
    session: str = ""
    chain: str = ""
    turn: int = 0
    at: float = 0.0
    input_tokens: int = 0
    pays_for_writes: bool = False
    """The provider's usage has shown a cache write. Some back ends charge none, whatever the model's list price."""
    shared_tokens: int = 0
    """What the first request found cached: the opening that it has in common with other conversations."""
    milestones: Sequence[Milestone] = ()
    thinking_tokens: int = 0
    """About how many tokens of the history are thinking."""
    spent: float = 0.0
    """What the conversation has cost so far, in input tokens."""
    has_follow_ups: bool = False
    """A prompt has followed a finished turn before."""
    carried: Sequence[Share] = ()
    betas: Mapping[str, Sequence[str]] = {}
    """The sticky betas, by model."""
    prints: Mapping[str, tuple[str, str]] = {}
    declared: bool = False
    """Our tool, which waited for the first marker, has been declared."""
    moved: bool = False
    """That was at the start of the prompt, for a model that cannot take it later."""
    trim: str = ""
    """The key of the entry of the latest trim."""
    trimmed_turn: int = 0
    deep: Sequence[str] = ()
    """The keys of the slots that version 0.1 trimmed, until a new trim takes them over."""
    hidden: Sequence[str] = ()
    """The keys of the turns that had hidden rounds."""
    notes: Sequence[str] = ()
    hints: HintStanding = HintStanding.UNTRIED
    # The rest is for a request that holds only new items.
    origin: Origin = Origin()
    whole_turn: int = 0
    """The turn at which the client last sent the whole history."""
    seen: Sequence[str] = ()
    """The results that the server holds: see `SeenResults`."""
    upstream_id: str = ""
    """The provider's id for the response, if hidden rounds made it differ from the client's."""
    owed: Sequence[Owed] = ()


class LastRequest(msgspec.Struct, frozen=True):
    """The latest request that went out for one agent of a conversation, through any proxy."""

    at: float
    chain: str


class Ancestor(NamedTuple):
    """The newest response that a request shows signs of."""

    checkpoint: Checkpoint = Checkpoint()
    later_steps: Sequence[Step] = ()
    """The steps that follow the one with that response. We saw none of their turns."""


def response_anchor(session: str, response_id: str) -> str:
    """The anchor of a response's id, which counts only within its session unless it looks random."""
    return keys.anchor("response", response_id, "" if is_unique(response_id) else session)


def unanswered_anchors(request: Request) -> list[str]:
    """The anchors of a request until its response is recorded. A client keeps the part of an interrupted turn."""
    if not request.envelope.generates:
        return []
    return [_unanswered_anchor(request, request.history.live)]


def call_anchors(calls: Iterable[Call]) -> list[str]:
    """The anchors of those calls whose ids hold in any session."""
    return [keys.anchor("call", call.id) for call in calls if is_unique(call.id)]


def proof_anchors(turn: Iterable[Item]) -> list[str]:
    """The anchors of a turn's first signature or item id, which hold in any session."""
    proofs = next((item.proofs for item in turn if item.proofs), ())
    return [keys.anchor("proof", proof) for proof in proofs if is_unique(proof)]


def turn_anchors(request: Request, key: str, turn: Sequence[Item], calls: Sequence[Call]) -> list[str]:
    """A turn's anchors, the most particular first: a fork has a new session, and compaction leaves only the ids."""
    session = request.client.session
    anchors = proof_anchors(turn)
    anchors += [keys.anchor("turn", key, session, bool(request.tools)), keys.anchor("turn", key)]
    anchors += call_anchors(calls)
    repeatable = [call for call in calls if session and not is_unique(call.id)]
    return anchors + [keys.anchor("call", call.id, call.name, call.arguments, session) for call in repeatable]


def result_anchors(request: Request, step: Step) -> list[str]:
    """The anchors of results whose ids the client invents. Gemini CLI keeps them when it rewrites the rest."""
    if request.wire.names_calls:
        return []
    stamped = [slot for slot in step.slots if slot.call and _TIMESTAMP.search(slot.call.id)]
    return [keys.anchor("result", slot.identity) for slot in stamped]


class Lineage:
    """The anchors and checkpoints: in the store, and the recent ones in memory too.

    A search raises `Unreadable` if only a store that is down could answer it. To guess would start a new lineage.
    """

    def __init__(self, store: ResilientStore) -> None:
        self._store = store
        self._remembered: Memo[str, bytes] = Memo(REMEMBERED_BYTES)

    def by_response(self, session: str, response_id: str) -> Checkpoint | None:
        """The checkpoint of the response with this id."""
        anchor = response_anchor(session, response_id)
        found = self._in_memory(anchor) or self._first([anchor])
        return found and found[1]

    def by_history(self, request: Request) -> Ancestor:
        """The newest response that the request's history shows signs of; an empty one if there is none."""
        steps = request.history.steps
        newest = len(steps) - 1
        if not newest:
            return Ancestor()
        if found := self._in_memory(_anchors_of(request, newest)[0]):
            return Ancestor(found[1])
        # The oldest turn too: a client that rewrites its old results changes the hash of every turn after them.
        positions = dict.fromkeys([*range(newest, max(newest - STEPS_SEARCHED, 0), -1), 1])
        places: dict[str, int] = {}
        for position in positions:
            for anchor in _anchors_of(request, position):
                places.setdefault(anchor, position)
        if found := self._first(list(places)):
            return Ancestor(found[1], steps[places[found[0]] + 1 :])
        return Ancestor()

    def hand_down(self, checkpoint: Checkpoint, anchors: Sequence[str], retire: Sequence[str] = ()) -> Writes:
        """Remember a checkpoint, and return what is to be stored."""
        writes = dict.fromkeys(retire, b"")
        if anchors:
            key = keys.new_checkpoint(checkpoint.conversation)
            writes |= dict.fromkeys(anchors, key.encode())
            writes[key] = msgspec.json.encode(checkpoint)
        for name, value in writes.items():
            self._remembered.put(name, value, len(value) + KEY_BYTES)
        return writes

    def _in_memory(self, anchor: str) -> tuple[str, Checkpoint] | None:
        key = self._remembered.get(anchor)
        record = key and self._remembered.get(key.decode())
        return (anchor, _decode(record)) if record else None

    def _first(self, anchors: Sequence[str]) -> tuple[str, Checkpoint] | None:
        """The first of these anchors that is known, with its checkpoint."""
        stored = self._store.get(anchors)
        if stored is None:
            if found := next(filter(None, map(self._in_memory, anchors)), None):
                return found
            stored = self._read(anchors)
        for anchor in anchors:
            key = stored.get(anchor, self._remembered.get(anchor) or b"").decode()
            if key and (record := self._remembered.get(key) or self._read([key]).get(key)):
                return anchor, _decode(record)
        return None

    def _read(self, wanted: Sequence[str]) -> dict[str, bytes]:
        stored = self._store.get_patiently(wanted)
        if stored is None:
            raise Unreadable(Reason.STORE_DOWN)
        return stored


_decode = msgspec.json.Decoder(Checkpoint).decode


def _anchors_of(request: Request, position: int) -> list[str]:
    """The anchors that lead to the step at this position."""
    steps = request.history.steps
    step = steps[position]
    anchors = turn_anchors(request, step.key, step.turn, step.calls)
    if step is not steps[-1]:
        anchors = result_anchors(request, step) + anchors
    return [*anchors, _unanswered_anchor(request, steps[position - 1])]


def _unanswered_anchor(request: Request, live: Step) -> str:
    return keys.anchor("unanswered", live.chain, request.client.session)
