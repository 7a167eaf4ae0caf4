"""The mock provider, without its sockets.

It keeps a prefix cache that expires, and a bill, and refuses a history that its signatures were not issued over.
"""

import base64
import functools
import json
import re
import secrets
import threading
import time
from collections import deque
from dataclasses import dataclass, field, replace
from itertools import accumulate

from headroom_core.compress import tokens
from tests.support.dialects import (
    ANTHROPIC,
    CHAT,
    GEMINI,
    HOUR,
    Part,
    by_role,
    canonical,
    dialect_for,
    encode_event,
)

# Dollars per million tokens: read, written, uncached, output.
PRICES = {
    "claude-sonnet-4-5": (0.3, 3.75, 3, 15),
    "claude-opus-5-6": (0.2, 5, 4, 20),
    "claude-sonnet-5-6": (0.1, 2.5, 2, 10),
    "gpt-6-sol": (0.2, 2.5, 2, 10),
    "gpt-6.1-sol": (0.1, 2.5, 2, 10),
}
HOUR_WRITE = 2
"""The price of a write for an hour, as a multiple of that of uncached input."""
MARKER = re.compile(r"<<ccr:([0-9a-f]{24})>>")
FIRST_MARKER = "FIRST_MARKER"
"""In a call's arguments, it stands for the first marker in the request."""

count = functools.lru_cache(2000)(tokens.count)


class Clock:
    """The wall clock, plus the time that a test has let pass."""

    def __init__(self):
        self._ahead = 0.0

    def __call__(self):
        return time.time() + self._ahead

    @property
    def now(self):
        return self()

    @now.setter
    def now(self, moment):
        self._ahead = moment - time.time()


