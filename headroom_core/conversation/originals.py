"""Originals, and who may have them: a hash resolves only where it was issued, whatever a marker in the text says."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from headroom_core.conversation import keys
from headroom_core.conversation.ledger import Conversation, Entry, Writes
from headroom_core.read.history import Slot
from headroom_core.read.request import Request
from headroom_core.store.resilient import ResilientStore

HASH = re.compile(r"\b[0-9a-f]{24}\b")


class Original(NamedTuple):
    """The text behind a marker, with the shape that learning counts it under."""

    text: str
    shape: str


def addresses(request: Request, conversation: Conversation, hashes: Iterable[str]) -> list[str]:
    """The keys of all that makes these markers resolve."""
    found = []
    for each in hashes:
        found += [keys.original(each), *(keys.grant(scope, each) for scope in _own_scopes(request, conversation))]
    return found


def issue(request: Request, conversation: Conversation, forms: Iterable[tuple[Slot, Entry]]) -> Writes:
    """What to store so that the markers in these slots resolve."""
    scopes = _own_scopes(request, conversation)
    writes = {}
    for slot, entry in forms:
        if entry.line.hash:
            writes[keys.original(entry.line.hash)] = slot.content.encode()
            writes |= {keys.grant(scope, entry.line.hash): entry.line.shape.encode() for scope in scopes}
    return writes


def share_with_session(request: Request, conversation: Conversation) -> Writes:
    """What to store so that the subagents of a forked or resumed session can follow the conversation's markers."""
    if not request.client.session or request.client.subagent:
        return {}
    return {keys.resumed_by(request.client.session): conversation.id.encode()}


def _own_scopes(request: Request, conversation: Conversation) -> list[str]:
    """A parent and its subagents share a session."""
    return [scope for scope in (conversation.id, request.client.session) if scope]


class Originals:
    """The originals that one request may ask for."""

    def __init__(
        self, store: ResilientStore, request: Request, conversation: Conversation, entries: Mapping[str, Entry]
    ) -> None:
        self._store = store
        self._request = request
        self._conversation = conversation
        self._entries = entries

    def find(self, content_hash: str) -> Original | None:
        """The original with this hash. The client resends its originals, so most need no store."""
        for slot in self._request.history.slots:
            if slot.hash == content_hash and slot.key in self._entries:
                return Original(slot.content, self._entries[slot.key].line.shape)
        grants = [keys.grant(scope, content_hash) for scope in self._scopes()]
        stored = self._store.get_patiently([keys.original(content_hash), *grants]) or {}
        text = stored.get(keys.original(content_hash))
        shapes = [stored[grant] for grant in grants if grant in stored]
        if text is None or not shapes:
            return None
        return Original(text.decode(), shapes[0].decode())

    def _scopes(self) -> list[str]:
        session = self._request.client.session
        if not session:
            return [self._conversation.id]
        resumed = self._store.get([keys.resumed_by(session)]) or {}
        return [self._conversation.id, session, *(value.decode() for value in resumed.values())]
