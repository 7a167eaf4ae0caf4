"""Each store, at one round trip of the sizes that a request makes."""

import secrets
from contextlib import closing

from headroom_core.store import open_store
from headroom_core.store.base import Shelf
from tests.bench.measure import median_ms
from tests.support.processes import Redis

LOADS = {"1 × 1 KB": (1, 1_000), "200 × 1 KB": (200, 1_000), "1 × 3 MB": (1, 3_000_000)}


def run(home, results):
    redis = Redis(home)
    results.table(
        "One round trip to the store, µs (median)", "", *(f"{how} {load}" for how in ("write", "get") for load in LOADS)
    )
    try:
        for name, url in (("SQLite", f"sqlite://{home}/store.db"), ("Redis", redis.url)):
            with closing(open_store(url)) as store:
                writes, gets = zip(*(_time(store, *load) for load in LOADS.values()), strict=True)
            results.row(name, *writes, *gets)
    finally:
        redis.kill()


def _time(store, count, size):
    value = secrets.token_bytes(size)
    batches = [{f"{Shelf.LEDGER}{secrets.token_hex(12)}": value for _ in range(count)} for _ in range(21)]
    to_write, to_get = iter(batches), iter(batches)
    return (
        1000 * median_ms(lambda: store.write(add=next(to_write)), len(batches)),
        1000 * median_ms(lambda: store.get(next(to_get)), len(batches)),
    )
