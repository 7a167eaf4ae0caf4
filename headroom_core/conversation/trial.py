"""Which sessions are in a trial, and in which group. A session is drawn once, whichever proxy sees it first."""

import random
import secrets

import msgspec

from headroom_core.read.client import Client
from headroom_core.store.base import Shelf, Store
from headroom_core.store.resilient import ResilientStore
from headroom_core.usage.trial import Member, Trial

KEY = f"{Shelf.KEPT}trial"
"""The latest `Trial`."""


def latest_in(store: Store) -> Trial | None:
    stored = store.get([KEY])
    return msgspec.json.decode(stored[KEY], type=Trial) if stored else None


def save(store: Store, trial: Trial) -> None:
    """Start or end a trial, for every proxy on this store."""
    store.write(put={KEY: msgspec.json.encode(trial)})


def member_for(
    store: ResilientStore, stored_trial: bytes | None, client: Client, *, is_new_session: bool
) -> Member | None:
    """The place of a conversation that this client is opening; None if it is in no trial."""
    if not stored_trial:
        return None
    trial = msgspec.json.decode(stored_trial, type=Trial)
    if trial.ended:
        return None
    drawn = Member(trial.id, secrets.token_hex(8), held_out=random.random() < trial.share)
    if not client.session:
        return drawn
    key = _member_key(trial.id, client.session)
    # A subagent, or what follows a compaction, keeps to its session, which may be older than the trial.
    may_draw = is_new_session and not client.subagent
    standing = store.write({key: msgspec.json.encode(drawn)}, {}) if may_draw else store.get([key])
    if not standing:
        return None
    return msgspec.json.decode(standing[key], type=Member)


def share_with_session(member: Member | None, client: Client) -> dict[str, bytes]:
    """What to store so that the subagents of a forked or resumed session are in its group."""
    if not member or not client.session:
        return {}
    return {_member_key(member.trial, client.session): msgspec.json.encode(member)}


def _member_key(trial: str, session: str) -> str:
    return f"{Shelf.LEDGER}trial/{trial}/{session}"
