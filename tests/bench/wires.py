"""Each wire format and transport through real mitmdump, turn by turn beside bare mitmdump."""

import statistics
import time
from contextlib import closing

from tests.bench import inputs
from tests.support.agent import Agent
from tests.support.dialects import ANTHROPIC, CHAT, GEMINI, RESPONSES
from tests.support.links import Https, WebSocket
from tests.support.processes import Mitmproxy, Redis
from tests.support.provider import Turn, retrieve
from tests.support.server import Server

WAYS = {
    "Anthropic": (Https, "", {"dialect": ANTHROPIC}),
    "Anthropic, gzip": (Https, "gzip", {"dialect": ANTHROPIC}),
    "Anthropic, SDK": (Https, "", {"dialect": ANTHROPIC, "cli": False}),
    "Anthropic, threads": (Https, "", {"dialect": ANTHROPIC, "held": True}),
    "Responses, zstd": (Https, "zstd", {"dialect": RESPONSES}),
    "Responses, WebSocket": (WebSocket, "", {"dialect": RESPONSES, "held": True}),
    "Chat, no stream": (Https, "", {"dialect": CHAT, "stream": False}),
    "Gemini": (Https, "", {"dialect": GEMINI}),
}
# Half of an agent's results are tiny, and a few are large.
TURNS = [("source", 12_000), None, ("search", 3_000), None, ("log", 6_000), None, ("source", 2_000), None]
LENGTHS = {"short": 16, "long": 160}


class Timed:
    """A link that notes how long each request takes to reach the provider, and to be answered."""

    def __init__(self, link):
        self.link, self.provider, self.delays, self.totals = link, link.provider, [], []

    def send(self, *request):
        began = time.perf_counter()
        response = self.link.send(*request)
        self.totals.append(1000 * (time.perf_counter() - began))
        self.delays.append(1000 * (self.link.server.arrived - began))
        return response


def converse(agents, turns):
    for agent in agents:
        agent.system = inputs.source(50_000, seed=-1)
    for turn in range(turns):
        kind, size = TURNS[turn % len(TURNS)] or ("paths", 100)
        command, make = inputs.KINDS[kind]
        output = make(size, seed=turn)
        for agent in agents:
            agent.run(f"{command} # {turn}", output)


def run(home, results):
    with closing(Server(home)) as server:
        started, proxies = [], []
        try:
            Mitmproxy(home, server, addon=False).kill()  # Makes the CA, which is no part of a start.
            for addon in (False, True):
                began = time.perf_counter()
                proxies.append(Mitmproxy(home, server, "--set", "flow_detail=0", addon=addon))
                started.append(time.perf_counter() - began)
            proxies.append(redis := Redis(home))
            proxies.append(on_redis := Mitmproxy(home, server, store=redis.url))
            bare, ours = proxies[:2]
            converse([Agent(Https(server, each)) for each in (ours, on_redis)], 4)
            _delays(server, bare, ours, on_redis, results)
            peaks = [each.memory_mb("VmHWM") for each in (bare, ours)]  # Both have had the same traffic.
            _retrieval(server, ours, results)
            results.table("Footprint", "", "bare", "Headroom")
            results.row("start, s", *started)
            results.row("peak memory, MB", *peaks)
            results.row("after the 2 MB retrievals too", "", ours.memory_mb("VmHWM"))
            results.at_most("start beyond bare mitmproxy's, in s,", started[1] - started[0], 1)
            results.at_most("peak memory, in MB,", peaks[1], 220)
        finally:
            for each in proxies:
                each.kill()


def _delays(server, bare, ours, on_redis, results):
    header = [f"{length} {figure}" for length in LENGTHS for figure in ("p50", "p95")]
    results.table("From the client's first byte until the provider has the request, ms: bare → Headroom", "", *header)
    ways = [(name, way, ours) for name, way in WAYS.items()] + [("Anthropic, on Redis", WAYS["Anthropic"], on_redis)]
    for name, (transport, coding, options), proxy in ways:
        cells = []
        for turns in LENGTHS.values():
            links = [Timed(transport(server, each, coding)) for each in (bare, proxy)]
            converse([Agent(link, prompt=f"{name} {turns}", **options) for link in links], turns)
            cuts = [statistics.quantiles(link.delays[1:], n=20, method="inclusive") for link in links]
            cells += [f"{cuts[0][at]:.1f} → {cuts[1][at]:.1f}" for at in (9, 18)]
            for link in links:
                link.link.close()
        results.row(name, *cells)


def _retrieval(server, proxy, results):
    results.table("A retrieval, from the request that carries it until the response is whole, ms", "", "6 KB", "2 MB")
    for route, cli in (("in place", True), ("hidden round", False)):
        cells = []
        for size in (6_000, 2_000_000):
            agent, totals = Agent(link := Timed(Https(server, proxy)), cli=cli), []
            agent.run("make test", inputs.log(size))
            agent.step()
            for _ in range(5):
                agent.say("Look again.")
                agent.step(Turn(calls=[retrieve(pattern="ERROR")]))
                if cli:
                    agent.step()
                totals.append(link.totals[-1])
            cells.append(statistics.median(totals))
        results.row(route, *cells)
