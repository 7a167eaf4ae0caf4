"""A tool call, the same in every API shape."""

from typing import Any

import msgspec


class Call(msgspec.Struct, frozen=True, omit_defaults=True):
    """The model's request to run a tool."""

    id: str
    name: str
    arguments: Any
    """Parsed JSON, usually an object; plain text for a free-form tool such as Codex's `exec`."""
    by_program: bool = False
    """Code that runs at the provider made the call and will parse its result."""
    hosted: bool = False
    """The provider ran the tool itself, so the client owes no result."""
