"""Retrieval by hidden round, for a client that may crash on an unknown tool.

We withhold the call, answer it, continue with the provider, and show the client one response. Every later request
gets the turn back as the provider knows it, since its cache and its thinking signatures cover the hidden rounds too.
"""

from collections.abc import Callable, Collection, Sequence

from headroom_core.conversation.ledger import Entry
from headroom_core.conversation.lineage import Owed
from headroom_core.read.history import Step
from headroom_core.read.request import Request, read_envelope
from headroom_core.read.response import Response
from headroom_core.usage.manifest import Line
from headroom_core.wire import sse
from headroom_core.wire.call import Call
from headroom_core.wire.reply import Json
from headroom_core.wire.spans import dumps, loads
from headroom_core.wire.splice import Edit, insert

MAX_ROUNDS = 5
LAST_ROUND = "No more calls to this tool are possible in this turn. Answer with what you have."


class RoundFailed(Exception):
    def __init__(self, message: str, status: int = 502, body: bytes = b"") -> None:
        super().__init__(message)
        self.status, self.body = status, body


class JoinedResponse(Response):
    """The provider's responses to one request of the client's."""

    def __init__(self, request: Request, sent: bytes, own: Collection[str], answer: Callable[[Call], Entry]) -> None:
        super().__init__(request.wire, own)
        self._request, self._sent, self._answer = request, sent, answer
        self._joiner = request.wire.joiner(own)
        self._documents: list[Json] = []
        self._recorded: list[bytes] = []
        self._failed = False
        self.ping, self.status = self._joiner.ping, 200

    @property
    def joining(self) -> bool:
        return self._joiner.joining

    def take_document(self, body: bytes) -> None:
        super().take_document(body)
        if self.reply.complete:
            self._documents.append(loads(body))
            self._joiner.joining |= any(call.name in self.own for call in self._calls(self.reply))

    def advance(self) -> bytes | None:
        """After a round: answer its calls, and return the next request, or None if the turn is the client's."""
        if not self.reply.complete:
            raise RoundFailed("The provider's response ended early.")
        calls = self._calls(self.reply)
        results: list[tuple[int, Json]] = []
        self._recorded += self.reply.history()
        for position, call in enumerate(calls):
            if call.name in self.own:
                results.append((position - len(results), self.wire.result(call, self._answer_to(call))))
        if len(results) < len(calls) or not calls:
            self.owed = [Owed(position, dumps(result).decode()) for position, result in results]
            self.entry = self._entry()
            return None
        if len(self.replies) > MAX_ROUNDS + 1:
            raise RoundFailed("The model kept calling a tool of the Headroom proxy.")
        items = [dumps(item) for item in self.wire.result_items([result for _, result in results])]
        self._recorded += items
        self._sent = self.wire.continuation(
            read_envelope(self.wire, self._request.route, self._sent), self.reply, items
        )
        self._joiner.next_round()
        self._next_reply()
        return self._sent

    def ending(self) -> bytes:
        """The rest of a stream, or the whole of a response that is no stream."""
        return dumps(self._joiner.document(self._documents)) if self._documents else self._joiner.ending(self.reply)

    def failure(self, failure: RoundFailed) -> bytes:
        """In the place of an ending: the provider's own error if it gave one, else one in its form."""
        self.status, error = failure.status, loads(failure.body)
        if not isinstance(error, dict) or not isinstance(error.get("error"), dict):
            error = self._joiner.error(str(failure))
        if self._documents:
            return dumps(error)
        return b"" if self._failed else sse.encode(self._joiner.error_event(error))

    def _shown(self, raw: bytes, event: Json | None) -> bytes:
        if event is None:
            return b"" if self.joining else raw
        self._failed |= "error" in event or event.get("type") in ("error", "response.failed")
        shown = self._joiner.show(event)
        if not self.joining:
            return raw
        return sse.encode(shown) if shown else b""

    def _answer_to(self, call: Call) -> str:
        if len(self.replies) > MAX_ROUNDS:
            return LAST_ROUND
        entry = self._answer(call)
        self.lines.append(entry.line)
        return entry.text or ""

    def _entry(self) -> Entry:
        added = sum(line.after for line in self.lines)
        line = Line(self.lines[0].tool, "answered", compressors=self.lines[0].compressors, after=added)
        return Entry(line, b",".join(self._recorded).decode(), owed=self.owed)


def restore(request: Request, step: Step, entry: Entry) -> list[Edit]:
    """Put a turn's hidden rounds back."""
    spans = request.history.spans(step.first, len(step.turn))
    turn = request.wire.restore((entry.text or "").encode(), step.turn)
    return [Edit(spans[0].start, spans[-1].end, turn), *settle(request, step, entry.owed)]


def settle(request: Request, step: Step, owed: Sequence[Owed]) -> list[Edit]:
    """Put the results of withheld calls among the client's own, in the order of the calls."""
    siblings = request.history.spans(step.first + len(step.turn), len(step.rest))
    if not owed or not siblings:
        return []
    if inner := request.wire.result_list(siblings[0]):
        siblings = inner.elements()
    return [
        insert(siblings[each.position].start, each.result.encode() + b",")
        if each.position < len(siblings)
        else insert(siblings[-1].end, b"," + each.result.encode())
        for each in owed
        if siblings
    ]
