"""Fifty interleaved conversations with subagents, for 20,000 requests on each store, against the mock that enforces
history. A conversation that ends is replaced by a new one.
"""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

from tests.bench import inputs
from tests.support.agent import Agent
from tests.support.dialects import ANTHROPIC, CHAT, GEMINI, RESPONSES
from tests.support.links import Https, WebSocket
from tests.support.processes import Mitmproxy, Redis
from tests.support.provider import MARKER, Provider, Turn, retrieve
from tests.support.server import Server

REQUESTS, CONVERSATIONS, THREADS, SAMPLES = 20_000, 50, 5, 4
CLIENTS = [
    (Https, {"dialect": ANTHROPIC}),
    (Https, {"dialect": ANTHROPIC, "cli": False}),
    (WebSocket, {"dialect": RESPONSES, "held": True}),
    (Https, {"dialect": CHAT, "stream": False}),
    (Https, {"dialect": GEMINI}),
]
MOST_GROWTH_MB = 10
"""Over the second half, by when every cache is full."""


class Model:
    """It asks some originals back, and checks that each request extends the last of its conversation."""

    def __init__(self):
        self.last, self.rewrites, self.retrievals, self.misses = {}, 0, 0, 0

    def __call__(self, received):
        task = next(part.text for part in received.parts if part.kind == "user")
        self.rewrites += task in self.last and not received.extends(self.last[task])
        self.last[task] = received
        newest = received.results[-1] if received.results else ""
        self.misses += "not available" in newest or "No such tool" in newest
        if (ticket := MARKER.search(newest)) and ticket[1] < "4":
            self.retrievals += 1
            return Turn(calls=[retrieve(hash=ticket[1], lines="1-20")])
        return Turn("Next.", [("Bash", {"command": f"make {len(received.results)}"})])


def run(home, results):
    outputs = [make(size, seed) for _, make in inputs.KINDS.values() for size in (200, 4_000) for seed in range(30)]
    marks = [f"MB at {REQUESTS * (n + 1) // SAMPLES:,}" for n in range(SAMPLES)]
    results.table("Soak", "", "errors", "rewrites", "retrievals", "failed", "s", *marks)
    redis = Redis(home)
    try:
        for name, url in (("SQLite", f"sqlite://{home}/store.db"), ("Redis", redis.url)):
            with closing(Server(home)) as server:
                proxy = Mitmproxy(home, server, store=url)
                try:
                    _soak(name, server, proxy, outputs, results)
                finally:
                    proxy.kill()
    finally:
        redis.kill()


def _soak(name, server, proxy, outputs, results):
    server.provider = Provider(remembers=1)
    server.provider.policy = model = Model()
    tasks, failures, memory, began = count(), [], [], time.monotonic()

    def conversation(rng):
        """Yields after each request."""
        transport, options = rng.choice(CLIENTS)
        parent = Agent(link := transport(server, proxy), prompt=f"Task {next(tasks)}.", **options)
        agents = [parent, parent.subagent(f"Task {next(tasks)}.")]
        prompts = [agent.history[0].text for agent in agents]
        for _ in range(rng.randrange(20, 80)):
            yield rng.choices(agents, [3, 1])[0].step(outputs=[f"Run {rng.random()}\n{rng.choice(outputs)}"])
        link.close()
        for prompt in prompts:
            model.last.pop(prompt, None)

    def drive(share):
        rng, running = share
        for _ in range(REQUESTS // THREADS // SAMPLES):
            at = rng.randrange(len(running))
            try:
                while next(running[at], None) is None:
                    running[at] = conversation(rng)
            except Exception as error:
                failures.append(error)

    shares = [
        (rng, [conversation(rng) for _ in range(CONVERSATIONS // THREADS)])
        for rng in map(random.Random, range(THREADS))
    ]
    with ThreadPoolExecutor(THREADS) as pool:
        for _ in range(SAMPLES):
            list(pool.map(drive, shares))
            memory.append(proxy.memory_mb())
    errors = len(failures) + sum(map(proxy.log.count, ("Traceback", "Error at ", "cannot be used", "drift in")))
    results.row(name, errors, model.rewrites, model.retrievals, model.misses, round(time.monotonic() - began), *memory)
    results.at_most(f"the number of faults on {name} {failures[:1]}", errors + model.rewrites + model.misses, 0)
    results.at_most(f"memory growth on {name}, in MB,", memory[-1] - memory[SAMPLES // 2 - 1], MOST_GROWTH_MB)
