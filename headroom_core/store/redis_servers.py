"""From a URL to redis-py's client for it: one server, a master that Sentinels watch, or a Cluster."""

import re
import threading
from typing import Any
from urllib.parse import SplitResult, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.retry import Retry

TIMEOUTS = {"socket_timeout": 0.5, "socket_connect_timeout": 0.5}
SENTINEL_PORT = 26379
REDIS_PORT = 6379


class Servers:
    """One server. The other kinds differ from it where they have to."""

    FORM = "redis://HOST:PORT/DB or unix:///PATH"

    tag = ""
    """What goes before the single user's keys."""
    failovers = 0
    needs_replica = False
    """A master that shows no replica has lost touch with it, and may be about to be replaced."""

    def __init__(self, url: SplitResult) -> None:
        """Raises `ValueError` or `TypeError` for a URL that the client would misread, or take without a word."""
        names_socket = url.scheme == "unix" and url.path
        names_database = url.scheme != "unix" and url.hostname and re.fullmatch(r"/?\d*", url.path)
        if not (names_socket or names_database):
            raise ValueError
        whole = f"{url.scheme}://{url.netloc}{url.path}?{url.query}"
        self._client: Any = redis.Redis.from_url(whole, retry=Retry(NoBackoff(), 0), **TIMEOUTS)
        self._client.connection_pool.make_connection()  # Opens nothing, but refuses an unknown parameter.

    def client(self) -> Any:
        return self._client

    def master_of(self, key: str) -> Any:
        """The client of the one server that takes a key's writes."""
        return self.client()

    def info(self, section: str) -> list[dict[str, Any]]:
        """A section of INFO from each server that takes writes."""
        return [self.client().info(section)]

    def follow_master(self) -> None:
        """Move to a new master, where there is someone to ask who that is."""

    def leave_replica(self) -> None:
        """The server has been demoted. Its name may by now lead to the new master."""
        self._client.connection_pool.disconnect(inuse_connections=False)

    def close(self) -> None:
        self._client.close()


class WatchedServers(Servers):
    """The master of a service, whichever the Sentinels say it is."""

    FORM = "redis+sentinel://HOST:PORT,HOST:PORT/SERVICE/DB"

    needs_replica = True

    def __init__(self, url: SplitResult) -> None:
        service, _, database = url.path.removeprefix("/").partition("/")
        if not service:
            raise ValueError
        options: dict[str, Any] = _options(url) | {"db": int(database or 0)}
        for_sentinels = {name: value for name, value in options.items() if name.startswith(("ssl", "socket"))}
        for_sentinels |= {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
        self._sentinels: Any = redis.Sentinel(_addresses(url, SENTINEL_PORT), sentinel_kwargs=for_sentinels)
        self._client = self._sentinels.master_for(service, retry=Retry(NoBackoff(), 0), **options)
        self._client.connection_pool.make_connection()
        self._master: tuple[str, int] | None = None

    def follow_master(self) -> None:
        """After a planned failover the old master takes writes for some seconds more, and then forgets them."""
        master = self._client.connection_pool.get_master_address()
        if self._master not in (None, master):
            self.failovers += 1
        self._master = master

    def close(self) -> None:
        super().close()
        self._sentinels.close()


class ClusteredServers(Servers):
    """A Cluster. All of a user's keys are in one slot, so that a write can be a transaction."""

    FORM = "redis+cluster://HOST:PORT,HOST:PORT"

    tag = "{-}"

    def __init__(self, url: SplitResult) -> None:
        if url.path not in ("", "/", "/0"):
            raise ValueError
        self._nodes = _addresses(url, REDIS_PORT)
        self._options = _options(url)
        redis.Redis(**self._options)  # Opens nothing, but refuses an unknown parameter.
        self._lock = threading.Lock()
        self._client = None

    def client(self) -> Any:
        with self._lock:
            if self._client is None:  # It connects as it is made.
                self._client = redis.RedisCluster(
                    startup_nodes=[ClusterNode(*address) for address in self._nodes],  # type: ignore[no-untyped-call]
                    retry=Retry(NoBackoff(), 1),  # A slot that has moved is found at the second try.
                    reinitialize_steps=1,
                    require_full_coverage=False,
                    **self._options,
                )
            return self._client

    def master_of(self, key: str) -> Any:
        cluster = self.client()
        return cluster.get_redis_connection(cluster.get_node_from_key(key))

    def info(self, section: str) -> list[dict[str, Any]]:
        cluster = self.client()
        return [cluster.info(section, target_nodes=node) for node in cluster.get_primaries()]

    def leave_replica(self) -> None:
        """A demoted node redirects the client itself."""

    def close(self) -> None:
        with self._lock:
            if self._client is not None:
                self._client.close()
            self._client = None


KINDS: dict[str, type[Servers]] = {"": Servers, "sentinel": WatchedServers, "cluster": ClusteredServers}
"""By what follows the plus in a URL's scheme."""


def _addresses(url: SplitResult, default_port: int) -> list[tuple[str, int]]:
    addresses = []
    for entry in url.netloc.rpartition("@")[2].split(","):
        address = urlsplit(f"//{entry}")
        if not address.hostname:
            raise ValueError
        addresses.append((address.hostname, address.port or default_port))
    return addresses


def _options(url: SplitResult) -> dict[str, Any]:
    """The login and parameters of a URL that names several hosts, which redis-py reads only beside one."""
    login = url.netloc.rpartition("@")[0]
    options: dict[str, Any] = parse_url(f"redis://{login}@/?{url.query}")  # type: ignore[no-untyped-call]
    return TIMEOUTS | options | {"ssl": url.scheme.startswith("rediss")}
