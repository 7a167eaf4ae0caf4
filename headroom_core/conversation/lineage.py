"""A conversation is a lineage: a request belongs with the newest response that it shows signs of.

Each response leaves a `Checkpoint`, and anchors that lead to it. Nothing else identifies a conversation.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from headroom_core.conversation import keys
from headroom_core.conversation.checkpoint import Checkpoint, decoded, encoded
from headroom_core.conversation.ledger import Writes
from headroom_core.hashing import digest
from headroom_core.memo import Memo
from headroom_core.read.history import Step, is_unique
from headroom_core.read.request import Request
from headroom_core.store.resilient import ResilientStore
from headroom_core.usage.codes import Reason
from headroom_core.wire.call import Call
from headroom_core.wire.shape import Item
from headroom_core.wire.spans import Unreadable

STEPS_SEARCHED = 64
REMEMBERED_BYTES = 2 << 20
KEY_BYTES = 400
"""About what a key takes in memory, beyond its value."""

DISTINCT_REPLY_CHARS = 200
"""A reply of this length is taken to occur in no other session."""

_TIMESTAMP = re.compile(r"\d{13}")
_REMEMBERED: Memo[str, bytes] = Memo(REMEMBERED_BYTES)


class Ancestor(NamedTuple):
    """The newest response that a request shows signs of."""

    checkpoint: Checkpoint = Checkpoint()
    later_steps: Sequence[Step] = ()
    """The steps that follow the one with that response. We saw none of their turns."""
    new_anchors: Writes = {}  # noqa: RUF012
    """What to store if only the words of a reply led to it, since the next reply in those words takes their anchor."""

    def conversation_of(self, request: Request) -> str:
        """The id of a request's conversation, if it has one yet. One that the user gives wins."""
        if request.client.conversation and not request.precedes_conversation:
            return request.client.conversation
        return self.checkpoint.conversation


class _Found(NamedTuple):
    """An anchor, with the key and the checkpoint that it leads to."""

    anchor: str
    key: bytes
    checkpoint: Checkpoint


def response_anchor(session: str, response_id: str) -> str:
    """The anchor of a response's id, which counts only within its session unless it looks random."""
    return keys.anchor("response", response_id, "" if is_unique(response_id) else session)


def unanswered_anchor(request: Request) -> str:
    """The anchor of a request until its response is recorded. A client keeps the part of an interrupted turn."""
    return _unanswered_anchor(request, request.history.live)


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
    if not (anchors or session or calls):  # Then only their system prompts tell apart two forks with the same reply.
        anchors.append(keys.anchor("turn", key, bool(request.tools), [digest(n.raw) for n in request.system_prompt]))
    anchors += [keys.anchor("turn", key, session, bool(request.tools)), keys.anchor("turn", key)]
    anchors += call_anchors(calls)
    repeatable = [call for call in calls if session and not is_unique(call.id)]
    return anchors + [keys.anchor("call", call.id, call.name, call.arguments, session) for call in repeatable]


def reply_anchors(request: Request, mark: str, turn: Sequence[Item]) -> list[str]:
    """The anchor of a turn that is only text, which may be all that an agent's compaction keeps of its history."""
    client = request.client
    if not client.session or any(item.calls for item in turn):
        return []
    if sum(len(item.said) for item in turn) >= DISTINCT_REPLY_CHARS:
        return [keys.anchor("reply", mark)]
    return [keys.anchor("reply", mark, client.session, client.subagent)]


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
        self._remembered = _REMEMBERED.apart()

    def by_response(self, session: str, response_id: str) -> Checkpoint | None:
        """The checkpoint of the response with this id."""
        anchor = response_anchor(session, response_id)
        found = self._in_memory(anchor) or self._first([anchor])
        return found and found.checkpoint

    def by_history(self, request: Request) -> Ancestor:
        """The newest response that the request's history shows signs of; an empty one if there is none."""
        steps = request.history.steps
        newest = len(steps) - 1
        if not newest:
            return Ancestor()
        if found := self._in_memory(_anchors_of(request, newest)[0]):
            return Ancestor(found.checkpoint)
        # The oldest turn too: a client that rewrites its old results changes the hash of every turn after them.
        positions = dict.fromkeys([*range(newest, max(newest - STEPS_SEARCHED, 0), -1), 1])
        places: dict[str, int] = {}
        for position in positions:
            for anchor in _anchors_of(request, position):
                places.setdefault(anchor, position)
        found = self._first(list(places))
        if not found:
            return Ancestor()
        step = steps[places[found.anchor]]
        is_by_words = found.anchor in reply_anchors(request, step.mark, step.turn)
        lasting = turn_anchors(request, step.key, step.turn, step.calls) if is_by_words else []
        return Ancestor(found.checkpoint, steps[places[found.anchor] + 1 :], dict.fromkeys(lasting, found.key))

    def hand_down(self, checkpoint: Checkpoint, anchors: Sequence[str], retire: Sequence[str] = ()) -> Writes:
        """Remember a checkpoint, and return what is to be stored."""
        writes = dict.fromkeys(retire, b"")
        if anchors:
            key = keys.new_checkpoint(checkpoint.conversation)
            writes |= dict.fromkeys(anchors, key.encode())
            writes[key] = encoded(checkpoint)
        for name, value in writes.items():
            self._remembered.put(name, value, len(value) + KEY_BYTES)
        return writes

    def _in_memory(self, anchor: str) -> _Found | None:
        key = self._remembered.get(anchor) or b""
        record = self._remembered.get(key.decode())
        return _Found(anchor, key, decoded(record)) if record else None

    def _first(self, anchors: Sequence[str]) -> _Found | None:
        """The first of these anchors that is known, with its checkpoint."""
        stored = self._store.get(anchors)
        if stored is None:
            if found := next(filter(None, map(self._in_memory, anchors)), None):
                return found
            stored = self._read(anchors)
        for anchor in anchors:
            key = stored.get(anchor, self._remembered.get(anchor) or b"").decode()
            if key and (record := self._remembered.get(key) or self._read([key]).get(key)):
                return _Found(anchor, key.encode(), decoded(record))
        return None

    def _read(self, wanted: Sequence[str]) -> dict[str, bytes]:
        stored = self._store.get_patiently(wanted)
        if stored is None:
            raise Unreadable(Reason.STORE_DOWN)
        return stored


def _anchors_of(request: Request, position: int) -> list[str]:
    """The anchors that lead to the step at this position."""
    steps = request.history.steps
    step = steps[position]
    anchors = turn_anchors(request, step.key, step.turn, step.calls)
    if step is not steps[-1]:
        anchors = result_anchors(request, step) + anchors
    anchors.append(_unanswered_anchor(request, steps[position - 1]))
    if position == 1:  # Anywhere else the same words may be another turn's.
        anchors += reply_anchors(request, step.mark, step.turn)
    return anchors


def _unanswered_anchor(request: Request, live: Step) -> str:
    return keys.anchor("unanswered", live.chain, request.client.session)
