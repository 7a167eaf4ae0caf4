"""Every key in the store. They are part of its format: a key may be added, but never changed.

All that belongs to one conversation is under `ledger/CONVERSATION/`, except where it has to be found without knowing
the conversation: anchors, whose values lead there; grants; and originals, which conversations share.
"""

import re
import secrets

from headroom_core.hashing import fingerprint
from headroom_core.store.base import Shelf

PAUSED = f"{Shelf.KEPT}paused"
NOTES = f"{Shelf.KEPT}note/"
AUDITS = f"{Shelf.ORIGINALS}audit/"
USAGE = f"{Shelf.USAGE}"
REFUSALS = f"{Shelf.LEDGER}refusals/"
EVICTION = f"{Shelf.LEDGER}eviction"
"""Exists while a proxy is evicting, so that the others do not."""
ANCHORS = f"{Shelf.LEDGER}anchor/"
SESSIONS = f"{Shelf.LEDGER}session/"
LOOSE_CHECKPOINTS = f"{Shelf.LEDGER}ancestor/"
"""Version 0.1 kept every checkpoint here. Only its value says whose it is."""

_GRANTS = f"{Shelf.LEDGER}grant/"
_CONVERSATION = re.compile(f"(?:{Shelf.LEDGER}|{Shelf.ORIGINALS}(?:seen|audit)/)([0-9a-f]+)/")
_ORIGINAL = re.compile(f"(?:{Shelf.ORIGINALS}|{_GRANTS}[^/]+/)([^/]+)")


def terms(conversation: str) -> str:
    """A conversation's `Terms`."""
    return f"{Shelf.LEDGER}{conversation}/terms"


def entry(conversation: str, key: str) -> str:
    """An `Entry` of the ledger."""
    return f"{Shelf.LEDGER}{conversation}/{key}"


def accepted(conversation: str, key: str) -> str:
    """Exists once the provider has accepted that entry's edit."""
    return f"{Shelf.LEDGER}{conversation}/{key}/accepted"


def new_checkpoint(conversation: str) -> str:
    """A `Checkpoint`. An anchor holds its whole key."""
    return f"{Shelf.LEDGER}{conversation or 'ancestor'}/checkpoint/{secrets.token_hex(8)}"


def lease(conversation: str, kind: str) -> str:
    """A conversation's latest `Lease` of one kind."""
    return f"{Shelf.LEDGER}{conversation}/lease/{kind}"


def last_request(conversation: str, agent: str) -> str:
    """When one agent made its latest request in a conversation, through any proxy."""
    return f"{Shelf.LEDGER}{conversation}/last/{agent}"


def pause(conversation: str, agent: str) -> str:
    """The pause that one agent is in, if it counts towards a habit."""
    return f"{Shelf.LEDGER}{conversation}/pause/{agent}"


def habit(*kind_of_client: object) -> str:
    """A `Habit`."""
    return f"{Shelf.LEDGER}habit/{fingerprint(*kind_of_client)}"


def dispatch(chain: str, session: str) -> str:
    """The `Dispatch` of the latest request with this history: from one session, or from any if that is empty."""
    return f"{Shelf.LEDGER}sent/{chain}{session}"


def seen_page(conversation: str, page: str) -> str:
    """A run of the keys of the results in a history that the server holds."""
    return f"{Shelf.LEDGER}{conversation}/page/{page}"


def seen(conversation: str, key: str) -> str:
    """One of those results, as it was sent."""
    return f"{Shelf.ORIGINALS}seen/{conversation}/{key}"


def audit(conversation: str, name: str) -> str:
    """The texts of one request's changes."""
    return f"{AUDITS}{conversation}/{name}"


def anchor(*signs: object) -> str:
    """The key of the checkpoint that a response with these signs left; empty once the anchor is retired."""
    return f"{ANCHORS}{fingerprint(*signs)}"


def original(content_hash: str) -> str:
    """The text behind a marker."""
    return f"{Shelf.ORIGINALS}{content_hash}"


def grant(scope: str, content_hash: str) -> str:
    """Lets a conversation, or a client's session, retrieve an original. It holds the original's shape."""
    return f"{_GRANTS}{scope}/{content_hash}"


def resumed_by(session: str) -> str:
    """The id of the conversation that a client's session forked or resumed."""
    return f"{SESSIONS}{session}"


def begun(session: str) -> str:
    """Exists once a client's session has had a conversation, and holds the id of its latest."""
    return f"{SESSIONS}{session}/begun"


def refusals(*whose: object) -> str:
    """What a provider has refused to take from us, in one scope."""
    return f"{REFUSALS}{fingerprint(*whose)}"


def usage_from(at: float) -> str:
    """What sorts just before the keys of the manifests from this time on."""
    return f"{USAGE}{at:017.6f}"


def new_usage(at: float) -> str:
    """A `Manifest`. These keys sort by time."""
    return f"{usage_from(at)}-{secrets.token_hex(4)}"


def notes_of(project: str) -> str:
    """The prefix of a project's notes, each of which is under its id."""
    return f"{NOTES}{fingerprint(project)}/"


def conversation_in(key: str) -> str:
    """The id of the conversation that a key is under; empty if it is under none."""
    if found := _CONVERSATION.match(key):
        return found[1]
    return ""


def original_in(key: str) -> str:
    """The key of the original that a key holds or grants; empty for any other key."""
    if found := _ORIGINAL.fullmatch(key):
        return original(found[1])
    return ""


def scope_in(key: str) -> str:
    """The conversation or session that a grant is for; empty for any other key."""
    if key.startswith(_GRANTS):
        return key.removeprefix(_GRANTS).partition("/")[0]
    return ""


def is_terms(key: str) -> bool:
    """Whether a key holds a conversation's `Terms`."""
    return key.endswith("/terms") and key == terms(conversation_in(key))
