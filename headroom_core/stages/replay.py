"""Replay: from the ledger's entries to the form of each slot, and from those to edits. It runs no compressor."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from headroom_core.compress.gates import MIN_BYTES
from headroom_core.conversation.ledger import Entry, Ledger, Trim, unedited
from headroom_core.conversation.seen import Form
from headroom_core.read.history import History, Slot, Step, is_unique
from headroom_core.stages.admission import Admitted
from headroom_core.tools import hidden_rounds, in_place
from headroom_core.usage.codes import Reason
from headroom_core.usage.manifest import Action
from headroom_core.wire.shape import Item
from headroom_core.wire.spans import dumps
from headroom_core.wire.splice import Edit, replace

TRIMMED = "/deep"
"""The end of the key of a slot's note."""
EXPANDED = "/whole"


@dataclass(frozen=True)
class Forms:
    """How each part of a request's history goes out."""

    entries: Mapping[str, Entry]
    """What the ledger has for this request, by key."""
    slots: Sequence[Form]
    trim_key: str
    trim: Trim
    undecided: Sequence[Slot] = ()
    """The slots that could be edited, and have no entry."""

    @cached_property
    def edits(self) -> list[tuple[Slot, Entry]]:
        """The slots whose entries may change the request."""
        return [(form.slot, form.entry) for form in self.slots if form.entry and form.entry.is_edit]


def _editable(admitted: Admitted) -> list[Slot]:
    """The slots that could ever be edited."""
    own_tools = admitted.tools.names
    recalls = admitted.conversation.terms.recalls
    return [
        slot
        for slot in admitted.request.history.slots
        if slot.size >= MIN_BYTES
        or slot.quotes_marker
        or (in_place.refused_calls(slot, own_tools) if slot.call else recalls)
    ]


def load(ledger: Ledger, admitted: Admitted, trim_key: str) -> Forms:
    """The forms that the ledger has for a request, under this trim."""
    history = admitted.request.history
    edited = admitted.checkpoint.edited
    editable = _editable(admitted)
    turn = history.live.number
    wanted = [slot.key for slot in editable if slot.turn != turn]
    wanted += edited.hidden
    if edited.trim:
        wanted.append(edited.trim)
    live = [slot.key for slot in editable if slot.turn == turn]
    if trim_key != edited.trim:
        live.append(trim_key)
    entries = ledger.load(admitted.conversation, wanted, live)
    _, trim = _standing_trim(admitted, trim_key, entries)
    if trim.results and admitted.request.is_whole:
        entries |= ledger.load(admitted.conversation, [key + TRIMMED for key in trim.results], ())
    return resolve(admitted, trim_key, entries, [slot for slot in editable if slot.key not in entries])


def resolve(admitted: Admitted, trim_key: str, entries: Mapping[str, Entry], undecided: Sequence[Slot] = ()) -> Forms:
    """The forms that follow from these entries.

    A view gives way to the original where the model could no longer make sense of it. The entry stays as it is, for
    forks in which it still can.
    """
    trim_key, trim = _standing_trim(admitted, trim_key, entries)
    trimmed = set(trim.results)
    expanded = set(trim.expanded)
    is_whole = admitted.request.is_whole
    terms = admitted.conversation.terms
    has_lost_tool = admitted.tools.refused or (bool(terms.tools) and not admitted.request.retrieval)
    forms: list[Form] = []
    shown: set[str] = set()
    for slot in admitted.request.history.slots:
        key = slot.key
        if key in trimmed and entries.get(key + TRIMMED, _NO_NOTE).text:
            key += TRIMMED
        entry = entries.get(key)
        if entry and entry.text is not None:
            lost_target = is_whole and not shown.issuperset(entry.targets)
            dangles = lost_target or key in expanded
            if dangles or (has_lost_tool and entry.line.hash):
                entry = unedited(entry.line.tool, Reason.TARGET_GONE if dangles else Reason.REJECTED)
                key = slot.key + EXPANDED
        shown.add(key)
        forms.append(Form(slot, entry, key))
    return Forms(entries, forms, trim_key, trim, undecided)


def edits(admitted: Admitted, forms: Forms) -> list[Edit]:
    """The edits that give a request these forms."""
    return [*_slot_edits(admitted.request.history, forms), *_turn_edits(admitted, forms), *_parent_edits(admitted)]


