"""The mock provider, without its sockets.

It keeps a prefix cache and a bill, and refuses a request whose history is not what its signatures were issued over.
"""

import base64
import functools
import json
import re
import secrets
import threading
from collections import deque
from dataclasses import dataclass, field
from itertools import accumulate

from headroom_core.compress import tokens
from tests.support.dialects import ANTHROPIC, ASSISTANT, CHAT, Part, by_role, canonical, dialect_for, encode_event

# Dollars per million tokens: read, written, uncached, output.
PRICES = {"claude-sonnet-4-5": (0.3, 3.75, 3, 15), "gpt-6-sol": (0.2, 2.5, 2, 10)}
MARKER = re.compile(r"<<ccr:([0-9a-f]{24})>>")
FIRST_MARKER = "FIRST_MARKER"
"""In a call's arguments, it stands for the first marker in the request."""

count = functools.lru_cache(2000)(tokens.count)


@dataclass
class Turn:
    """What the model does next."""

    text: str = ""
    calls: list = field(default_factory=list)
    """Names and arguments."""
    ids: list | None = None
    status: int = 200
    error: str = "Refused."
    before_end: threading.Event | None = None
    """The last event waits for it."""
    breaks_off: bool = False
    coding: str = ""


def retrieve(**arguments):
    return "headroom_retrieve", {"hash": FIRST_MARKER} | arguments


@dataclass
class Received:
    path: str
    headers: dict
    raw: bytes
    parts: list
    """With what the server holds."""
    size: int = 0

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def tools(self):
        return [part.name for part in self.parts if part.kind == "tool"]

    @property
    def results(self):
        return [part.text for part in self.parts if part.kind == "result"]

    def extends(self, earlier):
        return self.parts[: len(earlier.parts)] == earlier.parts


@dataclass
class Answer:
    turn: Turn
    document: dict
    events: list | None = None

    @property
    def chunks(self):
        return [json.dumps(self.document).encode()] if self.events is None else list(map(encode_event, self.events))


class Provider:
    def __init__(self, remembers=None):
        self.script = deque()
        self.policy = lambda received: Turn("Done.")
        """For when the script has run out."""
        self.received = deque(maxlen=remembers)
        self.refusals = []
        self.bill = 0.0
        self._cache, self._issued, self._held = set(), {}, {}

    @property
    def last(self):
        return self.received[-1]

    def answer(self, path, headers, raw):
        body, dialect = json.loads(raw), dialect_for(path)
        head, history = dialect.head(body), dialect.history(body)
        if parent := dialect.parent(body):
            if parent not in self._held:
                return failure(Turn(status=404, error="previous_response_not_found thread_not_found"))
            # A thread keeps its tools, and each of its responses can be continued once.
            held_head, held = self._held.pop(parent) if dialect is ANTHROPIC else self._held[parent]
            head, history = held_head if dialect is ANTHROPIC else head, held + history
        self.received.append(received := Received(path, headers, raw, head + history))
        prefixes = list(accumulate(received.parts, lambda so_far, part: hash((so_far, part)), initial=0))
        if fault := self._fault(received.parts, prefixes):
            self.refusals.append(fault)
            return failure(Turn(status=400, error=fault))
        if "count_tokens" in path:
            return Answer(Turn(), {"input_tokens": len(raw) // 4})
        generates = body.get("generate", True)
        turn = Turn() if not generates else self.script.popleft() if self.script else self.policy(received)
        if turn.status != 200:
            return failure(turn)

        parts = self._say(turn, dialect, received, prefixes[-1]) if generates else []
        usage = self._meter(dialect, received, prefixes, parts)
        document = dialect.document(secrets.token_hex(12) + "0", parts, usage)
        if "thread" in body or ("input" in body and (body.get("store", True) or "type" in body)):
            self._held[document["id"]] = head, history + dialect.reply(document)[1]
        streams = body.get("stream") or "type" in body or "alt=sse" in path or ":streamRaw" in path
        return Answer(turn, document, list(dialect.events(document)) if streams else None)

    def forget_responses(self):
        self._held.clear()

    def _say(self, turn, dialect, received, prefix):
        markers = [found for part in received.parts for found in MARKER.findall(part.text)]
        parts = [Part("thinking", base64.b32encode(secrets.token_bytes(15)).decode())]
        parts += [Part("said", turn.text)] if turn.text else []
        for position, (name, arguments) in enumerate(turn.calls):
            text = canonical(arguments).replace(FIRST_MARKER, markers[0] if markers else "none")
            parts.append(Part("call", text, turn.ids[position] if turn.ids else f"call_0{secrets.token_hex(12)}", name))
        # Chat has no signatures, so there the ids of calls are bound to the history.
        bound = [part.id for part in parts if dialect is CHAT and part.id and not turn.ids]
        self._issued |= dict.fromkeys([parts[0].text, *bound], prefix)
        return parts

    def _fault(self, parts, prefixes):
        position, owed = 0, []
        for theirs, run in by_role(parts):
            if theirs:
                proofs = [part.text if part.kind == "thinking" else part.id for part in run]
                if any(self._issued.get(proof, prefixes[position]) != prefixes[position] for proof in proofs):
                    return "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
                owed = [part.id or part.name for part in run if part.kind == "call"]
            else:
                given = [part.id or part.name for part in run if part.kind == "result"]
                # Without ids, only their order tells results apart.
                if (sorted(given) != sorted(owed)) if any(part.id for part in run) else given != owed:
                    return f"The calls {owed} were answered with {given}."
            position += len(run)
        if sum(part.marked for part in parts) > 4:
            return "At most 4 blocks may have cache_control."
        names = [part.name for part in parts if part.kind == "tool" and part.name]
        return "Tool names must be unique." if len(set(names)) < len(names) and parts[0].kind == "tool" else ""

    def _meter(self, dialect, received, prefixes, said):
        sizes = list(accumulate((count(part.text) + 4 for part in received.parts), initial=0))
        marks = [n for n, part in enumerate(received.parts, 1) if part.marked or dialect is not ANTHROPIC]
        end = max(marks, default=0)
        read = sizes[max((n for n in range(end + 1) if prefixes[n] in self._cache), default=0)]
        self._cache.update(prefixes[n] for n in marks)
        output = sum(count(part.text) for part in said if part.kind in ASSISTANT[1:])
        usage, received.size = (read, sizes[end] - read, sizes[-1] - sizes[end], output), sizes[-1]
        self.bill += sum(n * price for n, price in zip(usage, PRICES.get(dialect.model, (0,) * 4), strict=True)) / 1e6
        return usage


def failure(turn):
    error = {"type": "invalid_request_error", "message": turn.error, "code": turn.status}
    return Answer(turn, {"type": "error", "error": error})
