"""One replica of a gateway, on Redis, holds 200 conversations of 100,000 tokens for 50 users.

Each is grown through the replica. Then all ask at once, which gives the throughput, and then at random times, which
gives the delay. The same requests then go through bare mitmproxy. The provider here only streams an answer, and checks
that each body begins with the last: the full mock would be the slowest part.
"""

import asyncio
import json
import random
import secrets
import ssl
import statistics
import time
from collections import Counter
from contextlib import ExitStack, closing
from types import SimpleNamespace

import psutil
from blake3 import blake3
from redis import Redis as Client

from headroom_core.compress import tokens
from headroom_core.store import open_store, users
from headroom_core.store.base import DAY, LIFETIMES, Shelf
from headroom_mitm.team.tokens import HEADER
from tests.bench import inputs
from tests.support.dialects import ANTHROPIC, Part, encode_event
from tests.support.gateway import Certificate, Gateway, token_for
from tests.support.processes import Mitmproxy, Redis
from tests.support.today import API_KEY, INLINE

CONVERSATIONS = 200
CONVERSATIONS_OF_A_USER = 4
TOKENS = 100_000
RESULT_CHARS = (300, 2_000, 6_000, 14_000)
CALLS_WHILE_GROWING = 4
GROWING_AT_ONCE = 8
ROUNDS_AT_ONCE = 3
PACED_S = 40
PACED_PER_S = 15
CHUNKS = 40
CHUNK_GAP_S = 0.005

DEVELOPERS = 1000
REQUESTS_A_DAY = 500
"""Of one developer, on each of five days a week. This and the next are assumptions."""
PEAK = 3 / (8 * 3600)
"""The share of a day's requests that come in its busiest second: three times the mean of eight hours."""
BUSY = 0.5
"""How much of its core a replica should use at the peak."""

END = b"0\r\n\r\n"


