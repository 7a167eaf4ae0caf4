"""What there is to tell of a request: its edits, retrievals and trim, a large miss, or that it was a refresh."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum

import msgspec

from headroom_core.cache.model import missed_tokens
from headroom_core.conversation.audit import Change
from headroom_core.conversation.originals import HASH
from headroom_core.tools.retrieve import RETRIEVE
from headroom_core.usage.accounts import Account
from headroom_core.usage.manifest import THINKING, USER_TEXT, Action, Manifest
from headroom_mitm.audit import words
from headroom_mitm.report.wording import EXPENSES, dollars, printable

LARGE_MISS_TOKENS = 10_000


class Topic(StrEnum):
    """What an event is."""

    OMISSION = "omission"
    """An edit that left something out."""
    REFORMATTING = "reformatting"
    RETRIEVAL = "retrieval"
    ADDITION = "addition"
    """The model was given our tool, or notes."""
    TRIM = "trim"
    REFRESH = "refresh"
    MISS = "miss"


class AuditEvent(msgspec.Struct, frozen=True, omit_defaults=True):
    """One entry of an audit."""

    at: float
    topic: Topic
    title: str
    detail: str
    changes: Sequence[Change] = ()
    agent: str = ""
    """Whose request it was, unless the main agent's."""


def events_of(manifest: Manifest, changes: Sequence[Change], account: Account) -> Iterator[AuditEvent]:
    """The events of a request that made these changes."""
    at = manifest.at
    if manifest.refresh:
        yield AuditEvent(at, Topic.REFRESH, "Cache refresh", words.refresh(manifest, account))
        return
    missed = missed_tokens(manifest.previous_input, manifest.usage[0]) if manifest.usage else 0
    if account.misses and missed >= LARGE_MISS_TOKENS:
        cost = f", for {dollars(sum(account.expenses[cause] for cause in account.misses))}" if account.price else ""
        causes = " and ".join(EXPENSES[cause] for cause in account.misses)
        yield AuditEvent(at, Topic.MISS, causes, f"{missed:,} tokens had to be sent at full price again{cost}")
    if manifest.trim:
        yield AuditEvent(at, Topic.TRIM, "Trim", words.trim(manifest), list(filter(_is_by_trim, changes)))
    for change in changes:
        if not _is_by_trim(change):
            yield AuditEvent(at, _topic_of(change), heading(change), words.edit(change.line), [change])
    if manifest.declares_late:
        yield AuditEvent(at, Topic.ADDITION, f"The model was given {RETRIEVE.name}", "it can now ask for originals")


def with_source(event: AuditEvent, headings: Mapping[str, str]) -> AuditEvent:
    """An event that, if it is a retrieval, names the result that was asked for. `headings` go by their hashes."""
    if event.topic is Topic.RETRIEVAL and (asked := HASH.search(event.title)) and asked[0] in headings:
        return msgspec.structs.replace(event, detail=f"{event.detail}, from {headings[asked[0]]}")
    return event


def heading(change: Change) -> str:
    """What a change was made to."""
    if change.line.tool == THINKING:
        return "The model's earlier reasoning"
    if change.line.tool == USER_TEXT:
        return "Your own message"
    return printable(f"{change.line.tool}: {change.subject}".removesuffix(": "))


def _is_by_trim(change: Change) -> bool:
    """A trim also makes a result whole again if that pointed at one which went."""
    return change.line.action in (Action.TRIMMED, Action.WHOLE)


def _topic_of(change: Change) -> Topic:
    line = change.line
    if line.action is Action.SHORTENED:
        return Topic.OMISSION if line.hash else Topic.REFORMATTING
    return Topic.RETRIEVAL if line.tool == RETRIEVE.name else Topic.ADDITION
