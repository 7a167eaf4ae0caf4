"""A tool call, the same in every API shape."""

from typing import Any

import msgspec


class Call(msgspec.Struct, frozen=True):
    id: str
    name: str
    arguments: Any
    """Parsed JSON, usually an object; plain text for a free-form tool such as Codex's `exec`."""
    by_program: bool = False
    """Code that runs at the provider made the call and will parse its result."""