class StreamingProvider:
    def __init__(self):
        self.checks_history = True
        self.rewrites = 0
        self.answers = {}
        """What to say next in each conversation."""
        self.seconds = {}
        """How long the last answer in each took."""
        self._sent = {}

    async def serve(self, reader, writer):
        with closing(writer):
            while not reader.at_eof():
                try:
                    head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
                except (asyncio.IncompleteReadError, OSError):
                    return
                headers = dict(line.split(": ", 1) for line in head.splitlines()[1:-1])
                body = await reader.readexactly(int(headers["content-length"]))
                if "headroom-refresh" in headers["user-agent"]:  # On a slow machine, a conversation waits that long.
                    writer.write(b"HTTP/1.1 529 Overloaded\r\ncontent-length: 0\r\n\r\n")
                else:
                    await self._answer(headers["x-claude-code-session-id"], body, writer)

    async def _answer(self, session, body, writer):
        began = time.perf_counter()
        history = body.removesuffix(b"]}")
        length, digest = self._sent.get(session, (0, blake3().digest()))
        self.rewrites += self.checks_history and blake3(history[:length]).digest() != digest
        self._sent[session] = len(history), blake3(history).digest()
        usage = (length // 4, max(len(history) - length, 0) // 4, 0, 200)
        document = ANTHROPIC.document(secrets.token_hex(12), self.answers[session], usage) | {
            "model": "claude-opus-5-6"
        }
        start, block, *rest = ANTHROPIC.events(document)
        word = {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": ""}}
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
        for events in [[start, block], *[[word]] * CHUNKS]:
            writer.write(_chunk(events))
            await asyncio.sleep(CHUNK_GAP_S)
        writer.write(_chunk(rest) + END)
        self.seconds[session] = time.perf_counter() - began


def _chunk(events):
    data = b"".join(map(encode_event, events))
    return b"%x\r\n%s\r\n" % (len(data), data)


class Conversation:
    """Claude Code with an API key, on a connection of its own."""

    def __init__(self, provider, token, outputs):
        self.tokens = 0
        self._provider, self._outputs = provider, outputs
        self._session = secrets.token_hex(16)
        self._headers = {HEADER: token, "x-api-key": API_KEY, "x-claude-code-session-id": self._session}
        self._headers |= {"host": "localhost", "user-agent": "claude-cli/2.1.358", "anthropic-beta": INLINE}
        system = {"type": "text", "text": "You are a careful engineer. " * 400, "cache_control": {"type": "ephemeral"}}
        tools = [{"name": "Bash", "description": "Runs a command. " * 2000, "input_schema": {"type": "object"}}]
        opening = {"model": "claude-opus-5-6", "max_tokens": 9000, "stream": True, "system": [system], "tools": tools}
        first = {"role": "user", "content": f"Task {self._session}."}
        self._body = _compact(opening | {"cache_control": {"type": "ephemeral"}, "messages": [first]})

    async def connect(self, port, trust):
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", port, ssl=trust)

    def close(self):
        self._writer.close()

    async def turn(self, calls=1):
        """Returns the delay that the way there and back has added, in milliseconds."""
        results = {f"toolu_{secrets.token_hex(12)}": next(self._outputs) for _ in range(calls)}
        said = [Part("thinking", secrets.token_hex(400))]
        said += [Part("call", json.dumps({"command": each.command}), key, "Bash") for key, each in results.items()]
        self._provider.answers[self._session] = said
        head = "".join(f"{name}: {value}\r\n" for name, value in self._headers.items())
        began = time.perf_counter()
        self._writer.write(f"POST /anthropic/v1/messages HTTP/1.1\r\n{head}".encode())
        self._writer.write(b"content-length: %d\r\n\r\n%s" % (len(self._body), self._body))
        response = await asyncio.wait_for(self._reader.readuntil(b"\r\n" + END), 120)
        seconds = time.perf_counter() - began - self._provider.seconds[self._session]
        assert response.startswith(b"HTTP/1.1 200") and b"message_stop" in response, response[:300]
        answered = [{"type": "tool_result", "tool_use_id": key, "content": each.text} for key, each in results.items()]
        turns = [
            {"role": "assistant", "content": list(map(ANTHROPIC.block, said))},
            {"role": "user", "content": answered},
        ]
        self._body = self._body.removesuffix(b"]}") + b"," + _compact(turns)[1:] + b"}"
        self.tokens += sum(each.tokens for each in results.values())
        return 1000 * seconds


def _compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def _outputs():
    """Enough results that no user sees one twice: the store would keep it only once."""
    made = []
    for seed in range(16):
        for command, make in inputs.KINDS.values():
            for size in RESULT_CHARS:
                text = make(size, len(made))
                made.append(SimpleNamespace(command=f"{command} {seed}{size}", text=text, tokens=tokens.count(text)))
    return made


async def _grow(conversations):
    room = asyncio.Semaphore(GROWING_AT_ONCE)

    async def grow(conversation):
        while conversation.tokens < TOKENS:
            async with room:
                await conversation.turn(CALLS_WHILE_GROWING)
        await conversation.turn()

    await asyncio.gather(*map(grow, conversations))


async def _measure(conversations, proxy):
    """Requests for each second of the proxy's processor time when all ask at once; and the delays at a steady pace."""

    async def rounds(conversation):
        for _ in range(ROUNDS_AT_ONCE):
            await conversation.turn()

    async def paced(conversation, moments):
        delays = []
        for moment in sorted(moments):
            await asyncio.sleep(began + moment - time.perf_counter())
            delays.append(await conversation.turn())
        return delays

    process = psutil.Process(proxy.process.pid)
    before = sum(process.cpu_times()[:2])
    await asyncio.gather(*map(rounds, conversations))
    rate = ROUNDS_AT_ONCE * len(conversations) / (sum(process.cpu_times()[:2]) - before)
    rng = random.Random(0)
    each = PACED_S * PACED_PER_S // CONVERSATIONS
    began = time.perf_counter()
    found = await asyncio.gather(*(paced(one, [rng.uniform(0, PACED_S) for _ in range(each)]) for one in conversations))
    percentiles = statistics.quantiles([delay for delays in found for delay in delays], n=100)
    return rate, percentiles[49], percentiles[98], proxy.memory_mb("VmHWM")


def _stored(redis):
    """Redis's own count of its bytes, shared among the shelves by the sizes of their records; and the requests."""
    sizes = Counter()
    requests = 0
    with closing(open_store(redis.url)) as store, Client.from_url(redis.url) as client:
        for part in users.everyone(store).values():
            requests += part.count(Shelf.USAGE)
            for shelf in (Shelf.ORIGINALS, Shelf.LEDGER, Shelf.USAGE):
                sizes[shelf] += sum(record.size for record in part.records(shelf))
        used = client.info("memory")["used_memory_dataset"]
    return {shelf: size * used / sizes.total() for shelf, size in sizes.items()}, requests


def run(home, results):
    with ExitStack() as stack:
        asyncio.run(_run(home, results, lambda process: stack.callback(process.kill) and process))


async def _run(home, results, started):
    certificate = Certificate(home)
    serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    serving.load_cert_chain(certificate.file)
    trust = ssl.create_default_context(cafile=certificate.ca_file)
    provider = StreamingProvider()
    listening = await asyncio.start_server(provider.serve, "127.0.0.1", 0, ssl=serving, backlog=CONVERSATIONS)
    server = SimpleNamespace(
        url=f"https://localhost:{listening.sockets[0].getsockname()[1]}", ca_file=certificate.ca_file
    )
    redis = started(Redis(home))
    outputs = _outputs()
    conversations = []
    for number in range(CONVERSATIONS // CONVERSATIONS_OF_A_USER):
        token = token_for(f"user{number}", redis.url)
        theirs = iter(random.Random(number).sample(outputs, len(outputs)))
        conversations += [Conversation(provider, token, theirs) for _ in range(CONVERSATIONS_OF_A_USER)]

    gateway = started(Gateway(home, server, certificate, "--store", redis.url))
    for conversation in conversations:
        await conversation.connect(gateway.port, trust)
    await _grow(conversations)
    before, requests_before = _stored(redis)
    ours = await _measure(conversations, gateway)
    after, requests = _stored(redis)
    faults = provider.rewrites + sum(map(gateway.log.count, ("Traceback", "Error at ", "cannot be used", "drift in")))
    gateway.kill()

    provider.checks_history = False
    options = ["--mode", f"reverse:{server.url}", "--certs", certificate.file, "--set", "stream_large_bodies=48m"]
    (home / "stream.py").write_text("def responseheaders(flow):\n    flow.response.stream = True\n")
    bare = started(Mitmproxy(home, server, *options, "-s", home / "stream.py", "--flow-detail", 0, addon=False))
    for conversation in conversations:
        conversation.close()
        await conversation.connect(bare.port, trust)
    theirs = await _measure(conversations, bare)
    bare.kill()
    await asyncio.sleep(1)  # The provider's connections end.
    for conversation in conversations:
        conversation.close()

    title = f"{len(conversations)} conversations of {TOKENS:,} tokens; delays at {PACED_PER_S} requests a second"
    results.table(title, "", "requests a second of one core", "p50, ms", "p99, ms", "peak MB")
    results.row("Gateway", *ours)
    results.row("Bare mitmproxy", *theirs)
    results.at_most("the number of errors and rewritten histories", faults, 0)
    per_request = {shelf: (after[shelf] - before[shelf]) / (requests - requests_before) for shelf in after}
    _size_a_deployment(results, ours[0], per_request)


def _size_a_deployment(results, rate, per_request):
    title = f"Redis, at {REQUESTS_A_DAY} requests a developer on five days a week"
    results.table(title, "", "kB a request", "MB a developer a day", f"GB for {DEVELOPERS:,}, once it levels off")
    rows = {}
    for shelf, size in per_request.items():
        daily = size * REQUESTS_A_DAY
        rows[shelf] = [size / 1e3, daily / 1e6, daily * DEVELOPERS * LIFETIMES[shelf] / DAY * 5 / 7 / 1e9]
        results.row(shelf, *rows[shelf])
    results.row("all", *map(sum, zip(*rows.values(), strict=True)))
    peak = DEVELOPERS * REQUESTS_A_DAY * PEAK
    print(f"\nAt a peak of {peak:.0f} requests a second that takes {peak / rate / BUSY:.1f} replicas, each half busy.")
