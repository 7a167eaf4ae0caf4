"""Notes in the store, and their ranking. They never expire, and no project sees another's."""

import re
import sqlite3
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import pairwise

import msgspec

from headroom_core.conversation import keys
from headroom_core.hashing import fingerprint

MAX_CHARS = 2000
QUERY_WORDS = 200
# A shared word that says nothing about the subject does not make a note relevant.
STOP_WORDS = frozenset(
    """a about all also an and any are as at be but by can could do does for from get had has have how i if in into is
    it its just let me my no not now of on or our out please should so some that the their them then there these they
    this to up us use was we were what when where which who why will with would you your""".split()  # noqa: SIM905
)
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]{3,}")


class Note(msgspec.Struct, frozen=True):
    """A short, lasting fact about a project."""

    id: str
    text: str
    at: float


def new_note(text: str) -> Note:
    """A note with this text. Its id follows from its text, so saving it again adds nothing."""
    text = " ".join(text.split())
    if re.search("[\ud800-\udfff]", text):
        raise ValueError("A note has to be UTF-8 text.")
    if not 0 < len(text) <= MAX_CHARS:
        raise ValueError(f"A note needs between 1 and {MAX_CHARS:,} characters; this one has {len(text):,}.")
    return Note(fingerprint(text)[:8], text, time.time())


def stored(project: str, note: Note) -> dict[str, bytes]:
    """What to store for a note."""
    return {keys.notes_of(project) + note.id: msgspec.json.encode(note)}


def decode(items: Iterable[tuple[str, bytes]]) -> list[Note]:
    """The notes among a store's keys and values."""
    return [msgspec.json.decode(value, type=Note) for _, value in items]


def rank(notes: Sequence[Note], query: str) -> list[Note]:
    """The notes that share a word with the query, best first by SQLite's BM25."""
    words = [word for word in dict.fromkeys(re.findall(r"[^\W_]+", _spaced(query).lower())) if word not in STOP_WORDS]
    if not notes or not words:
        return []
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE notes USING fts5(text, tokenize = 'porter unicode61')")
        db.executemany("INSERT INTO notes (rowid, text) VALUES (?, ?)", enumerate(_spaced(note.text) for note in notes))
        any_word = " OR ".join(f'"{word}"' for word in words[:QUERY_WORDS])
        found = db.execute("SELECT rowid FROM notes WHERE notes MATCH ? ORDER BY rank, rowid", (any_word,))
        return [notes[row] for (row,) in found]


def _spaced(text: str) -> str:
    """Chinese and Japanese do not mark their words, so each pair of characters counts as one."""
    return _UNSPACED.sub(lambda run: f" {' '.join(map(''.join, pairwise(run[0])))} ", text)
