"""The sessions in a store, and the audit of one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import msgspec

from headroom_core.conversation import audit, usage_records
from headroom_core.conversation.audit import Change
from headroom_core.store.base import Store
from headroom_core.usage.manifest import Action, Line, Manifest
from headroom_core.usage.prices import Price
from headroom_core.usage.savings import Accountant
from headroom_mitm.audit.events import Event, events_of, heading, with_source


@dataclass
class Session:
    """The requests of one session of a client, with those of its subagents, oldest first."""

    id: str
    user: str
    store: Store
    manifests: list[Manifest] = field(default_factory=list)

    @property
    def client(self) -> str:
        return self.manifests[0].client

    @property
    def project(self) -> str:
        return next((manifest.project for manifest in self.manifests if manifest.project), "")

    @property
    def requests(self) -> list[Manifest]:
        """The client's requests that a model answered."""
        return [each for each in self.manifests if each.billed and each.succeeded and not each.refresh]

    @property
    def last_active(self) -> float:
        return (self.requests or self.manifests)[-1].at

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
            elif manifest.billed and manifest.succeeded:
                place = (manifest.conversation, manifest.parent)
                twin = told.get(place)
                told[place] = manifest
                if twin and manifest.parent and twin.lines == manifest.lines and not manifest.hidden:
                    yield msgspec.structs.replace(manifest, lines=(), trim=None, audit="", declares_late=False)
                else:
                    yield manifest


def id_of(manifest: Manifest) -> str:
    """The client's own id for its session, or else ours for the conversation."""
    return manifest.session or manifest.conversation


def sessions_in(store: Store, user: str, prefix: str = "") -> list[Session]:
    """The sessions whose ids begin with a prefix, which is in lower case."""
    found: dict[tuple[str, str], Session] = {}
    for manifest in usage_records.manifests(store):
        name = id_of(manifest)
        if name and name.lower().startswith(prefix):
            key = (manifest.client, name)  # Two clients may choose the same id.
            if key not in found:
                found[key] = Session(name, user, store)
            found[key].manifests.append(manifest)
    return [session for session in found.values() if session.requests]


def events_in(session: Session, prices: Mapping[str, Price]) -> Iterator[Event]:
    """All that there is to tell of a session, in order."""
    accountant = Accountant(prices)
    subagents: dict[str, int] = {}
    headings: dict[str, str] = {}
    for manifest in session.once_each():
        if manifest.subagent:
            subagents.setdefault(manifest.conversation, len(subagents) + 1)
        number = subagents.get(manifest.conversation)
        changes = audit.stored_changes(session.store, manifest) or _without_texts(_changed_lines(manifest))
        changes = audit.with_originals(session.store, changes)
        headings |= {change.line.hash: heading(change) for change in changes}
        for event in events_of(manifest, changes, accountant.account_of(manifest)):
            yield msgspec.structs.replace(with_source(event, headings), agent=f"subagent {number}" if number else "")


def _changed_lines(manifest: Manifest) -> list[Line]:
    return [line for line in (*manifest.lines, *manifest.hidden) if line.action is not Action.WHOLE]


def _without_texts(lines: Iterable[Line]) -> list[Change]:
    return [Change(line, subject="", sent="") for line in lines]
