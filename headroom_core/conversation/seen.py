"""What the model can already see: the earlier results, as they were sent. Back-references point only at these.

Where the server holds the history, the results are stored, and a checkpoint lists their keys. So that the list does
not grow with every turn, each full run of keys is stored once, as a page, and the checkpoint names the page.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import batched

import msgspec

from headroom_core.compress.context import Seen
from headroom_core.conversation import keys
from headroom_core.conversation.ledger import Entry, Writes
from headroom_core.hashing import fingerprint
from headroom_core.memo import Memo
from headroom_core.read.history import Slot
from headroom_core.store.resilient import ResilientStore

REMEMBERED_CHARS = 3 << 20
RESULT_CHARS = 500
"""About what a result takes in memory, beyond its text."""
PAGE_KEYS = 16
PAGE = "page:"


class Form(msgspec.Struct, frozen=True, gc=False):
    """How a slot goes out."""

    slot: Slot
    entry: Entry | None
    key: str
    """What back-references to it hold. It is the slot's own key only while the slot has its first form."""


@dataclass
class _Results:
    """The results that a conversation's latest request showed. Each keeps the index that compressors build on it."""

    by_key: dict[str, Seen] = field(default_factory=dict)
    views: dict[str, str | None] = field(default_factory=dict)
    pages: dict[str, Sequence[str]] = field(default_factory=dict)
    stored: set[str] = field(default_factory=set)
    """The results and pages that the store has as they are here."""
    weight: int = 0


_CONVERSATIONS: Memo[str, _Results] = Memo(REMEMBERED_CHARS)


class SeenResults:
    """A cache of the results of recent conversations."""

    def __init__(self, store: ResilientStore) -> None:
        self._store = store
        self._conversations = _CONVERSATIONS.apart()

    def of_forms(self, conversation: str, forms: Iterable[Form]) -> list[Seen]:
        """The tool results among these slots."""
        results = self._results(conversation)
        found = []
        for form in forms:
            slot = form.slot
            if slot.call is None:
                continue
            entry = form.entry
            key = form.key
            view = entry.text if entry else None
            seen = results.by_key.get(key)
            if seen is None or seen.turn != slot.turn or results.views.get(key) != view:
                text = slot.content if view is None else view
                abridged = entry is not None and entry.abridged
                seen = Seen(key, slot.call, text, slot.turn, slot.text.is_error, abridged, changed=view is not None)
                self._add(conversation, results, seen)
                results.views[key] = view
                results.stored.discard(key)
            found.append(seen)
        return found

    def on_server(self, conversation: str, listed: Sequence[str]) -> list[Seen]:
        """The results that a checkpoint lists, as far as we still have them."""
        results = self._results(conversation)
        unread = {keys.seen_page(conversation, name): name for name in listed if _is_unread_page(name, results)}
        for address, value in self._read(unread).items():
            results.pages[unread[address]] = msgspec.json.decode(value, type=list[str])
            results.stored.add(unread[address])
        wanted = [key for name in listed for key in results.pages.get(name, (name,))]
        missing = [keys.seen(conversation, key) for key in wanted if key not in results.by_key]
        loaded = {seen.key: seen for seen in map(_decode, self._read(missing).values())}
        for seen in loaded.values():
            self._add(conversation, results, seen)
        results.stored.update(loaded)
        return [results.by_key[key] for key in wanted if key in results.by_key]

    def hand_down(self, conversation: str, seen: Sequence[Seen]) -> tuple[list[str], Writes]:
        """The list of these results for a checkpoint, and what to store so that `on_server` finds them."""
        results = self._results(conversation)
        writes = {}
        for each in seen:
            if each.key not in results.stored:
                writes[keys.seen(conversation, each.key)] = msgspec.json.encode(each)
        listed: list[str] = []
        for run in batched([each.key for each in seen], PAGE_KEYS):
            if len(run) < PAGE_KEYS:
                listed += run
                break
            name = _page_name(run)
            listed.append(name)
            results.pages[name] = run
            if name not in results.stored:
                writes[keys.seen_page(conversation, name)] = msgspec.json.encode(run)
        results.stored.update(listed, (each.key for each in seen))
        return listed, writes

    def store_again(self, conversation: str) -> None:
        """Have the next `hand_down` write all of a conversation's results, so that none expires."""
        self._results(conversation).stored.clear()

    def keep_only(self, conversation: str, seen: Sequence[Seen]) -> None:
        """Forget a conversation's other results, once they are many. Compaction and trims leave such behind."""
        results = self._results(conversation)
        if len(results.by_key) <= len(seen) * 1.25 + PAGE_KEYS:
            return
        kept = _Results()
        for each in seen:
            self._add(conversation, kept, each)
            kept.views[each.key] = results.views.get(each.key)
        kept.stored = results.stored & kept.by_key.keys()

    def _add(self, conversation: str, results: _Results, seen: Seen) -> None:
        results.by_key[seen.key] = seen
        results.weight += len(seen.text) + RESULT_CHARS
        # The latest conversation stays, however large: its context window bounds it.
        self._conversations.put(conversation, results, min(results.weight, REMEMBERED_CHARS))

    def _read(self, addresses: Iterable[str]) -> dict[str, bytes]:
        wanted = list(addresses)
        if not wanted:
            return {}
        return self._store.get(wanted) or {}

    def _results(self, conversation: str) -> _Results:
        return self._conversations.setdefault(conversation, _Results(), RESULT_CHARS)


_decode = msgspec.json.Decoder(Seen).decode


@lru_cache(1024)
def _page_name(run: tuple[str, ...]) -> str:
    return PAGE + fingerprint(run)[:12]


def _is_unread_page(name: str, results: _Results) -> bool:
    return name.startswith(PAGE) and name not in results.pages
