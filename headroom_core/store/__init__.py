"""Where the ledger, originals, usage and notes are kept. All of the core's I/O is in this package."""

from pathlib import Path

from headroom_core.store.base import BadStore, Store
from headroom_core.store.paths import state_folder
from headroom_core.store.sqlite import SqliteStore


def open_store(url: str = "") -> Store:
    """The store at a URL, or the default one. Nothing is connected until it is used."""
    if not url:
        return SqliteStore(state_folder() / "store.db")
    scheme, _, rest = url.partition("://")
    if scheme == "sqlite" and rest:
        return SqliteStore(Path(rest).expanduser())
    if scheme in ("redis", "rediss", "unix"):
        from headroom_core.store.redis import RedisStore  # Costs 100 ms and 10 MB to import.

        return RedisStore(url)
    raise BadStore("The store URL should start with sqlite://, redis://, rediss:// or unix://.")
