"""Where the ledger, originals, usage and notes are kept. All of the core's I/O is in this package."""

from pathlib import Path

from headroom_core.store.base import BadStore, Store
from headroom_core.store.paths import state_folder
from headroom_core.store.sqlite import SqliteStore

REDIS_SCHEMES = ("redis", "rediss", "unix", "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster")


def open_store(url: str = "") -> Store:
    """The store at a URL, or at the URL in the file `@PATH`, or the default one. Nothing is connected yet."""
    if not url:
        return SqliteStore(state_folder() / "store.db")
    if url.startswith("@"):
        url = _url_in(Path(url[1:]).expanduser())
    scheme, _, rest = url.partition("://")
    if scheme == "sqlite" and rest:
        return SqliteStore(Path(rest).expanduser())
    if scheme in REDIS_SCHEMES:
        from headroom_core.store.redis import RedisStore  # Costs 100 ms and 10 MB to import.

        return RedisStore(url)
    raise BadStore(
        "The store URL should start with sqlite://, redis://, rediss://, unix://, redis+sentinel:// or redis+cluster://."
    )


def _url_in(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise BadStore(f"The store's URL cannot be read from {file}: {error.strerror}.") from None
