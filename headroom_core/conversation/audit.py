"""What an audit keeps of a request: the text of all that went out in a new form.

Manifests hold no text, so this is stored apart from them, on the originals' shelf. It expires, is evicted and is purged
as they are.
"""

from collections.abc import Sequence

import msgspec

from headroom_core.usage.manifest import Line
from headroom_core.wire.call import Call
from headroom_core.wire.spans import dumps

SUBJECT_KEYS = ("command", "cmd", "pattern", "file_path", "path", "url")
SUBJECT_CHARS = 500


class Change(msgspec.Struct, frozen=True, omit_defaults=True):
    """One text that the model got in another form than the client gave it."""

    line: Line
    subject: str
    """The command of its call, or whatever else that was about."""
    sent: str
    original: str | None = None
    """None if it is no longer known."""


def subject_of(call: Call | None) -> str:
    """A call's command, or whatever else it was about, on one line."""
    if call is None or not call.arguments:
        return ""
    subject = call.arguments
    if isinstance(subject, dict) and "hash" not in subject:
        subject = next((subject[key] for key in SUBJECT_KEYS if key in subject), subject)
    text = subject if isinstance(subject, str) else dumps(subject).decode()
    words = " ".join(text[:SUBJECT_CHARS].split())
    return words + "…" if len(text) > SUBJECT_CHARS else words


def packed(changes: Sequence[Change]) -> bytes:
    """A request's changes as they are stored. An original that a marker leads to is in the store already."""
    return msgspec.json.encode(
        [msgspec.structs.replace(change, original=None) if change.line.hash else change for change in changes]
    )
