"""A tool call, the same in every API shape."""

from typing import Any

import msgspec


class Call(msgspec.Struct, frozen=True):
    id: str
    name: str
    arguments: Any
    """Parsed JSON, usually an object; plain text for a free-form tool such as Codex's `exec`."""
