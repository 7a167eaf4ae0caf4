"""Parsing the items of a history that have not been read yet, and grouping them into steps and slots."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from headroom_core.digest import digest, fingerprint
from headroom_core.read.history import History, Origin, Slot, Step, identity_of, mark_of
from headroom_core.wire.call import Call
from headroom_core.wire.shape import Item, Text, Wire
from headroom_core.wire.spans import document


def completed(history: History, wire: Wire, origin: Origin) -> History:
    node = history.node
    known_end = history.spans(len(history.items) - 1, 1)[0].end if history.items else None
    for span in node.elements(known_end) if node.is_array else [node]:
        history.items.append(wire.item(document(span.raw)))
        history.offsets.append(span.start - node.start)
    _extend(history.steps, history.items, wire, origin)
    history.slots = [slot for step in history.steps for slot in step.slots]
    return history


def _extend(steps: list[Step], items: list[Item], wire: Wire, origin: Origin) -> None:
    repeats = Counter(slot.identity for step in steps for slot in step.slots)
    position = steps[-1].first + len(steps[-1].turn) + len(steps[-1].rest) if steps else 0
    while position < len(items) or not steps:
        turn = _run(items, position, assistant=True) if steps else []
        rest = _run(items, position + len(turn), assistant=False)
        if steps:
            calls = [call for item in turn for call in item.calls]
            mark = mark_of(wire, calls, turn)
            key = fingerprint(steps[-1].chain, mark)
            step = Step(position, steps[-1].number + 1, turn, rest, calls, mark, key, key)
        else:
            step = Step(0, origin.turn, turn, rest, origin.calls, origin.mark, origin.chain, origin.chain)
        steps.append(step)
        for index, text, call in _texts(steps):
            content = text.node.value.encode()
            content_hash = digest(content)
            identity = fingerprint(identity_of(call) if call else step.mark, content_hash)
            key = fingerprint(identity, repeats[identity]) if identity in repeats else identity
            repeats[identity] += 1
            step.slots.append(Slot(text, index, step.number, call, content_hash, len(content), identity, key))
            step.chain = fingerprint(step.chain, content_hash)
        position += len(turn) + len(rest)


def _run(items: list[Item], start: int, *, assistant: bool) -> list[Item]:
    end = start
    while end < len(items) and (items[end].role == "assistant") == assistant:
        end += 1
    return items[start:end]


def _texts(steps: list[Step]) -> Iterator[tuple[int, Text, Call | None]]:
    """The last step's texts, each with its item's index and its call."""
    step = steps[-1]
    by_id = {call.id: call for call in step.calls if call.id}
    unanswered = list(step.calls)
    named = call = None
    for index, item in enumerate(step.rest, step.first + len(step.turn)):
        for text in item.texts:
            if text.call is not named:  # The parts of one result share this object.
                named = call = text.call
                if named and named.id in by_id:
                    call = by_id[named.id]
                elif named:
                    call = _find_call(named, unanswered, steps)
            yield index, text, call


def _find_call(named: Call, unanswered: list[Call], steps: list[Step]) -> Call:
    """A result without the id of one of this turn's calls answers the next of that name, or is late."""
    for position, call in enumerate(unanswered):
        if call.name == named.name and not (call.id and named.id):
            return Call(named.id, call.name, unanswered.pop(position).arguments)
    earlier = chain.from_iterable(step.calls for step in reversed(steps))
    return next((call for call in earlier if call.id and call.id == named.id), named)
