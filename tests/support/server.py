"""The mock provider on loopback: HTTPS, server-sent events and WebSocket."""

import asyncio
import json
import ssl
import threading
import time
import zlib

import tornado.httpserver
import tornado.netutil
import tornado.web
import tornado.websocket
import trustme
from mitmproxy.net import encoding
from tornado.iostream import StreamClosedError

from tests.support.provider import Provider


class Server:
    def __init__(self, folder, names=("localhost",), port=0, address="127.0.0.1"):
        self.provider = Provider()
        self.arrived = 0.0
        """When the last request was here, whole."""
        self.abandoned = threading.Event()
        """A client has hung up on a response."""
        self.ca_file = folder / "provider-ca.pem"
        authority, self._tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(*names, "127.0.0.1").configure_cert(self._tls)
        authority.cert_pem.write_to_path(self.ca_file)
        self._sockets = tornado.netutil.bind_sockets(port, address)
        self.port = self._sockets[0].getsockname()[1]
        self.url = f"https://localhost:{self.port}"
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._serve()], daemon=True)
        self._thread.start()

    def close(self):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(5)

    async def _serve(self):
        limit = 200 << 20
        routes = [(".*", _Handler, {"server": self})]
        app = tornado.web.Application(routes, websocket_max_message_size=limit, log_function=lambda handler: None)
        server = tornado.httpserver.HTTPServer(app, ssl_options=self._tls, max_buffer_size=limit)
        server.add_sockets(self._sockets)
        await self._stop.wait()
        server.stop()


class _Handler(tornado.websocket.WebSocketHandler):
    def initialize(self, server):
        self.server = server

    def get_compression_options(self):
        return {}

    async def get(self):
        if "Upgrade" in self.request.headers:
            return await super().get()
        if self.request.path.endswith("/wham/accounts/check"):  # Codex does not start on a login without it.
            account = {"id": "acct-dummy", "plan_type": "plus", "structure": "personal"}
            routing = {"workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}
            return await self.finish({"accounts": [account | routing]})
        self.set_status(200 if self.request.path == "/ping" else 404)
        return await self.finish({})

    def open(self):
        self.set_nodelay(True)

    def on_message(self, message):
        self.server.arrived = time.perf_counter()
        answer = self._answer(message.encode())
        lane = {"stream_id": lane} if (lane := json.loads(message).get("stream_id")) else {}
        for event in answer.events or [answer.document | {"status": answer.turn.status}]:
            self.write_message(json.dumps(event | lane))

    def on_connection_close(self):
        self.server.abandoned.set()
        super().on_connection_close()

    async def post(self):
        self.server.arrived = time.perf_counter()
        if self.request.path.startswith("/echo"):
            return await self.finish(self.request.body)
        if self.request.path.startswith("/api/"):  # Claude Code's telemetry and feature flags.
            return self.send_error(404)
        answer = self._answer(
            encoding.decode(self.request.body, self.request.headers.get("Content-Encoding", "identity"))
        )
        turn, chunks = answer.turn, answer.chunks
        self.request.connection.stream.set_nodelay(True)
        self.set_status(turn.status, "Status")
        self.set_header("Content-Type", "application/json" if answer.events is None else "text/event-stream")
        for name, value in self.server.provider.headers.items():
            self.set_header(name, value)
        if turn.coding:
            self.set_header("Content-Encoding", turn.coding)
            chunks = _encoded(chunks, turn.coding)
        try:
            if answer.events is not None:
                self.write(b"".join(chunks[: len(chunks) // 2 if turn.breaks_off else -1]))
                await self.flush()
            while turn.before_end and not turn.before_end.is_set():
                await asyncio.sleep(0.01)
            if turn.breaks_off:
                return self.request.connection.close()
            return await self.finish(chunks[-1])
        except StreamClosedError:
            return None

    def _answer(self, raw):
        headers = {name.lower(): value for name, value in self.request.headers.items()}
        return self.server.provider.answer(self.request.uri, headers, raw)


def _encoded(chunks, coding):
    if coding == "gzip":
        packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)
        packed = [packer.compress(chunk) + packer.flush(zlib.Z_SYNC_FLUSH) for chunk in chunks]
        return [*packed[:-1], packed[-1] + packer.flush()]
    if coding == "zstd":
        return [encoding.encode(chunk, coding) for chunk in chunks]
    whole = encoding.encode(b"".join(chunks), coding)
    return [whole[: len(whole) // 2], whole[len(whole) // 2 :]] if len(chunks) > 1 else [whole]