def hidden_turns(admitted: Admitted, forms: Forms) -> dict[Step, Entry]:
    """The steps of the request whose turns had hidden rounds."""
    if not admitted.checkpoint.edited.hidden:
        return {}
    return {step: forms.entries[step.key] for step in admitted.request.history.steps[1:] if step.key in forms.entries}


def thinking_saved(admitted: Admitted, forms: Forms) -> int:
    """How many tokens of thinking trims have left out of a whole history. Compaction takes the first of it away."""
    if not forms.trim.thinking:
        return 0
    turns = ((step, item) for step in admitted.request.history.steps for item in step.turn if item.thinking)
    first = next(turns, None)
    if first and is_left_out(*first, forms.trim.thinking[:1]):
        return forms.entries[forms.trim_key].line.before
    return 0


def thinking_keys(history: History) -> list[str]:
    """The keys by which a trim lists all of a history's thinking.

    A signature outlasts a compaction, so it is the key where it is a real one. Some services send none, or always
    the same. There the key is that of the step.
    """
    thinking = [(step, item.thinking.key, item) for step in history.steps for item in step.turn if item.thinking]
    counts = Counter(key for _, key, _ in thinking)
    return [key if counts[key] == 1 and any(map(is_unique, item.proofs)) else step.key for step, key, item in thinking]


def is_left_out(step: Step, item: Item, keys: Collection[str]) -> bool:
    """Whether an item of this step has thinking that these keys list."""
    return item.thinking is not None and (item.thinking.key in keys or step.key in keys)


_NO_NOTE = unedited("", "")


def _standing_trim(admitted: Admitted, trim_key: str, entries: Mapping[str, Entry]) -> tuple[str, Trim]:
    """The trim under this key, or the one before it if that has been withdrawn."""
    edited = admitted.checkpoint.edited
    for key in (trim_key, edited.trim):
        if key in entries and (trim := entries[key].trim):
            return key, trim
    return edited.trim, Trim(results=edited.deep)


def _slot_edits(history: History, forms: Forms) -> list[Edit]:
    found = []
    unflagged = set()  # The parts of one result share their error flag.
    for slot, entry in forms.edits:
        if entry.text is None:
            continue
        start = history.start_of(slot.item)
        node = slot.text.node
        found.append(Edit(start + node.start, start + node.end, dumps(entry.text)))
        if slot.text.unflag and entry.line.action is Action.ANSWERED:
            unflagged.add(slot.text.unflag.shifted(start))
    return [*found, *unflagged]


def _turn_edits(admitted: Admitted, forms: Forms) -> list[Edit]:
    """The edits that put hidden rounds back, and leave out the thinking that a trim took."""
    hidden = hidden_turns(admitted, forms)
    left_out = set(forms.trim.thinking)
    if not hidden and not left_out:
        return []
    history = admitted.request.history
    found = []
    for step in history.steps[1:]:
        if step in hidden:
            # A client recovers from a signature error by dropping all thinking.
            with_thinking = any(item.thinking and not is_left_out(step, item, left_out) for item in step.turn)
            found += hidden_rounds.restore(admitted.request, step, hidden[step], with_thinking=with_thinking)
            continue
        for index, item in enumerate(step.turn, step.first):
            if item.thinking and is_left_out(step, item, left_out):
                found += _without_thinking(history, index, item.thinking.removal)
    return found


def _without_thinking(history: History, index: int, removal: Sequence[Edit]) -> list[Edit]:
    if removal:
        start = history.start_of(index)
        return [edit.shifted(start) for edit in removal]
    if not index:
        return []
    before, item = history.spans(index - 1, 2)
    return [Edit(before.end, item.end, b"")]


def _parent_edits(admitted: Admitted) -> list[Edit]:
    """The edits that fit a request with only new items to a parent that had hidden rounds."""
    request = admitted.request
    on_server = admitted.checkpoint.on_server
    if request.is_whole or not request.envelope.parent:
        return []
    found = hidden_rounds.insert_owed(request, request.history.steps[0], on_server.owed)
    if on_server.upstream_id:
        found.append(replace(request.envelope.parent, dumps(on_server.upstream_id)))
    return found
