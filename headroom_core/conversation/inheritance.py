"""Conversations that were begun before a proxy's names counted as users.

They are in the single user's part of the store, and have to be replayed from there. Nothing says whose each was, so it
goes to the first user who continues it, and from then on to no other.
"""

from collections.abc import Mapping

import msgspec

from headroom_core.conversation import keys
from headroom_core.read.client import identify
from headroom_core.store import users
from headroom_core.store.base import Shelf, Store

_BEGUN_BEFORE = f"{Shelf.KEPT}inherited"
_HEIRS = f"{Shelf.KEPT}heir/"


def with_own_session(headers: Mapping[str, str], heir: str) -> Mapping[str, str]:
    """A request's headers, with a session id that only this heir can have. To the engine that looks like a fork.

    Heirs share one part of the store, and a session may retrieve all that was shortened in it.
    """
    header = identify(headers).program.session_header
    if not headers.get(header):
        return headers
    return {**headers, header: msgspec.json.encode([heir, headers[header]]).decode()}


class Inheritance:
    """Those conversations, and who has each. Making one, and `claim`, may raise `StoreError`."""

    def __init__(self, store: Store) -> None:
        self._directory = users.directory(store)
        self._heirs: dict[str, str] = {}
        stored = self._directory.get([_BEGUN_BEFORE])
        if not stored:
            begun = [keys.conversation_in(key) for key, _, _ in store.records(Shelf.LEDGER) if keys.is_terms(key)]
            stored = self._directory.write(add={_BEGUN_BEFORE: msgspec.json.encode(begun)})
        listed = msgspec.json.decode(stored[_BEGUN_BEFORE], type=list[str])
        alive = store.describe([keys.terms(conversation) for conversation in listed])
        self.conversations = frozenset(keys.conversation_in(terms.key) for terms in alive)

    def claim(self, conversation: str, name: str) -> bool:
        """Whether this user may continue one of the single user's conversations."""
        if conversation not in self.conversations:
            return False
        if conversation not in self._heirs:
            key = _HEIRS + conversation
            self._heirs[conversation] = self._directory.write(add={key: name.encode()})[key].decode()
        return self._heirs[conversation] == name
