"""Each store, at one round trip of the sizes that a request makes; and how much of a store a turn takes."""

import secrets
import statistics
from contextlib import closing
from functools import partial

from headroom_core.store import open_store
from headroom_core.store.base import Shelf
from tests.bench import inputs
from tests.bench.measure import timings_ms
from tests.support.agent import Agent
from tests.support.dialects import ANTHROPIC, RESPONSES
from tests.support.links import InProcess
from tests.support.processes import Redis
from tests.support.provider import Provider

LOADS = {"1 × 1 KB": (1, 1_000), "200 × 1 KB": (200, 1_000), "1 × 3 MB": (1, 3_000_000)}
TRIPS = 21
CLIENTS = {"Claude Code": {"dialect": ANTHROPIC}, "Codex on its socket": {"dialect": RESPONSES, "held": True}}
RESULT_BYTES = (100, 2_000)
TURNS = 150
MOST_KB_A_TURN = 10


def run(home, results):
    columns = [f"{how} {load}" for how in ("write", "get") for load in LOADS]
    results.table("One round trip to the store, µs (median)", "", *columns)
    redis = Redis(home)
    try:
        for name, url in (("SQLite", f"sqlite://{home}/store.db"), ("Redis", redis.url)):
            with closing(open_store(url)) as store:
                writes, gets = zip(*(_time(store, *load) for load in LOADS.values()), strict=True)
            results.row(name, *writes, *gets)
    finally:
        redis.kill()

    results.table("KB of SQLite that a turn takes", "", *(f"results of {size:,} bytes" for size in RESULT_BYTES))
    for name, client in CLIENTS.items():
        taken = [_kb_a_turn(home, client, size) for size in RESULT_BYTES]
        results.row(name, *taken)
        results.at_most(f"the store that a turn of {name} takes, in KB,", max(taken), MOST_KB_A_TURN)


def _time(store, count, size):
    """The median time of a write and of a get, in µs."""
    value = secrets.token_bytes(size)
    writes = []
    gets = []
    for _ in range(TRIPS):
        items = {f"{Shelf.LEDGER}{secrets.token_hex(12)}": value for _ in range(count)}
        writes += timings_ms(partial(store.write, add=items), 1)
        gets += timings_ms(partial(store.get, items), 1)
        store.catch_up()
    return 1000 * statistics.median(writes), 1000 * statistics.median(gets)


def _kb_a_turn(home, client, result_bytes):
    kinds = [make for _, make in inputs.KINDS.values()]
    with closing(open_store(f"sqlite://{home}/{secrets.token_hex(4)}.db")) as store:
        agent = Agent(InProcess(Provider(remembers=1), store), **client)
        for turn in range(TURNS):
            agent.run(f"make {turn}", kinds[turn % len(kinds)](result_bytes, turn))
        return store.used() / TURNS / 1000