@dataclass
class Turn:
    """What the model does next."""

    text: str = ""
    calls: list = field(default_factory=list)
    """Names and arguments."""
    ids: list | None = None
    status: int = 200
    error: str = "Refused."
    code: str = ""
    cut_off: bool = False
    """The model runs out of tokens."""
    before_end: threading.Event | None = None
    """The last event waits for it."""
    breaks_off: bool = False
    coding: str = ""
    thinks: bool = True
    compacts: bool = False
    """It is OpenAI's opaque summary of the history, and nothing else."""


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
    read: int = 0
    """The tokens that came from the cache."""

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
        self.silent_policy = lambda received: Turn()
        """For requests that generate nothing."""
        self.received = deque(maxlen=remembers)
        self.refusals = []
        self.bill = 0.0
        self.clock = Clock()
        self.headers = {}
        """Those of every response."""
        self.binds_reasoning = True
        """Off, only Claude's and Gemini's signatures are checked, as by the real providers."""
        self._cache = {}
        """When each model's entry for a prefix expires."""
        self._issued = {}
        self._held = {}

    @property
    def last(self):
        return self.received[-1]

    def answer(self, path, headers, raw):
        body, dialect = json.loads(raw), dialect_for(path)
        head, history = dialect.head(body), dialect.history(body)
        if parent := dialect.parent(body):
            if parent not in self._held:
                code = "thread_not_found" if dialect is ANTHROPIC else "previous_response_not_found"
                return failure(Turn(status=404, error="Not found.", code=code))
            # A thread keeps its tools, and each of its responses can be continued once.
            held_head, held = self._held.pop(parent) if dialect is ANTHROPIC else self._held[parent]
            head, history = held_head if dialect is ANTHROPIC else head, held + history
        self.received.append(received := Received(path, headers, raw, head + history))
        prefixes = list(accumulate(received.parts, lambda so_far, part: hash((so_far, part)), initial=0))
        if fault := dialect.objection(body, headers) or self._fault(received.parts, prefixes):
            self.refusals.append(fault)
            return failure(Turn(status=400, error=fault))
        if "count_tokens" in path:
            return Answer(Turn(), {"input_tokens": len(raw) // 4})
        generates = body.get("generate", True) and body.get("max_tokens") != 0
        if generates:
            turn = self.script.popleft() if self.script else self.policy(received)
        else:
            turn = self.silent_policy(received)
        if turn.status != 200:
            return failure(turn)

        parts = self._say(turn, dialect, received, prefixes[-1]) if generates else []
        model = body.get("model", dialect.model)
        usage = self._meter(dialect, model, received, prefixes, parts)
        document = dialect.document(secrets.token_hex(12) + "0", parts, usage)
        if dialect is ANTHROPIC:
            document["model"] = model
            if any(part.marked == HOUR for part in received.parts):
                document["usage"]["cache_creation"] = {"ephemeral_1h_input_tokens": usage[1]}
        if turn.cut_off:
            dialect.cut_off(document)
        if "thread" in body or ("input" in body and (body.get("store", True) or "type" in body)):
            unmarked = [replace(part, marked=0) for part in history]
            self._held[document["id"]] = head, unmarked + dialect.reply(document)[1]
        streams = body.get("stream") or "type" in body or "alt=sse" in path or ":streamRaw" in path
        return Answer(turn, document, list(dialect.events(document)) if streams else None)

    def has_cached(self, parts):
        """Whether any model has a live entry for exactly this prompt."""
        prefix = functools.reduce(lambda so_far, part: hash((so_far, part)), parts, 0)
        return any(self._cache.get((model, prefix), 0) > self.clock() for model in PRICES)

    def forget_responses(self):
        self._held.clear()

    def forget_cache(self):
        self._cache.clear()

    def _say(self, turn, dialect, received, prefix):
        markers = [found for part in received.parts for found in MARKER.findall(part.text)]
        parts = [Part("thinking", base64.b32encode(secrets.token_bytes(15)).decode())]
        if turn.compacts:
            return [Part("other", parts[0].text)]
        parts += [Part("said", turn.text)] if turn.text else []
        for position, (name, arguments) in enumerate(turn.calls):
            text = canonical(arguments).replace(FIRST_MARKER, markers[0] if markers else "none")
            parts.append(Part("call", text, turn.ids[position] if turn.ids else f"call_0{secrets.token_hex(12)}", name))
        # Chat has no signatures, so there the ids of calls are bound to the history.
        bound = [part.id for part in parts if dialect is CHAT and part.id and not turn.ids]
        if self.binds_reasoning or dialect in (ANTHROPIC, GEMINI):
            self._issued |= dict.fromkeys([parts[0].text, *bound], prefix)
        return parts if turn.thinks else parts[1:]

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
        if sum(bool(part.marked) for part in parts) > 4:
            return "At most 4 blocks may have cache_control."
        names = [part.name for part in parts if part.kind == "tool" and part.name]
        return "Tool names must be unique." if len(set(names)) < len(names) and parts[0].kind == "tool" else ""

    def _meter(self, dialect, model, received, prefixes, said):
        sizes = list(accumulate((count(part.text) + 4 for part in received.parts), initial=0))
        lifetimes = {n: dialect.lifetime(part) for n, part in enumerate(received.parts, 1) if dialect.lifetime(part)}
        end = max(lifetimes, default=0)
        now = self.clock()
        hit = max((n for n in range(end + 1) if self._cache.get((model, prefixes[n]), 0) > now), default=0)
        for n, lifetime in ({hit: lifetimes.get(end, 0)} | lifetimes).items():
            self._cache[model, prefixes[n]] = max(now + lifetime, self._cache.get((model, prefixes[n]), 0))
        output = sum(count(part.text) for part in said)
        usage = (sizes[hit], sizes[end] - sizes[hit], sizes[-1] - sizes[end], output)
        received.size = sizes[-1]
        received.read = sizes[hit]
        prices = list(PRICES.get(model, (0,) * 4))
        if dialect is ANTHROPIC and HOUR in lifetimes.values():
            prices[1] = HOUR_WRITE * prices[2]
        self.bill += sum(n * price for n, price in zip(usage, prices, strict=True)) / 1e6
        return usage


def failure(turn):
    error = {"type": "invalid_request_error", "message": turn.error, "code": turn.code or None}
    if turn.code.startswith("thread_"):
        error["details"] = {"error_code": error.pop("code")}
    return Answer(turn, {"type": "error", "error": error})
