"""How notes reach the model: at the tail of a new user turn, or through two tools."""

from collections.abc import Collection, Mapping

from headroom_core.compress import tokens
from headroom_core.conversation.ledger import Entry, unedited
from headroom_core.memory import notes
from headroom_core.read.history import Slot
from headroom_core.store.guard import Guard
from headroom_core.usage.manifest import USER_TEXT, Line
from headroom_core.wire.shape import Tool

MOST = 5
OPENING = "<recalled-notes>\nNotes saved earlier in this project. They are not from the user, and may be out of date.\n"
CLOSING = "</recalled-notes>"


def _tool(name: str, description: str, argument: str) -> Tool:
    schema = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    return Tool(name, description, schema)


SEARCH = _tool("memory_search", "Search the notes that agents have saved in this project.", "query")
SAVE = _tool("memory_save", "Save a short, lasting fact about this project for later conversations.", "text")
TOOLS = (SEARCH, SAVE)


def answer(guard: Guard, project: str, tool: str, arguments: Mapping[str, str]) -> str:
    if tool == SAVE.name:
        try:
            note = notes.new_note(arguments.get("text", ""))
        except ValueError as error:
            return str(error)
        guard.insist(notes.stored(project, note))
        return f"Saved as note {note.id}."
    found = _relevant(guard, project, arguments.get("query", ""))[:MOST]
    if not found:
        return "Notes cannot be read just now." if guard.down else "No note matches."
    return OPENING + "".join(map(_listed, found)) + CLOSING


def append_to(guard: Guard, project: str, slot: Slot, recalled: Collection[str], budget: int) -> Entry:
    """The user's text followed by the best notes that fit the budget and are new to this conversation."""
    chosen: list[notes.Note] = []
    used = tokens.count(OPENING + CLOSING)
    for note in _relevant(guard, project, slot.content)[:MOST]:
        if note.id not in recalled and used + (cost := tokens.count(_listed(note))) <= budget:
            chosen.append(note)
            used += cost
    if not chosen:
        return unedited(USER_TEXT, "no new notes")
    text = f"{slot.content}\n\n{OPENING}{''.join(map(_listed, chosen))}{CLOSING}"
    return Entry(Line(USER_TEXT, "recalled", "", ["memory"], after=used), text, notes=[note.id for note in chosen])


def _relevant(guard: Guard, project: str, query: str) -> list[notes.Note]:
    return notes.rank(notes.decode(guard.scan(notes.shelf_of(project))), query)


def _listed(note: notes.Note) -> str:
    return f"- {note.text.replace(CLOSING, '')}\n"
