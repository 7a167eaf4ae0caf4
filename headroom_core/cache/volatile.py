"""Values in a system prompt or in tools that are likely to change, and so to cost the whole cache. We only warn."""

import base64
import re
import uuid
from collections.abc import Callable, Iterator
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


def head_of(request: Request) -> list[Node]:
    """The system prompt, wherever the shape keeps it."""
    leading = [item.node for item in request.history.steps[0].rest if item.role == "system"]
    return [*request.envelope.system, *leading]


def findings(request: Request) -> Iterator[tuple[str, str, str]]:
    """The place, the kind and a truncated sample of the first value of each kind."""
    for place, nodes in (("system prompt", head_of(request)), ("tools", filter(None, [request.envelope.tools]))):
        text = re.sub(r"\\[nrt]", " ", " ".join(node.raw.decode() for node in nodes))
        for kind, (pattern, parse) in KINDS.items():
            if sample := next((found[0] for found in pattern.finditer(text) if _parses(parse, found[0])), None):
                yield place, kind, sample[:SAMPLE_CHARS] + "…"


def _parses(parse: Callable[[str], object], text: str) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True
