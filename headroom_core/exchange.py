"""What the engine hands to whoever carries the bytes: the request to send, and a reader for its response."""

from dataclasses import dataclass, field

from headroom_core.read.response import Response
from headroom_core.stages.plan import Plan
from headroom_core.usage.manifest import Manifest


@dataclass
class Exchange:
    manifest: Manifest
    body: bytes
    """The client's own object if nothing was edited."""
    headers: dict[str, str] = field(default_factory=dict)
    """To be set on the request."""
    # Both are None for a request that goes through untouched.
    plan: Plan | None = None
    response: Response | None = None
