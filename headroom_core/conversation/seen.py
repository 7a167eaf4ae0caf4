"""What the model can already see: the earlier results, as they were sent. Back-references point only at these."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from headroom_core.compress.context import Seen
from headroom_core.memo import Memo
from headroom_core.read.history import Slot
from headroom_core.stages.plan import Plan
from headroom_core.store.base import Shelf
from headroom_core.store.guard import Guard

REMEMBERED_CHARS = 4 << 20


@dataclass
class _Results:
    """Those of one conversation. Each keeps the index that the compressors build on it."""

    by_key: dict[str, Seen] = field(default_factory=dict)
    views: dict[str, str | None] = field(default_factory=dict)
    stored: set[str] = field(default_factory=set)
    weight: int = 0


class Sight:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._conversations: Memo[str, _Results] = Memo(REMEMBERED_CHARS)

    def before(self, plan: Plan) -> list[Seen]:
        """All that precede the live zone, here or on the server."""
        history = plan.request.history
        steps = history.visible
        held = () if plan.request.is_whole or steps[0].compacts else plan.ancestor.seen
        earlier = [slot for step in steps[:-1] for slot in step.slots]
        return self._on_server(plan.conversation.id, held) + self.of_slots(plan, earlier)

    def of_slots(self, plan: Plan, slots: Sequence[Slot]) -> list[Seen]:
        conversation, forms = plan.conversation.id, plan.forms
        results, found = self._results(conversation), []
        for slot in slots:
            if slot.call is None:
                continue
            seen, entry = results.by_key.get(slot.key), forms.get(slot.key)
            view = entry.text if entry else None
            if seen is None or results.views.get(slot.key) != view or seen.turn != slot.turn:
                text, abridged = slot.content if view is None else view, bool(entry and entry.abridged)
                seen = results.by_key[slot.key] = Seen(
                    slot.key, slot.call, text, slot.turn, slot.text.is_error, abridged, view is not None
                )
                results.views[slot.key] = view
                results.stored.discard(slot.key)
                results.weight += len(text) + 500
            found.append(seen)
        self._conversations.put(conversation, results, min(results.weight, REMEMBERED_CHARS))
        return found

    def hand_down(self, plan: Plan, seen: Sequence[Seen]) -> dict[str, bytes]:
        """What to write so that `before` finds these after a restart."""
        conversation = plan.conversation.id
        results = self._results(conversation)
        new = [each for each in seen if each.key not in results.stored]
        results.stored.update(each.key for each in new)
        return {_address(conversation, each.key): msgspec.json.encode(each) for each in new}

    def _on_server(self, conversation: str, keys: Sequence[str]) -> list[Seen]:
        """The results in a history that the server holds, as far as we still have them."""
        results = self._results(conversation)
        missing = [_address(conversation, key) for key in keys if key not in results.by_key]
        for value in self._guard.get(missing).values() if missing else ():
            seen = msgspec.json.decode(value, type=Seen)
            results.by_key[seen.key] = seen
            results.stored.add(seen.key)
            results.weight += len(seen.text) + 500
        self._conversations.put(conversation, results, min(results.weight, REMEMBERED_CHARS))
        return [results.by_key[key] for key in keys if key in results.by_key]

    def _results(self, conversation: str) -> _Results:
        return self._conversations.get(conversation) or _Results()


def _address(conversation: str, key: str) -> str:
    return f"{Shelf.ORIGINALS}seen/{conversation}/{key}"
