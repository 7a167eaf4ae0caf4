"""Promise 1: what was sent stays sent. Each decision is recorded before it is acted on, and the first one stands."""

import secrets
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from headroom_core.conversation.lineage import Owed
from headroom_core.memo import Memo
from headroom_core.store.base import Shelf
from headroom_core.store.guard import Guard
from headroom_core.usage.manifest import Line
from headroom_core.wire.shape import Tool

REMEMBERED_BYTES = 10 << 20
RENEW_AFTER_S = 3600
TERMS = "terms"


class Terms(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a conversation started with, and so keeps. One that we joined midway has none of it."""

    tools: Sequence[Tool] = ()
    server_keeps_tools: bool = False
    """A request that holds only new items need not declare them again."""
    stabilise: bool = False
    cache_key: str = ""
    project: str = ""
    recalls: bool = False


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """A decision about one slot, or about one assistant turn that had hidden rounds."""

    line: Line
    text: str | None = None
    """What goes out instead. None is a decision too: the original goes out."""
    abridged: bool = False
    targets: Sequence[str] = ()
    notes: Sequence[str] = ()
    owed: Sequence[Owed] = ()


def unedited(tool: str, reason: str) -> Entry:
    return Entry(Line(tool, "whole", reason))


@dataclass(eq=False)
class Conversation:
    id: str
    terms: Terms
    entries: dict[str, Entry] = field(default_factory=dict)
    weight: int = 1000
    renewed: float = 0.0
    """When all of its entries were last written."""

    def address(self, key: str) -> str:
        return f"{Shelf.LEDGER}{self.id}/{key}"


class Ledger:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._conversations: Memo[str, Conversation] = Memo(REMEMBERED_BYTES)

    def begin(self, terms: Terms) -> Conversation:
        return Conversation(secrets.token_hex(12), terms, renewed=time.time())

    def resume(self, conversation_id: str, terms_if_new: Terms) -> Conversation:
        if known := self._conversations.get(conversation_id):
            return known
        conversation = Conversation(conversation_id, terms_if_new)
        address = conversation.address(TERMS)
        if stored := self._guard.get([address]) or self._guard.attempt(self._encode(conversation, {}), {}):
            conversation.terms = msgspec.json.decode(stored[address], type=Terms)
            self._remember(conversation, {})
            return conversation
        # Its terms are in a store that is down. Under its own id, our guesses would later overwrite its entries.
        return self.begin(terms_if_new)

    def load(self, conversation: Conversation, keys: Collection[str], live: Collection[str]) -> dict[str, Entry]:
        """The entries that exist. Those of the live zone are always read, as another proxy may have withdrawn them."""
        entries = conversation.entries
        wanted = {conversation.address(key): key for key in [*live, *(key for key in keys if key not in entries)]}
        stored = self._guard.get([*wanted, conversation.address(TERMS)])
        if stored.pop(conversation.address(TERMS), None) is None and entries:
            conversation.renewed = 0.0  # The store has been emptied.
        self._remember(conversation, {wanted[address]: _decode(value) for address, value in stored.items()})
        return {key: entry for key in keys if (entry := entries.get(key))}

    def record(
        self, conversation: Conversation, decided: Mapping[str, Entry], beside: Mapping[str, bytes]
    ) -> dict[str, Entry]:
        """Write decisions along with what they depend on, and return those that stand."""
        stored = self._guard.attempt(self._encode(conversation, decided), beside)
        if stored is None:
            # A view is safe only if its entry and its original were written. An answer needs neither.
            safe = {key: _without_view(entry) for key, entry in decided.items()}
            standing = {key: conversation.entries.setdefault(key, entry) for key, entry in safe.items()}
            self._guard.insist(self._encode(conversation, standing) | dict(beside))
        else:
            standing = {key: _decode(stored[conversation.address(key)]) for key in decided}
        self._remember(conversation, standing)
        return standing

    def overwrite(self, conversation: Conversation, entries: Mapping[str, Entry]) -> dict[str, bytes]:
        """Remember entries in the place of any others, and return what is to be written to the store."""
        self._remember(conversation, entries)
        return self._encode(conversation, entries)

    def accept(self, conversation: Conversation, sent: Mapping[str, Entry]) -> dict[str, bytes]:
        """What to write once the provider has accepted these edits. Another request may have withdrawn them since."""
        marks = {_accepted(conversation, key): b"1" for key in sent}
        return marks | self.overwrite(conversation, sent) if sent else {}

    def withdraw(self, conversation: Conversation, sent: Mapping[str, Entry]) -> int:
        """Record as unedited those of these edits that the provider has never accepted."""
        accepted = self._guard.get([_accepted(conversation, key) for key in sent])
        withdrawn = {
            key: unedited(entry.line.tool, "rejected by the provider")
            for key, entry in sent.items()
            if _accepted(conversation, key) not in accepted
        }
        self._guard.insist(self.overwrite(conversation, withdrawn))
        return len(withdrawn)

    def forget(self, conversation: Conversation, keys: Collection[str]) -> None:
        """Trust only the store about edits whose request failed: the retry may go through another proxy."""
        for key in () if self._guard.down else keys:
            conversation.entries.pop(key, None)

    def renew(self, conversation: Conversation) -> bool:
        """Give a conversation in use a new lease, and refill a store that has lost it. True if that was due."""
        if time.time() - conversation.renewed < RENEW_AFTER_S:
            return False
        if self._guard.attempt(self._encode(conversation, dict(conversation.entries)), {}) is None:
            return False
        conversation.renewed = time.time()
        return True

    def _remember(self, conversation: Conversation, entries: Mapping[str, Entry]) -> None:
        new = [entry for key, entry in entries.items() if key not in conversation.entries]
        conversation.weight += sum(len(entry.text or "") + 600 for entry in new)
        conversation.entries.update(entries)
        self._conversations.put(conversation.id, conversation, conversation.weight)

    @staticmethod
    def _encode(conversation: Conversation, entries: Mapping[str, Entry]) -> dict[str, bytes]:
        values = {TERMS: conversation.terms, **entries}
        return {conversation.address(key): msgspec.json.encode(value) for key, value in values.items()}


_decode = msgspec.json.Decoder(Entry).decode


def _accepted(conversation: Conversation, key: str) -> str:
    return conversation.address(f"{key}/accepted")


def _without_view(entry: Entry) -> Entry:
    return entry if entry.line.action in ("whole", "answered") else unedited(entry.line.tool, "store down")
