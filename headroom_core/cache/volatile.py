"""Values in a system prompt or in tools that are likely to change, and so to cost the whole cache. We only warn."""

import base64
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

import orjson

from headroom_core.read.request import Request
from headroom_core.wire.spans import Node

SAMPLE_CHARS = 8


def _jwt(text: str) -> None:
    if "alg" not in orjson.loads(base64.urlsafe_b64decode(text.partition(".")[0] + "==")):
        raise ValueError


# A pattern finds candidates; a real parser, which raises ValueError, has the last word.
KINDS: dict[str, tuple[re.Pattern[str], Callable[[str], object]]] = {
    "a UUID": (re.compile(r"\b\w{8}(?:-\w{4}){3}-\w{12}\b"), uuid.UUID),
    "a JWT": (re.compile(r"(?<![\w-])eyJ[\w-]++\.[\w-]++\.[\w-]*"), _jwt),
    "a timestamp": (re.compile(r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d)?"), datetime.fromisoformat),
    "a hex digest": (re.compile(r"\b(?:[0-9a-fA-F]{64}|[0-9a-fA-F]{40}|[0-9a-fA-F]{32})\b"), bytes.fromhex),
}


class VolatileWatch:
    """Warns once for each client, place and kind of value."""

    def __init__(self) -> None:
        self._warned: set[tuple[str, str, str]] = set()

    def warnings_for(self, request: Request) -> list[str]:
        """The warnings about a first request that have not been given yet."""
        tools = [request.envelope.tools] if request.envelope.tools else []
        warnings = []
        for place, nodes in (("system prompt", request.system_prompt), ("tools", tools)):
            for kind, sample in _findings(nodes):
                key = (request.client.program.name, place, kind)
                if key not in self._warned:
                    self._warned.add(key)
                    warnings.append(
                        f"There is {kind} ({sample}) in the {place}. Each time it changes, the cache is lost."
                    )
        return warnings


def _findings(nodes: Sequence[Node]) -> Iterator[tuple[str, str]]:
    """The kind and a truncated sample of the first value of each kind."""
    text = re.sub(r"\\[nrt]", " ", " ".join(node.raw.decode() for node in nodes))
    for kind, (pattern, parse) in KINDS.items():
        if sample := next((found[0] for found in pattern.finditer(text) if _parses(parse, found[0])), None):
            yield kind, sample[:SAMPLE_CHARS] + "…"


def _parses(parse: Callable[[str], object], text: str) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True
