"""What the engine hands to whoever carries the bytes, and what it is told in return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from headroom_core.cache import drift
from headroom_core.conversation.audit import Change
from headroom_core.read.response import Response
from headroom_core.stages import changes
from headroom_core.stages.outgoing import Outgoing
from headroom_core.stages.refreshing import Refresh
from headroom_core.usage.codes import Reason
from headroom_core.usage.manifest import Manifest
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
    owner: str = ""
    """The agent whose turn this is, as `Refresh.owner` names it. Chores are nobody's turn."""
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
    def halt(self) -> Reason | None:
        """Why it could get no new edits."""
        return self.outgoing.admitted.halt if self.outgoing else None

    @property
    def may_lose(self) -> bool:
        """Whether its new views may leave something out."""
        return self.outgoing is not None and self.outgoing.admitted.may_lose

    @property
    def calls(self) -> Sequence[Call]:
        """The calls that its new results answer."""
        return self.outgoing.admitted.request.history.live.calls if self.outgoing else ()

    def changes(self) -> list[Change]:
        """All that this request is the first to send in a changed form."""
        return changes.of(self.outgoing, self.response) if self.outgoing else []

    def opening_texts(self) -> dict[str, str]:
        """The text of each axis on which drift is reported."""
        if not self.outgoing:
            return {}
        return drift.texts_of(self.outgoing.admitted.request)
