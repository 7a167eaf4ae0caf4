"""Eight proxies on one SQLite file that is at its cap, with a `purge` every minute; and then two on one Redis.

Fifty interleaved conversations with subagents go through them, against the mock that enforces history. Each request
over HTTPS goes to any of the proxies. A conversation that ends is replaced by a new one.

Last, one long conversation shows whether a proxy's memory levels off.
"""

import random
import secrets
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count

from headroom_core import open_store
from headroom_core.conversation import keys
from headroom_core.store.base import DAY
from tests.bench import inputs
from tests.core.store.support import age
from tests.support.agent import Agent
from tests.support.dialects import ANTHROPIC, CHAT, GEMINI, RESPONSES, Part
from tests.support.links import Https, WebSocket
from tests.support.processes import BIN, Mitmproxy, Redis, bare_environment
from tests.support.provider import MARKER, Provider, Turn, retrieve
from tests.support.server import Server

PURGES_AT_S = (15, 75)
SECONDS = 90
CAP_MB = 50
OLD_TURNS = 100
"""The length of each of the conversations that fill the store."""
CONVERSATIONS = 50
THREADS = 5
CLIENTS = [
    (Https, {"dialect": ANTHROPIC}),
    (Https, {"dialect": ANTHROPIC, "cli": False}),
    (WebSocket, {"dialect": RESPONSES, "held": True}),
    (Https, {"dialect": CHAT, "stream": False}),
    (Https, {"dialect": GEMINI}),
]
LONG_TURNS = 2_000
COMPACT_EVERY = 100
SAMPLE_EVERY = 500
MOST_GROWTH_MB = 5
"""Over the second half of the long conversation."""
FAULTS_IN_LOG = ("Traceback", "Error at ", "drift in")
OUTAGE_IN_LOG = "cannot be used"


class Model:
    """It asks some originals back, and checks that each request extends the last of its conversation."""

    def __init__(self):
        self.last = {}
        self.requests = 0
        self.rewrites = 0
        self.retrievals = 0
        self.misses = 0

    def __call__(self, received):
        task = next(part.text for part in received.parts if part.kind == "user")
        self.requests += 1
        self.rewrites += task in self.last and not received.extends(self.last[task])
        self.last[task] = received
        newest = received.results[-1] if received.results else ""
        self.misses += "not available" in newest or "No such tool" in newest
        marker = MARKER.search(newest)
        if marker and marker[1] < "4":
            self.retrievals += 1
            return Turn(calls=[retrieve(hash=marker[1], lines="1-20")])
        return Turn("Next.", [("Bash", {"command": f"make {len(received.results)}"})])


