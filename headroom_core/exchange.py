"""What the engine hands to whoever carries the bytes, and what it is told in return."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from headroom_core.cache import drift
from headroom_core.read.response import Response
from headroom_core.stages import refreshing
from headroom_core.stages.outgoing import Outgoing
from headroom_core.stages.refreshing import Refresh
from headroom_core.usage.manifest import Action, Line, Manifest
from headroom_core.wire.call import Call
from headroom_core.wire.reply import Usage
from headroom_core.wire.shape import Wire

__all__ = ["Change", "Ending", "Exchange", "Refresh"]


@dataclass(frozen=True)
class Ending:
    """How a request ended."""

    status: int
    """0 if no response came."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Those of the response, with their names in lower case."""
    error: bytes = b""
    """The body of a response that is no success."""
    usage: Usage | None = None
    """For a simulated request, the usage to record in the place of the response's own."""


@dataclass(frozen=True)
class Change:
    """One slot that goes out in a new form."""

    call: Call | None
    original: str
    sent: str
    line: Line


@dataclass(frozen=True)
class Exchange:
    """One request, from the moment that it is ready to be sent."""

    wire: Wire
    manifest: Manifest
    body: bytes
    """What to send. It is the client's own object if nothing was edited."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """The headers to set on the request."""
    response: Response | None = None
    """The reader to give the response to. There is none for a request that we could not read."""
    instead: Ending | None = None
    """If this is set, the request is not sent, and the client gets this error."""
    refresh: Refresh | None = None
    """Once the exchange is finished, the refresh to wait for. Before that, the one that it carries out."""
    outgoing: Outgoing | None = None

    @property
    def streams(self) -> bool:
        """Whether the client asked for a stream."""
        return self.outgoing is not None and self.outgoing.admitted.request.envelope.streams

    @property
    def owner(self) -> str:
        """The agent whose turn this is, as `Refresh.owner` names it. Chores are nobody's turn."""
        if not self.outgoing or not self.outgoing.admitted.is_turn:
            return ""
        return refreshing.owner_of(self.outgoing.admitted.request.client, self.manifest.conversation)

    def changes(self) -> list[Change]:
        """The slots that this request is the first to send in their form: new views and answers, and new notes."""
        if not self.outgoing:
            return []
        forms = self.outgoing.forms
        new = set(self.outgoing.live_edits)
        if self.outgoing.trims:
            new.update(forms.trim.new_results)
        changed = [(slot, entry) for slot, entry in forms.edits if entry.line.action is not Action.WHOLE]
        return [
            Change(slot.call, slot.content, entry.text or "", entry.line) for slot, entry in changed if slot.key in new
        ]

    def opening_texts(self) -> dict[str, str]:
        """The text of each axis on which drift is reported."""
        if not self.outgoing:
            return {}
        return drift.texts_of(self.outgoing.admitted.request)
