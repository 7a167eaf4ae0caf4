"""How notes reach the model: at the tail of a new user turn, or through two tools."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from headroom_core.compress import tokens
from headroom_core.conversation import keys
from headroom_core.conversation.ledger import Entry, unedited
from headroom_core.memory import notes
from headroom_core.store.resilient import ResilientStore
from headroom_core.usage.codes import Reason
from headroom_core.usage.manifest import USER_TEXT, Action, Line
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


@dataclass(frozen=True)
class Notebook:
    """The notes of one project."""

    store: ResilientStore
    project: str

    def answer(self, tool: str, arguments: Mapping[str, str]) -> str:
        """The result of a call to one of `TOOLS`."""
        if tool == SAVE.name:
            return self._save(arguments.get("text", ""))
        found = self._relevant(arguments.get("query", ""))
        if found:
            return _listed(found)
        if self.store.down:
            return "Notes cannot be read just now."
        return "No note matches."

    def append_to(self, prompt: str, recalled: Collection[str], budget: int) -> Entry:
        """The user's text followed by the best notes that fit the budget and have not been recalled yet."""
        chosen: list[notes.Note] = []
        used = tokens.count(OPENING + CLOSING)
        for note in self._relevant(prompt):
            cost = tokens.count(_line_of(note))
            if note.id not in recalled and used + cost <= budget:
                chosen.append(note)
                used += cost
        if not chosen:
            return unedited(USER_TEXT, Reason.NO_NEW_NOTES)
        line = Line(USER_TEXT, Action.RECALLED, compressors=["memory"], after=used)
        return Entry(line, f"{prompt}\n\n{_listed(chosen)}", notes=[note.id for note in chosen])

    def _save(self, text: str) -> str:
        try:
            note = notes.new_note(text)
        except ValueError as error:
            return str(error)
        self.store.put_or_queue(notes.stored(self.project, note))
        return f"Saved as note {note.id}."

    def _relevant(self, query: str) -> list[notes.Note]:
        stored = self.store.scan(keys.notes_of(self.project)) or []
        return notes.rank(notes.decode(stored), query)[:MOST]


def _listed(found: list[notes.Note]) -> str:
    return OPENING + "".join(map(_line_of, found)) + CLOSING


def _line_of(note: notes.Note) -> str:
    return f"- {note.text.replace(CLOSING, '')}\n"
