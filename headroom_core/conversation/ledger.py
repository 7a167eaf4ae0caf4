"""Promise 1: what was sent stays sent. Each decision is recorded before it is acted on, and the first one stands.

In the store, a sent edit is its entry, an accepted one has a mark beside that, and a withdrawn one is an entry that
says "unedited". Two requests can carry one edit. If the provider took either, its cache and its signatures cover the
edit, so an accepted edit is never withdrawn.
"""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from headroom_core.conversation import keys
from headroom_core.memo import Memo
from headroom_core.store.resilient import ResilientStore
from headroom_core.usage.codes import Reason
from headroom_core.usage.manifest import Action, Line, TrimVerdict
from headroom_core.usage.trial import Member
from headroom_core.wire.shape import LateForm, Tool

REMEMBERED_BYTES = 10 << 20
ENTRY_BYTES = 600
"""About what an entry takes in memory, beyond its text."""

type Writes = dict[str, bytes]
"""Values that are to be put in the store."""


class Terms(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a conversation started with, and so keeps. One that we joined midway has none of it."""

    tools: Sequence[Tool] = ()
    late: LateForm | None = None
    """How the tools are declared with the first marker. Without this they are there from the start."""
    tools_refused: bool = False
    """Version 0.2 found that the provider no longer takes them. A checkpoint says so now, for its own branch."""
    server_keeps_tools: bool = False
    """A request that holds only new items need not declare them again."""
    stabilise: bool = False
    cache_key: str = ""
    folder: str = ""
    """The project that reports file the conversation under."""
    project: str = ""
    """The project whose notes it shares, if memory was on."""
    recalls: bool = False
    member: Member | None = None
    """Its session's place in a trial."""

    @property
    def is_held_out(self) -> bool:
        """Whether a trial has it go through untouched."""
        return self.member is not None and self.member.held_out


class Owed(msgspec.Struct, frozen=True):
    """The result of a withheld call, which goes among the client's own results."""

    position: int
    result: str


class Trim(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that is trimmed from a history, by one trim and by those before it."""

    results: Sequence[str] = ()
    """The keys of the slots that are replaced with notes."""
    expanded: Sequence[str] = ()
    """The keys of the slots whose back-references give way to the original."""
    thinking: Sequence[str] = ()
    """The keys of the thinking that is left out."""
    verdict: TrimVerdict | None = None
    earlier_results: int = 0
    """How many of `results`, at its start, earlier trims took."""
    new_thinking_tokens: int = 0

    @property
    def new_results(self) -> Sequence[str]:
        return self.results[self.earlier_results :]


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """A decision about one slot, about an assistant turn that had hidden rounds, or about a trim."""

    line: Line
    text: str | None = None
    """What goes out instead. None is a decision too: the original goes out."""
    abridged: bool = False
    targets: Sequence[str] = ()
    """The keys of the results that its back-references point at."""
    notes: Sequence[str] = ()
    owed: Sequence[Owed] = ()
    quotes_marker: bool = False
    """The client's own text holds a marker, which the model should be able to follow."""
    trim: Trim | None = None

    @property
    def needs_tool(self) -> bool:
        """Whether the model has to have the retrieval tool from here on."""
        return bool(self.line.hash) or self.quotes_marker or self.line.action is Action.ANSWERED

    @property
    def is_edit(self) -> bool:
        """Whether it may change the request."""
        return self.line.action is not Action.WHOLE or self.quotes_marker


def unedited(tool: str, reason: str) -> Entry:
    """The decision to send a slot as the client did."""
    return Entry(Line(tool, Action.WHOLE, reason))


@dataclass(frozen=True)
class Conversation:
    """A lineage of requests, with one ledger."""

    id: str
    terms: Terms


def new_conversation(terms: Terms) -> Conversation:
    return Conversation(secrets.token_hex(12), terms)


@dataclass
class _Remembered:
    """What this process knows of one conversation's ledger, so that replay goes on while the store is down."""

    terms: Terms
    outages: int
    """How often the store had been down when we last looked."""
    entries: dict[str, Entry] = field(default_factory=dict)
    weight: int = ENTRY_BYTES
    lost_at: float = 0.0


_REMEMBERED: Memo[str, _Remembered] = Memo(REMEMBERED_BYTES)


class Ledger:
    """The decisions of every conversation: in the store, and the recent ones in memory too."""

    def __init__(self, store: ResilientStore) -> None:
        self._store = store
        self._remembered = _REMEMBERED.apart()

    def resume(self, conversation_id: str, stored_terms: bytes | None, terms_if_new: Terms) -> Conversation | None:
        """The conversation with this id, or None if only a store that is down could tell its terms."""
        remembered = self._remembered.get(conversation_id)
        if stored_terms:
            return Conversation(conversation_id, _decode_terms(stored_terms))
        if remembered:
            if not self._store.down:  # It has been emptied.
                remembered.outages = -1
            return Conversation(conversation_id, remembered.terms)
        address = keys.terms(conversation_id)
        stored = self._store.get_patiently([address])
        if not stored:
            stored = self._store.write({address: _encode(terms_if_new)}, {})
        if not stored:
            return None
        return Conversation(conversation_id, _decode_terms(stored[address]))

    def load(self, conversation: Conversation, wanted: Collection[str], live: Collection[str]) -> dict[str, Entry]:
        """The entries that exist. The `live` ones are always read, as another proxy may have withdrawn them."""
        entries = self._memory_of(conversation).entries
        missing = [key for key in wanted if key not in entries and key not in live]
        addresses = {keys.entry(conversation.id, key): key for key in (*missing, *live)}
        read = self._store.get_patiently if missing else self._store.get
        stored = (addresses and read(addresses)) or {}
        self._remember(conversation, {addresses[address]: _decode_entry(value) for address, value in stored.items()})
        return {key: entries[key] for key in (*wanted, *live) if key in entries}

    def record(self, conversation: Conversation, decided: Mapping[str, Entry], beside: Writes) -> dict[str, Entry]:
        """Write decisions along with what they depend on, and return those that stand.

        The terms are renewed even without a decision, which is how eviction knows that a conversation is in use.
        """
        standing = self.record_if_up(conversation, decided, beside)
        if standing is None:
            return self._record_in_memory(conversation, decided, beside)
        return standing

    def record_if_up(
        self, conversation: Conversation, decided: Mapping[str, Entry], beside: Writes
    ) -> dict[str, Entry] | None:
        """The same for decisions that can be made again later. If the store fails, nothing is kept of them."""
        stored = self._store.write(_entry_writes(conversation, decided), _terms_write(conversation) | beside)
        if stored is None:
            return None
        standing = {key: _decode_entry(stored[keys.entry(conversation.id, key)]) for key in decided}
        self._remember(conversation, standing)
        return standing

    def overwrite(self, conversation: Conversation, entries: Mapping[str, Entry]) -> Writes:
        """Remember entries in the place of any others, and return what is to be stored.

        That is not the terms: if the store has been emptied, it is their absence that tells the next request.
        """
        self._remember(conversation, entries)
        return _entry_writes(conversation, entries)

    def accept(self, conversation: Conversation, sent: Mapping[str, Entry]) -> Writes:
        """What to store once the provider has accepted these edits. Another request may have withdrawn them since."""
        if not sent:
            return {}
        marks = {keys.accepted(conversation.id, key): b"1" for key in sent}
        return marks | self.overwrite(conversation, sent)

    def withdraw(self, conversation: Conversation, sent: Mapping[str, Entry]) -> int:
        """Withdraw those of these edits that the provider is known never to have accepted. Returns how many."""
        if not sent:
            return 0
        marks = self._store.get_patiently([keys.accepted(conversation.id, key) for key in sent])
        if marks is None:
            return 0
        unaccepted = [key for key in sent if keys.accepted(conversation.id, key) not in marks]
        withdrawn = {key: unedited(sent[key].line.tool, Reason.REJECTED) for key in unaccepted}
        self._store.put_or_queue(self.overwrite(conversation, withdrawn))
        return len(withdrawn)

    def forget(self, conversation: Conversation, failed: Collection[str]) -> None:
        """Trust only the store about edits whose request failed: the retry may go through another proxy."""
        if self._store.down:
            return
        entries = self._memory_of(conversation).entries
        for key in failed:
            entries.pop(key, None)

    def lost_at(self, conversation: Conversation, now: float) -> float:
        """When we last noticed that the store may have lost a conversation's records: it was down, or emptied."""
        memory = self._memory_of(conversation)
        if memory.outages != self._store.outages:
            memory.outages = self._store.outages
            memory.lost_at = now
        return memory.lost_at

    def _record_in_memory(
        self, conversation: Conversation, decided: Mapping[str, Entry], beside: Writes
    ) -> dict[str, Entry]:
        """A view is safe only if its entry and its original were written. An answer needs neither."""
        entries = self._memory_of(conversation).entries
        standing = {}
        for key, entry in decided.items():
            if entry.is_edit and entry.line.action is not Action.ANSWERED:
                entry = unedited(entry.line.tool, Reason.STORE_DOWN)
            standing[key] = entries.setdefault(key, entry)
        self._store.put_or_queue(_terms_write(conversation) | self.overwrite(conversation, standing) | beside)
        return standing

    def _memory_of(self, conversation: Conversation) -> _Remembered:
        return self._remembered.setdefault(
            conversation.id, _Remembered(conversation.terms, self._store.outages), ENTRY_BYTES
        )

    def _remember(self, conversation: Conversation, entries: Mapping[str, Entry]) -> None:
        memory = self._memory_of(conversation)
        new = [entry for key, entry in entries.items() if key not in memory.entries]
        memory.terms = conversation.terms
        memory.weight += sum(len(entry.text or "") + ENTRY_BYTES for entry in new)
        memory.entries.update(entries)
        # A conversation that has outgrown the memory is dropped from it, and what it still uses is read again.
        self._remembered.put(conversation.id, memory, memory.weight)


_encode = msgspec.json.encode
_decode_entry = msgspec.json.Decoder(Entry).decode
_decode_terms = msgspec.json.Decoder(Terms).decode


def _entry_writes(conversation: Conversation, entries: Mapping[str, Entry]) -> Writes:
    return {keys.entry(conversation.id, key): _encode(entry) for key, entry in entries.items()}


def _terms_write(conversation: Conversation) -> Writes:
    return {keys.terms(conversation.id): _encode(conversation.terms)}
