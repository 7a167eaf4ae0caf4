"""The API shapes. A request's shape is decided by its path and body, never by its host."""

from headroom_core.wire.anthropic import Anthropic
from headroom_core.wire.chat import Chat
from headroom_core.wire.gemini import Gemini
from headroom_core.wire.responses import Responses
from headroom_core.wire.shape import Wire

WIRES: tuple[Wire, ...] = (Anthropic(), Responses(), Chat(), Gemini())


def route_of(target: str) -> str:
    """A request's path, and of its query only the part that shapes the response: the rest may hold a key."""
    path, _, query = target.partition("?")
    return path.replace("%3A", ":") + ("?alt=sse" if "alt=sse" in query.split("&") else "")


def wire_for(route: str) -> Wire | None:
    """The shape of the requests on a route, if it is one that we edit."""
    return next((wire for wire in WIRES if wire.paths.search(route)), None)
