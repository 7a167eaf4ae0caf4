"""What an audit keeps of a request: the text of all that went out in a new form.

Manifests hold no text, so this is stored apart from them, on the originals' shelf. It expires, is evicted and is purged
as they are.
"""

from collections.abc import Sequence

import msgspec

from headroom_core.conversation import keys
from headroom_core.store.base import Store
from headroom_core.usage.manifest import Line, Manifest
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


def stored_changes(store: Store, manifest: Manifest) -> list[Change]:
    """A request's changes, as they were packed. There are none once they have expired."""
    if not manifest.audit:
        return []
    key = keys.audit(manifest.conversation, manifest.audit)
    return msgspec.json.decode(store.get([key]).get(key, b"[]"), type=list[Change])


def with_originals(store: Store, changes: Sequence[Change]) -> list[Change]:
    """These changes, with the originals that their markers lead to, as far as the store still has them."""
    wanted = {keys.original(change.line.hash): change.line.hash for change in changes if change.line.hash}
    found = {wanted[key]: text.decode() for key, text in store.get(wanted).items()} if wanted else {}
    return [
        msgspec.structs.replace(change, original=found.get(change.line.hash, change.original)) for change in changes
    ]