class Traffic:
    """The agents."""

    def __init__(self, server, proxies):
        self.model = Model()
        self.failures = []
        self.stopped = threading.Event()
        self._server = server
        self._proxies = proxies
        self._tasks = count()
        kinds = [make for _, make in inputs.KINDS.values()]
        self._outputs = [make(size, seed) for make in kinds for size in (200, 4_000) for seed in range(30)]
        server.provider = Provider(remembers=1)
        server.provider.policy = self.model

    def drive(self, seed):
        """Run one thread's share of the conversations until the traffic is stopped."""
        rng = random.Random(seed)
        running = [self._conversation(rng) for _ in range(CONVERSATIONS // THREADS)]
        while not self.stopped.is_set():
            at = rng.randrange(len(running))
            try:
                while next(running[at], None) is None:
                    running[at] = self._conversation(rng)
            except Exception as error:
                self.failures.append(error)

    def _conversation(self, rng):
        """Yields after each request."""
        transport, options = rng.choice(CLIENTS)
        proxies = rng.sample(self._proxies, 1 if transport is WebSocket else len(self._proxies))
        links = [transport(self._server, proxy) for proxy in proxies]
        parent = Agent(links[0], prompt=f"Task {next(self._tasks)}.", **options)
        agents = [parent, parent.subagent(f"Task {next(self._tasks)}.")]
        prompts = [agent.history[0].text for agent in agents]
        with ExitStack() as stack:
            for link in links:
                stack.callback(link.close)
            for _ in range(rng.randrange(20, 80)):
                (agent,) = rng.choices(agents, [3, 1])
                agent.link = rng.choice(links)
                yield agent.step(outputs=[f"Run {rng.random()}\n{rng.choice(self._outputs)}"])
        for prompt in prompts:
            self.model.last.pop(prompt, None)


def run(home, results):
    columns = ("requests", "errors", "rewrites", "outages", "retrievals", "failed", "purges", "conversations evicted")
    results.table("Soak", "", *columns, "MB a proxy")
    _soak("SQLite, 8 proxies", home, f"sqlite://{home}/store.db", 8, results)
    redis = Redis(home)
    try:
        _soak("Redis, 2 proxies", home, redis.url, 2, results)
    finally:
        redis.kill()
    _long_conversation(home, results)


def _soak(name, home, url, proxy_count, results):
    with ExitStack() as stack:
        server = stack.enter_context(closing(Server(home)))
        store = stack.enter_context(closing(open_store(url)))
        old = _fill(store)
        proxies = []
        for _ in range(proxy_count):
            proxies.append(Mitmproxy(home, server, store=url, store_mb=CAP_MB))
            stack.callback(proxies[-1].kill)
        left = len(store.get(old))

        traffic = Traffic(server, proxies)
        with ThreadPoolExecutor(THREADS) as pool:
            driving = pool.map(traffic.drive, range(THREADS))
            try:
                purges = _purge_every_minute(home, url)
            finally:
                traffic.stopped.set()
            list(driving)

        log = "".join(proxy.log for proxy in proxies)
        model = traffic.model
        errors = len(traffic.failures) + sum(map(log.count, FAULTS_IN_LOG))
        outages = log.count(OUTAGE_IN_LOG)
        evicted = left - len(store.get(old))
        memory = max(proxy.memory_mb() for proxy in proxies)
    figures = (model.requests, errors, model.rewrites, outages, model.retrievals, model.misses, purges, evicted, memory)
    results.row(name, *figures)
    results.at_most(f"the number of faults on {name} {traffic.failures[:1]}", errors + model.rewrites + outages, 0)
    # Where the server holds the history, a purge takes the only copy of an original.
    results.at_most(f"the number of failed retrievals on {name}", model.misses, purges * CONVERSATIONS // len(CLIENTS))
    results.at_most(f"the number of runs on {name} in which nothing was evicted", not evicted, 0)


def _fill(store):
    """Fill a store with conversations that are days old, until little more fits. Returns the keys of their terms."""
    terms = []
    while store.used() < (CAP_MB - 1) << 20:
        name = secrets.token_hex(12)
        terms.append(keys.terms(name))
        records = {terms[-1]: b"{}"}
        for turn in range(OLD_TURNS):
            checkpoint = keys.new_checkpoint(name)
            records[checkpoint] = bytes(800)
            records[keys.entry(name, secrets.token_hex(12))] = bytes(2_000)
            records |= {keys.anchor(name, turn, n): checkpoint.encode() for n in range(4)}
        store.write(put=records)
    age(store, 3 * DAY)
    return terms


def _purge_every_minute(home, url):
    """Returns how often it has purged, once the time is up."""
    began = time.monotonic()
    for moment in PURGES_AT_S:
        time.sleep(max(began + moment - time.monotonic(), 0))
        command = [BIN / "headroom", "purge", "--store", url]
        subprocess.run(command, env=bare_environment(home), check=True, stdout=subprocess.DEVNULL)
    time.sleep(max(began + SECONDS - time.monotonic(), 0))
    return len(PURGES_AT_S)


def _long_conversation(home, results):
    kinds = [make for _, make in inputs.KINDS.values()]
    memory = {}
    with ExitStack() as stack:
        server = stack.enter_context(closing(Server(home)))
        server.provider = Provider(remembers=1)
        proxy = Mitmproxy(home, server, store=f"sqlite://{home}/long.db")
        stack.callback(proxy.kill)
        link = stack.enter_context(closing(WebSocket(server, proxy)))
        agent = Agent(link, RESPONSES, held=True)
        for turn in range(1, LONG_TURNS + 1):
            agent.run(f"make {turn}", kinds[turn % len(kinds)](2_000, turn))
            if turn % COMPACT_EVERY == 0:
                agent.history = [Part("user", f"A summary of {turn} turns."), *agent.history[-2:]]
                agent.parent = None
            if turn % SAMPLE_EVERY == 0:
                memory[turn] = proxy.memory_mb()
    results.table("A proxy's memory over one conversation, MB", "", *(f"turn {turn:,}" for turn in memory))
    results.row("Codex on its socket", *memory.values())
    results.at_most("memory growth, in MB,", memory[LONG_TURNS] - memory[LONG_TURNS // 2], MOST_GROWTH_MB)
