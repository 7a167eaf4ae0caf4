"""The sessions in a store, and the audit of one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from headroom_core.conversation import audit, keys
from headroom_core.conversation.audit import Change
from headroom_core.store.base import Store
from headroom_core.usage.manifest import Action, Line, Manifest
from headroom_core.usage.prices import Price
from headroom_core.usage.savings import Accountant
from headroom_mitm.audit.events import AuditEvent, events_of, heading, with_source


class _Label(msgspec.Struct, gc=False):
    """As much of a manifest as says whose it is. Most in a store need not be read any further."""

    at: float
    client: str
    session: str = ""
    conversation: str = ""
    billed: bool = True
    refresh: bool = False
    status: int = 0


@dataclass
class StoredSession:
    """The requests of one session of a client, with those of its subagents."""

    id: str
    client: str
    user: str
    store: Store
    records: list[bytes] = field(default_factory=list)
    last_active: float = 0.0
    """When a model last answered the client."""

    @cached_property
    def manifests(self) -> list[Manifest]:
        """Oldest first."""
        return [manifest for _, manifest in _readable(self.records, Manifest)]

    @property
    def project(self) -> str:
        return next((manifest.project for manifest in self.manifests if manifest.project), "")

    @property
    def requests(self) -> list[Manifest]:
        """The client's requests that a model answered."""
        return list(filter(_is_answered, self.manifests))

    @property
    def held_out(self) -> bool:
        return any(manifest.member and manifest.member.held_out for manifest in self.manifests)

    def lines(self) -> list[Line]:
        """What was done to its results and its reasoning, each thing once."""
        return [line for manifest in self.once_each() for line in _changed_lines(manifest)]

    def once_each(self) -> Iterator[Manifest]:
        """Its refreshes and answered requests, each without the edits and the trim that an earlier one had made.

        A retry, or a side request, goes on from the same request as its twin, and carries the same new edits.
        """
        told: dict[tuple[str, str], Manifest] = {}
        for manifest in self.manifests:
            if manifest.refresh:
                yield manifest
            elif _is_answered(manifest):
                place = (manifest.conversation, manifest.parent)
                twin = told.get(place)
                told[place] = manifest
                if twin and manifest.parent and twin.lines == manifest.lines and not manifest.hidden:
                    yield msgspec.structs.replace(manifest, lines=(), trim=None, audit="", declares_late=False)
                else:
                    yield manifest


def id_of(manifest: Manifest | _Label) -> str:
    """The client's own id for its session, or else ours for the conversation."""
    return manifest.session or manifest.conversation


def sessions_in(store: Store, user: str) -> list[StoredSession]:
    """The sessions in which a model has answered."""
    found: dict[tuple[str, str], StoredSession] = {}
    for record, label in _readable((value for _, value in store.scan(keys.USAGE)), _Label):
        key = (id_of(label), label.client)  # Two clients may choose the same id.
        session = found.get(key) or found.setdefault(key, StoredSession(*key, user, store))
        session.records.append(record)
        if _is_answered(label):
            session.last_active = label.at
    return [session for session in found.values() if session.id and session.last_active]


def events_in(session: StoredSession, prices: Mapping[str, Price]) -> Iterator[AuditEvent]:
    """All that there is to tell of a session, in order."""
    accountant = Accountant(prices)
    subagents: dict[str, str] = {}
    headings: dict[str, str] = {}
    for manifest in session.once_each():
        agent = ""
        if manifest.subagent:
            agent = subagents.setdefault(manifest.conversation, f"subagent {len(subagents) + 1}")
        changes = audit.stored_changes(session.store, manifest) or _without_texts(_changed_lines(manifest))
        changes = audit.with_originals(session.store, changes)
        headings |= {change.line.hash: heading(change) for change in changes}
        for event in events_of(manifest, changes, accountant.account_of(manifest)):
            yield msgspec.structs.replace(with_source(event, headings), agent=agent)


def _readable[T](records: Iterable[bytes], kind: type[T]) -> Iterator[tuple[bytes, T]]:
    """Each record with what it says, unless it is damaged."""
    decode = msgspec.json.Decoder(kind).decode
    for record in records:
        try:
            yield record, decode(record)
        except ValueError:
            continue


def _is_answered(request: Manifest | _Label) -> bool:
    return request.billed and not request.refresh and 200 <= request.status < 300


def _changed_lines(manifest: Manifest) -> list[Line]:
    return [line for line in (*manifest.lines, *manifest.hidden) if line.action is not Action.WHOLE]


def _without_texts(lines: Iterable[Line]) -> list[Change]:
    return [Change(line, subject="", sent="") for line in lines]
