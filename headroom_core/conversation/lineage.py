"""A conversation is a lineage: a request belongs with the newest response that it shows signs of.

Each response leaves an `Ancestor`, and anchors that lead to it. Nothing else identifies a conversation.
"""

import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Literal

import msgspec

from headroom_core.digest import fingerprint
from headroom_core.memo import Memo
from headroom_core.read.history import Origin, Step, is_unique
from headroom_core.read.request import Request
from headroom_core.store.base import Shelf
from headroom_core.store.guard import Guard
from headroom_core.usage.manifest import Share
from headroom_core.wire.call import Call
from headroom_core.wire.shape import Item

STEPS_SEARCHED = 64
REMEMBERED_BYTES = 4 << 20
_TIMESTAMP = re.compile(r"\d{13}")


class Owed(msgspec.Struct, frozen=True):
    """The result of a withheld call, which goes among the client's own results."""

    position: int
    result: str


class Ancestor(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a request hands down to those that follow it."""

    conversation: str = ""
    chain: str = ""
    at: float = 0.0
    input_tokens: int = 0
    carried: Sequence[Share] = ()
    betas: Mapping[str, Sequence[str]] = {}
    prints: Mapping[str, tuple[str, str]] = {}
    deep: Sequence[str] = ()
    """Keys of the slots that have deep edits."""
    hidden: Sequence[str] = ()
    """Keys of the turns that had hidden rounds."""
    notes: Sequence[str] = ()
    hints: Literal["", "accepted", "refused"] = ""
    """What the provider made of our cache hints. Once it has accepted them, no later error is put down to them."""
    # The rest is for a request that holds only new items.
    origin: Origin = Origin()
    seen: Sequence[str] = ()
    upstream_id: str = ""
    owed: Sequence[Owed] = ()


def response_anchor(session: str, response_id: str) -> str:
    return _anchor("response", response_id, "" if is_unique(response_id) else session)


def unanswered_anchor(session: str, chain: str) -> str:
    """Stands only until the response is recorded. A client keeps the part of a turn that was interrupted."""
    return _anchor("unanswered", chain, session)


def call_anchors(calls: Iterable[Call]) -> list[str]:
    """Those that hold in any session."""
    return [_anchor("call", call.id) for call in calls if is_unique(call.id)]


def turn_anchors(request: Request, key: str, turn: Sequence[Item], calls: Sequence[Call]) -> list[str]:
    """The most particular first: a fork has a new session, and compaction leaves only the ids."""
    session, proofs = request.client.session, next((item.proofs for item in turn if item.proofs), ())
    anchors = [_anchor("proof", proof) for proof in proofs if is_unique(proof)]
    anchors += [_anchor("turn", key, session, bool(request.tools)), _anchor("turn", key)]
    anchors += call_anchors(calls)
    repeatable = [call for call in calls if session and not is_unique(call.id)]
    return anchors + [_anchor("call", call.id, call.name, call.arguments, session) for call in repeatable]


def result_anchors(request: Request, step: Step) -> list[str]:
    """Gemini CLI invents its ids, and writes its first message anew on resume. Its results stay, ids included."""
    slots = () if request.wire.names_calls else step.slots
    return [_anchor("result", slot.identity) for slot in slots if slot.call and _TIMESTAMP.search(slot.call.id)]


def _anchor(*parts: object) -> str:
    return f"{Shelf.LEDGER}anchor/{fingerprint(*parts)}"


class Lineage:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._remembered: Memo[str, bytes] = Memo(REMEMBERED_BYTES)

    def by_response(self, session: str, response_id: str) -> Ancestor | None:
        return self._find(iter([response_anchor(session, response_id)]))

    def by_history(self, request: Request) -> Ancestor | None:
        return None if len(request.history.steps) < 2 else self._find(_anchors(request))

    def hand_down(self, ancestor: Ancestor, anchors: Sequence[str], retire: Sequence[str] = ()) -> dict[str, bytes]:
        """Remember an ancestor, and return what is to be written to the store."""
        key = f"{Shelf.LEDGER}ancestor/{secrets.token_hex(12)}"
        items = {key: msgspec.json.encode(ancestor)} if anchors else {}
        items |= dict.fromkeys(anchors, key.encode()) | dict.fromkeys(retire, b"")
        for name, value in items.items():
            self._remembered.put(name, value, len(value) + 400)
        return items

    def _find(self, anchors: Iterator[str]) -> Ancestor | None:
        newest = next(anchors)
        if found := self._first([newest], {}):
            return found
        candidates = [newest, *anchors]
        stored = self._guard.get(candidates)
        return self._first(candidates, stored)

    def _first(self, anchors: Sequence[str], stored: Mapping[str, bytes]) -> Ancestor | None:
        for anchor in anchors:
            if key := (stored[anchor] if anchor in stored else self._remembered.get(anchor) or b"").decode():
                record = self._remembered.get(key) or self._guard.get([key]).get(key)
                return msgspec.json.decode(record, type=Ancestor) if record else None
        return None


def _anchors(request: Request) -> Iterator[str]:
    steps, session = request.history.steps, request.client.session
    pairs = list(pairwise(steps))
    # The oldest turn too: a client that rewrites its old results changes the hash of every turn after them.
    for before, step in [*reversed(pairs[-STEPS_SEARCHED:]), pairs[0]]:
        yield from result_anchors(request, step) if step is not steps[-1] else ()
        yield from turn_anchors(request, step.key, step.turn, step.calls)
        yield unanswered_anchor(session, before.chain)
