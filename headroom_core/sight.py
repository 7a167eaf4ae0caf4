"""What the model can already see: the earlier results, as they were sent. Back-references point only at these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from headroom_core.compress.context import Seen
from headroom_core.history import Slot
from headroom_core.ledger import Entry
from headroom_core.memo import Memo
from headroom_core.store.base import Shelf
from headroom_core.store.guard import Guard

REMEMBERED_CHARS = 4 << 20
HANDED_DOWN = 400


@dataclass
class _Results:
    """Those of one conversation. Each keeps the index that the compressors build on it."""

    by_key: dict[str, Seen] = field(default_factory=dict)
    edited: set[str] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)
    weight: int = 0


class Sight:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._conversations: Memo[str, _Results] = Memo(REMEMBERED_CHARS)

    def of_slots(self, conversation: str, slots: Sequence[Slot], sent: Mapping[str, Entry]) -> list[Seen]:
        """`sent` has the entries of the slots that go out edited."""
        results, found = self._results(conversation), []
        for slot in slots:
            if slot.call is None:
                continue
            seen, entry = results.by_key.get(slot.key), sent.get(slot.key)
            if seen is None or (entry is not None) != (slot.key in results.edited):
                text, abridged = (entry.text or "", entry.abridged) if entry else (slot.content, False)
                seen = results.by_key[slot.key] = Seen(slot.key, slot.call, text, 0, slot.text.is_error, abridged)
                (results.edited.add if entry else results.edited.discard)(slot.key)
                results.stored.discard(slot.key)
                results.weight += len(text) + 500
            seen.turn = slot.turn
            found.append(seen)
        self._conversations.put(conversation, results, min(results.weight, REMEMBERED_CHARS))
        return found

    def on_server(self, conversation: str, keys: Sequence[str]) -> list[Seen]:
        """The results in a history that the server holds, as far as we still have them."""
        results = self._results(conversation)
        missing = [_address(conversation, key) for key in keys if key not in results.by_key]
        for value in self._guard.get(missing).values() if missing else ():
            seen = msgspec.json.decode(value, type=Seen)
            results.by_key[seen.key] = seen
            results.stored.add(seen.key)
            results.weight += len(seen.text) + 500
        self._conversations.put(conversation, results, min(results.weight, REMEMBERED_CHARS))
        return [seen for key in keys if (seen := results.by_key.get(key))]

    def hand_down(self, conversation: str, seen: Sequence[Seen]) -> dict[str, bytes]:
        """What to write so that `on_server` finds these after a restart."""
        results = self._results(conversation)
        new = [each for each in seen if each.key not in results.stored]
        results.stored.update(each.key for each in new)
        return {_address(conversation, each.key): msgspec.json.encode(each) for each in new}

    def _results(self, conversation: str) -> _Results:
        return self._conversations.get(conversation) or _Results()


def _address(conversation: str, key: str) -> str:
    return f"{Shelf.ORIGINALS}seen/{conversation}/{key}"
