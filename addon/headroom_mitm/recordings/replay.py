"""One recorded session, played through the engine on its own clock, with a store that is thrown away.

Nothing is sent. The engine is told the usage that each edited request would have had, which is worked out from the
usage that the recorded one did have, and it refreshes and trims by that as it would in a proxy.
"""

import heapq
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from headroom_core.conversation.lineage import call_anchors
from headroom_core.engine import Engine
from headroom_core.exchange import Ending, Exchange
from headroom_core.read.response import Response
from headroom_core.schedule import Schedule
from headroom_core.settings import Settings
from headroom_core.store.paths import project_root
from headroom_core.usage.codes import CacheState
from headroom_core.usage.manifest import Manifest
from headroom_core.usage.savings import Simulated, hit_share, observe_growth, spared_tokens
from headroom_core.usage.token_scale import TokenScale
from headroom_core.wire import route_of, wire_for
from headroom_core.wire.reply import Usage
from headroom_core.wire.shape import Wire
from headroom_mitm.recordings import files
from headroom_mitm.recordings.recorded import BadRecording, Recorded
from headroom_mitm.recordings.scratch_store import ScratchStore

PRETENDED_KEY = {"x-api-key": "sk-ant-api-of-an-estimate"}
PRETENDED_LOGIN = {"authorization": "Bearer sk-ant-oat-of-an-estimate"}
NO_TIME_LIMIT_MS = 3_600_000

_project_of = lru_cache(256)(project_root)


@dataclass
class Played:
    """What came of a session."""

    requests: list[tuple[str, str, Simulated]] = field(default_factory=list)
    """Each with its id and the name of its recording."""
    passed_over: list[str] = field(default_factory=list)
    """The ids of the requests that were too old to be played."""
    anchors: dict[str, str] = field(default_factory=dict)
    """Keys that a proxy would have stored, each with its conversation here."""
    failures: list[str] = field(default_factory=list)
    """A sentence for each file that could not be read to its end."""


@dataclass
class _Conversation:
    """A conversation's first and latest requests, as they were recorded."""

    first_prompt: int
    latest: Usage = field(default_factory=Usage)


class _Repeated(NamedTuple):
    """Which request a refresh repeats."""

    id: str
    name: str
    """That of its recording."""


def play(paths: Sequence[Path], settings: Settings, since: float = 0.0) -> Played:
    """Play the recordings of one session. If none has been written to `since` that time, they are only read."""
    played = Played()
    requests = _in_time_order(paths, played.failures)
    if since and all(path.stat().st_mtime < since for path in paths):
        played.passed_over = [recorded.id for _, recorded in requests]
        return played
    # Recorded usage cannot show what markers would have done to the cache, or notes to the model.
    settings = replace(settings, stabilise=False, memory="off", paused=False, time_budget_ms=NO_TIME_LIMIT_MS)
    clock = _Clock()
    replay = _Replay(Engine(ScratchStore(), clock), clock, settings, played)
    for name, recorded in requests:
        replay.wait_until(recorded.at)
        replay.send(name, recorded)
    replay.wait_until(time.time())
    return played


class _Clock:
    now = 0.0

    def __call__(self) -> float:
        return self.now


