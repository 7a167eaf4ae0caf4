"""Retrieval by hidden round, for a client that may crash on an unknown tool.

We withhold the call, answer it, continue with the provider, and show the client one response. Every later request
gets the turn back as the provider knows it, since its cache and its thinking signatures cover the hidden rounds too.
"""

from collections.abc import Callable, Collection, Sequence

from headroom_core.conversation.ledger import Entry, Owed
from headroom_core.read.history import Step
from headroom_core.read.request import Request, read_envelope
from headroom_core.read.response import Response
from headroom_core.usage.manifest import Action, Line
from headroom_core.wire import sse
from headroom_core.wire.call import Call
from headroom_core.wire.reply import Json
from headroom_core.wire.spans import dumps, loads
from headroom_core.wire.splice import Edit, insert

MAX_ROUNDS = 5
LAST_ROUND = "No more calls to this tool are possible in this turn. Answer with what you have."


class RoundFailed(Exception):
    """A hidden round got no whole response. It carries the provider's error, if there was one."""

    def __init__(self, message: str, status: int = 502, body: bytes = b"") -> None:
        super().__init__(message)
        self.status = status
        self.body = body


class JoinedResponse(Response):
    """The provider's responses to one request of the client's."""

    def __init__(self, request: Request, sent: bytes, own: Collection[str], answer: Callable[[Call], Entry]) -> None:
        super().__init__(request.wire)
        self._route = request.route
        self._sent = sent
        self._own = own
        self._answer = answer
        self._joiner = request.wire.joiner(own)
        self._documents: list[Json] = []
        self._recorded: list[bytes] = []
        self.ping = self._joiner.ping
        self.status = 200
        self.answers: list[tuple[Call, Entry]] = []
        """The calls that were withheld, each with its answer."""
        self.entry: Entry | None = None
        """The turn as the provider knows it, once it is the client's again."""

    @property
    def joining(self) -> bool:
        """Whether a call has been withheld, so that the response needs `advance` and an ending from us."""
        return self._joiner.joining

    @property
    def shown_id(self) -> str:
        # A stream has shown its id before any hidden round.
        return self.reply.id if self._documents else self.replies[0].id

    @property
    def shown_calls(self) -> list[Call]:
        return [call for call in super().shown_calls if call.name not in self._own]

    @property
    def lines(self) -> list[Line]:
        """One for each answer."""
        return [entry.line for _, entry in self.answers]

    def take_document(self, body: bytes) -> None:
        super().take_document(body)
        if self.reply.complete:
            self._documents.append(loads(body))
            self._joiner.joining |= any(call.name in self._own for call in self._calls_of_round())

    def advance(self) -> bytes | None:
        """After a round: answer its calls, and return the next request, or None if the turn is the client's."""
        if not self.reply.complete:
            raise RoundFailed("The provider's response ended early.")
        if self.reply.cut_off:
            self.reply.drop_calls(self._own)  # They may be incomplete, and the client has to see why the turn ended.
        calls = self._calls_of_round()
        self._recorded += self.reply.history()
        owed: list[tuple[int, Json]] = []
        for position, call in enumerate(calls):
            if call.name in self._own:
                owed.append((position - len(owed), self.wire.result(call, self._answer_to(call))))
        if len(owed) < len(calls) or not calls:
            self.entry = self._entry([Owed(position, dumps(result).decode()) for position, result in owed])
            return None
        if len(self.replies) > MAX_ROUNDS + 1:
            raise RoundFailed("The model kept calling a tool of the Headroom proxy.")
        return self._next_round([result for _, result in owed])

    def ending(self) -> bytes:
        """The rest of a stream, or the whole of a response that is no stream."""
        if self._documents:
            return dumps(self._joiner.document(self._documents))
        return self._joiner.ending(self.reply)

    def failure(self, failure: RoundFailed) -> bytes:
        """What stands in the place of an ending: the provider's own error if it gave one, else one in its form."""
        self.status = failure.status
        error = loads(failure.body)
        if not isinstance(error, dict) or not isinstance(error.get("error"), dict):
            error = self._joiner.error(str(failure))
        if self._documents:
            return dumps(error)
        if self.error:  # The client has had the provider's own.
            return b""
        return sse.encode(self._joiner.error_event(error))

    def _shown(self, raw: bytes, event: Json | None) -> bytes:
        shown = None
        if event is not None:
            shown = self._joiner.show(event)
        if not self.joining:
            return raw
        return sse.encode(shown) if shown else b""

    def _calls_of_round(self) -> list[Call]:
        """The calls of this round that wait for a result, ours and the client's."""
        return [call for item in self._items_of(self.reply) for call in item.calls if not call.hosted]

    def _next_round(self, results: list[Json]) -> bytes:
        items = [dumps(item) for item in self.wire.result_items(results)]
        self._recorded += items
        self._sent = self.wire.continuation(read_envelope(self.wire, self._route, self._sent), self.reply, items)
        self._joiner.next_round()
        self._next_reply()
        return self._sent

    def _answer_to(self, call: Call) -> str:
        if len(self.replies) > MAX_ROUNDS:
            return LAST_ROUND
        entry = self._answer(call)
        self.answers.append((call, entry))
        return entry.text or ""

    def _entry(self, owed: Sequence[Owed]) -> Entry | None:
        if not self.lines:
            return None  # Our only call was cut off, so the client has the whole turn.
        added = sum(line.after for line in self.lines)
        line = Line(self.lines[0].tool, Action.ANSWERED, compressors=self.lines[0].compressors, after=added)
        return Entry(line, b",".join(self._recorded).decode(), owed=owed)


def restore(request: Request, step: Step, entry: Entry, *, with_thinking: bool) -> list[Edit]:
    """The edits that put a turn's hidden rounds back."""
    spans = request.history.spans(step.first, len(step.turn))
    turn = request.wire.restore((entry.text or "").encode(), step.turn, with_thinking=with_thinking)
    return [Edit(spans[0].start, spans[-1].end, turn), *insert_owed(request, step, entry.owed)]


def insert_owed(request: Request, step: Step, owed: Sequence[Owed]) -> list[Edit]:
    """The edits that put the results of withheld calls among the client's own, in the order of the calls."""
    if not owed or not step.rest:
        return []
    siblings = request.history.spans(step.first + len(step.turn), len(step.rest))
    if inner := request.wire.result_list(siblings[0]):
        siblings = inner.elements()
    edits = []
    for each in owed:
        if each.position < len(siblings):
            edits.append(insert(siblings[each.position].start, each.result.encode() + b","))
        elif siblings:
            edits.append(insert(siblings[-1].end, b"," + each.result.encode()))
    return edits
