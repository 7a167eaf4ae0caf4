"""Originals, and who may have them: a hash resolves only where it was issued, whatever a marker in the text says."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from headroom_core.conversation.ledger import Conversation
from headroom_core.read.history import Slot
from headroom_core.read.request import Request
from headroom_core.store.base import Shelf
from headroom_core.store.guard import Guard
from headroom_core.usage.manifest import Line

HASH = re.compile(r"\b[0-9a-f]{24}\b")


class Original(NamedTuple):
    text: str
    shape: str


def address(content_hash: str) -> str:
    return f"{Shelf.ORIGINALS}{content_hash}"


def issue(request: Request, conversation: Conversation, lines: Iterable[tuple[Slot, Line]]) -> dict[str, bytes]:
    """What to write so that the markers in these slots resolve."""
    items = {}
    for slot, line in lines:
        if line.hash:
            items[address(line.hash)] = slot.content.encode()
            items |= dict.fromkeys(_grants(request, conversation, line.hash), line.shape.encode())
    return items


def find(guard: Guard, request: Request, conversation: Conversation, content_hash: str) -> Original | None:
    # The client resends its originals, so most retrievals need no store.
    resent = next((slot for slot in request.history.slots if slot.hash == content_hash), None)
    if resent and (entry := conversation.entries.get(resent.key)):
        return Original(resent.content, entry.line.shape)
    grants = _grants(request, conversation, content_hash)
    stored = guard.get([address(content_hash), *grants])
    text = stored.pop(address(content_hash), None)
    return Original(text.decode(), next(iter(stored.values())).decode()) if text is not None and stored else None


def _grants(request: Request, conversation: Conversation, content_hash: str) -> list[str]:
    """A parent and its subagents share the client's session."""
    scopes = filter(None, (conversation.id, request.client.session))
    return [f"{Shelf.LEDGER}grant/{scope}/{content_hash}" for scope in scopes]