class _Replay:
    def __init__(self, engine: Engine, clock: _Clock, settings: Settings, played: Played) -> None:
        self._engine = engine
        self._clock = clock
        self._settings = settings
        self._played = played
        self._credential: dict[str, str] = {}
        self._schedule: Schedule[_Repeated] = Schedule()
        self._conversations: dict[str, _Conversation] = {}
        self._scales: defaultdict[str, TokenScale] = defaultdict(TokenScale)

    def wait_until(self, moment: float) -> None:
        """Let time pass, and make the refreshes that fall due."""
        while waiting := self._schedule.take_due(moment):
            refresh, origin = waiting
            self._clock.now = refresh.due_at
            if exchange := self._engine.prepare_refresh(refresh, self._settings):
                ended = self._finish(exchange, Usage(read=refresh.stakes.tokens), origin)
                self._played.requests.append((f"{origin.id}/{refresh.number}", origin.name, Simulated(ended, None)))
        self._clock.now = moment

    def send(self, name: str, recorded: Recorded) -> None:
        """Play one request."""
        route = route_of(recorded.path)
        if not (wire := wire_for(route)):
            return
        if recorded.login is not None:
            self._credential = PRETENDED_LOGIN if recorded.login else PRETENDED_KEY
        headers = {**recorded.headers, **self._credential}
        exchange = self._engine.prepare(wire, route, headers, recorded.body, self._settings)
        if exchange.instead:  # Where the history cannot be resent, the engine goes on without a trim.
            self._engine.finish(exchange, exchange.instead)
            body = recorded.resend() if recorded.resend else recorded.body
            exchange = self._engine.prepare(wire, route, headers, body, self._settings)
        self._schedule.on_sending(exchange)
        exchange = replace(exchange, manifest=_with_owner(exchange.manifest, name, recorded))
        self._played.anchors |= dict.fromkeys(call_anchors(exchange.calls), exchange.manifest.conversation)
        self._played.requests.append((recorded.id, name, self._answer(exchange, wire, name, recorded)))

    def _answer(self, exchange: Exchange, wire: Wire, name: str, recorded: Recorded) -> Simulated:
        response = exchange.response or Response(wire)
        recorded.replay_to(response)
        usage = response.reply.usage()
        conversation = self._conversations.setdefault(exchange.manifest.conversation, _Conversation(usage.input))
        was = _as_recorded(exchange.manifest, response, conversation)
        if not was.usage or not exchange.response:
            self._engine.finish(exchange, Ending(200))
            return Simulated(was, was)
        scale = self._scales[was.model]
        if not recorded.modernised:
            observe_growth(scale, was, conversation.latest.output, [line.before for line in was.lines])
        edited = _edited_usage(exchange.manifest, was, conversation.first_prompt, scale.value)
        conversation.latest = usage
        ended = self._finish(exchange, edited or usage, _Repeated(recorded.id, name))
        if edited is None:
            ended = structs.replace(was, lines=(), carried=())
        return Simulated(ended, was, scale.value)

    def _finish(self, exchange: Exchange, usage: Usage, origin: _Repeated) -> Manifest:
        ended = self._engine.finish(exchange, Ending(200, usage=usage))
        self._schedule.on_end(ended, origin)
        return ended.manifest


def _with_owner(manifest: Manifest, name: str, recorded: Recorded) -> Manifest:
    """A manifest with what the recording knows, and the request that was made up from it does not say."""
    return structs.replace(
        manifest,
        model=manifest.model or recorded.model,
        login=manifest.login if recorded.login is None else recorded.login,
        fast=manifest.fast or recorded.fast,
        session=recorded.session or manifest.session or name,
        project=_project_of(recorded.folder) or manifest.project,
    )


def _as_recorded(manifest: Manifest, response: Response, conversation: _Conversation) -> Manifest:
    """The manifest of a request as it was really sent and billed."""
    usage = response.reply.usage()
    return structs.replace(
        manifest,
        status=200,
        usage=[usage] if usage.input or usage.output else [],
        other_usage=response.reply.other_usage(),
        miss_reason=response.reply.miss_reason,
        previous_input=conversation.latest.input,
        cache=CacheState.EXPIRED if manifest.cache is CacheState.REFRESHED else manifest.cache,
        trim=None,
    )


def _edited_usage(edited: Manifest, recorded: Manifest, first_prompt: int, scale: float) -> Usage | None:
    """The usage that a request would have had with our edits. None if the client sent less than its transcript has."""
    usage = recorded.usage[0]
    carried, live = spared_tokens(edited, scale)
    size = round(usage.input - carried - live)
    if size <= 0:
        return None
    if edited.trim:
        read = min(usage.read, first_prompt)
    elif edited.cache is CacheState.REFRESHED:
        read = edited.previous_input
    else:
        read = usage.read - round(carried * hit_share(recorded.previous_input, usage, first_prompt))
    read = min(max(read, 0), size)
    # What is not read is split between the tiers as it was.
    share = (size - read) / max(usage.input - usage.read, 1)
    written = int(usage.written * share)
    written_long = int(usage.written_long * share)
    return Usage(size - read - written - written_long, read, written, written_long, usage.output)


def _in_time_order(paths: Sequence[Path], failures: list[str]) -> Iterator[tuple[str, Recorded]]:
    """The requests of several files, each with its file's name. A file is open only while its turn lasts."""
    if len(paths) == 1:
        yield from _requests_in(paths[0], failures)
        return
    readers = [_requests_in(path, failures) for path in paths]
    queue: list[tuple[float, int, tuple[str, Recorded] | None]] = []
    for number, path in enumerate(paths):
        first = next(_requests_in(path, []), None)
        heapq.heappush(queue, (first[1].at if first else 0.0, number, None))
    while queue:
        _, number, request = heapq.heappop(queue)
        if request:
            yield request
        if following := next(readers[number], None):
            heapq.heappush(queue, (following[1].at, number, following))


def _requests_in(path: Path, failures: list[str]) -> Iterator[tuple[str, Recorded]]:
    name = files.name_of(path)
    try:
        for recorded in files.read(path):
            yield name, recorded
    except BadRecording as error:
        failures.append(f"{path} {error}.")
