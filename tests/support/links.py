"""The ways from an `Agent` to the provider. Each `send` returns the status, whether it is a stream, and the body."""

import http.client
import json
import ssl
from collections import deque

from mitmproxy.net import encoding
from websockets.sync.client import connect

from headroom_core.engine import Engine
from headroom_core.exchange import Ending
from headroom_core.schedule import Schedule
from headroom_core.settings import Settings
from headroom_core.tools.hidden_rounds import JoinedResponse, RoundFailed
from headroom_core.wire import route_of, wire_for
from tests.support.dialects import encode_event


class Direct:
    def __init__(self, provider):
        self.provider = provider

    def send(self, path, headers, body):
        answer = self.provider.answer(path, headers, body)
        return answer.turn.status, answer.events is not None, b"".join(answer.chunks)

    def wait(self, seconds):
        """Let time pass."""
        self.provider.clock.now += seconds


class InProcess(Direct):
    """Through the engine and its schedule of refreshes, with no sockets."""

    def __init__(self, provider, store, **settings):
        super().__init__(provider)
        self.store = store
        self.manifests = deque(maxlen=1000)
        self.cut = lambda stream: [stream]
        """How a stream is cut into chunks."""
        self.restart(**settings)

    def restart(self, **settings):
        self.engine = Engine(self.store, self.provider.clock)
        self.settings = Settings(**settings)
        self.schedule = Schedule()

    @property
    def manifest(self):
        return self.manifests[-1]

    def prepare(self, path, headers, body):
        self.exchange = self.engine.prepare(wire_for(route_of(path)), route_of(path), headers, body, self.settings)
        return self.exchange

    def send(self, path, headers, body):
        exchange = self.prepare(path, headers, body)
        if exchange.instead:
            self._finish(exchange, exchange.instead, path, headers)
            return exchange.instead.status, False, exchange.instead.error
        self.schedule.on_sending(exchange)
        headers = headers | exchange.headers
        reader = exchange.response
        status, is_stream, content = super().send(path, headers, exchange.body)
        shown = self._take(reader, is_stream, content) if reader and status == 200 else content
        final = status
        if isinstance(reader, JoinedResponse) and reader.joining:
            final, shown = self._hidden_rounds(reader, path, headers, is_stream, shown)
        self._finish(exchange, Ending(status, self.provider.headers, content), path, headers)
        return final, is_stream, shown

    def wait(self, seconds):
        """Let time pass, and carry out the refreshes that fall due."""
        clock = self.provider.clock
        end = clock.now + seconds
        while waiting := self.schedule.take_due(end):
            refresh, (path, headers) = waiting
            clock.now = max(clock.now, refresh.due_at)
            if exchange := self.engine.prepare_refresh(refresh, self.settings):
                status, _, content = super().send(path, headers, exchange.body)
                exchange.response.take_document(content)
                self._finish(exchange, Ending(status), path, headers)
        clock.now = max(clock.now, end)

    def _finish(self, exchange, ending, path, headers):
        if ended := self.engine.finish(exchange, ending):  # A test of a crash has it return nothing.
            self.exchange = ended
            self.manifests.append(ended.manifest)
            self.schedule.on_end(ended, (path, headers))
            self.engine.look_ahead(ended)

    def _hidden_rounds(self, reader, path, headers, is_stream, shown):
        shown = shown if is_stream else b""
        try:
            while sequel := reader.advance():
                status, _, content = Direct.send(self, path, headers, sequel)
                if status != 200:
                    raise RoundFailed("", status, content)
                shown += self._take(reader, is_stream, content)[: None if is_stream else 0]
            return 200, shown + reader.ending()
        except RoundFailed as failure:
            shown += reader.failure(failure)
            return 200 if is_stream else reader.status, shown

    def _take(self, reader, is_stream, content):
        if is_stream:
            return b"".join(reader.take_chunk(chunk) for chunk in [*filter(None, self.cut(content)), b""])
        reader.take_document(content)
        return content


class Https:
    """Through a real proxy, or straight to the server if there is none."""

    def __init__(self, server, proxy=None, coding="", host="localhost"):
        self.server, self.proxy, self.coding, self.host = server, proxy, coding, host
        self.connection = None

    @property
    def provider(self):
        return self.server.provider

    def tls(self):
        context = ssl.create_default_context(cafile=self.server.ca_file)
        if self.proxy:
            context.load_verify_locations(self.proxy.ca_file)
        return context

    def connect(self):
        port = (self.proxy or self.server).port
        self.connection = http.client.HTTPSConnection("127.0.0.1", port, context=self.tls(), timeout=60)
        if self.proxy:
            self.connection.set_tunnel(self.host, self.server.port)

    def close(self):
        if self.connection:
            self.connection.close()
        self.connection = None

    def open(self, path, headers, body):
        if not self.connection:
            self.connect()
        if self.coding:
            headers, body = headers | {"content-encoding": self.coding}, encoding.encode(body, self.coding)
        self.connection.request("POST", path, body, headers)
        return self.connection.getresponse()

    def send(self, path, headers, body):
        try:
            response = self.open(path, headers, body)
            content = encoding.decode(response.read(), response.getheader("content-encoding", "identity"))
        except (OSError, http.client.HTTPException):
            self.close()
            raise
        return response.status, "event-stream" in response.getheader("content-type", ""), content


class WebSocket(Https):
    def send(self, path, headers, body):
        if not self.connection:
            url, via = self.server.url.replace("https", "wss") + path, self.proxy and self.proxy.url
            options = {"ssl": self.tls(), "proxy": via, "max_size": None, "user_agent_header": None}
            self.connection = connect(url, additional_headers=headers, **options).__enter__()
        self.connection.send(b'{"type":"response.create",' + body[1:], text=True)
        events = [json.loads(self.connection.recv(30))]
        while events[-1]["type"] not in ("response.completed", "error"):
            events.append(json.loads(self.connection.recv(30)))
        if "error" in events[-1]:
            return events[-1]["status"], False, json.dumps(events[-1]).encode()
        return 200, True, b"".join(map(encode_event, events))
