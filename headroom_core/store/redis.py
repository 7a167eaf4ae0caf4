"""The shared store: any number of proxies on Redis 7.0 or later, or on Valkey.

Redis can find keys by their prefix only by going through all that it has. That will do for a single user, but not for
each of a thousand. So every shelf of a named user has an index: a sorted set of its keys, by when they expire.
"""

import math
import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import batched
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.exceptions import ClusterCrossSlotError, ClusterDownError, RedisClusterException

from headroom_core.store.base import FORMAT, PAGE, BadStore, Record, Store, StoreError, check_format, lifetime, place_of
from headroom_core.store.redis_servers import KINDS

NAMESPACE = "headroom:"
FORMAT_KEY = f"{NAMESPACE}format"
KEY_BYTES = 150
"""About what Redis needs for a key, or for its entry in an index, beyond the text and the value."""
KEYS_PER_SCAN = 2000
WAITS_MS = (200,) * 10
"""Two seconds for a replica, in steps that are within the socket's timeout."""
NO_KEY = -2
NO_EXPIRY = -1


class RedisStore(Store):
    """A store in the keys of a Redis that start with `headroom:`. The keys of any one call are one user's."""

    has_own_space = False

    def __init__(self, url: str) -> None:
        kind = KINDS[url.partition("://")[0].partition("+")[2]]
        try:
            parts = urlsplit(url)
            self._servers = kind(parts)
        except (ValueError, TypeError, redis.RedisError):
            raise BadStore(f"The Redis URL should look like {kind.FORM}.") from None
        self.name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def replacements(self) -> int:
        return self._servers.failovers

    def check(self) -> None:
        with self._redis() as client:
            self._servers.follow_master()
            client.exists(FORMAT_KEY, NAMESPACE)  # A Cluster refuses keys of two slots, except to a client for it.
            # A Redis that is out of memory refuses any SET, and `purge` has to be able to open it.
            found = client.get(FORMAT_KEY) or client.set(FORMAT_KEY, FORMAT, nx=True, get=True) or FORMAT
        check_format(int(found), self.name)

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        if not keys:
            return {}
        with self._redis() as client:
            values = client.mget([self._full(key) for key in keys])
        return {key: value for key, value in zip(keys, values, strict=True) if value is not None}

    def write(self, *, add: Mapping[str, bytes] = {}, put: Mapping[str, bytes] = {}) -> dict[str, bytes]:
        with self._redis() as client:
            transaction = client.pipeline(transaction=True)
            for key, value in add.items():
                transaction.set(self._full(key), value, nx=True)
                transaction.getex(self._full(key), ex=lifetime(key))
            for key, value in put.items():
                transaction.set(self._full(key), value, ex=lifetime(key))
            _index(transaction, [*add, *put], only_known=False)
            answers = transaction.execute()
        return dict(zip(add, answers[1::2], strict=False))

    def renew(self, keys: Collection[str]) -> None:
        with self._redis() as client:
            transaction = client.pipeline(transaction=True)
            for key in keys:
                if seconds := lifetime(key):
                    transaction.expire(self._full(key), seconds)
            _index(transaction, keys, only_known=True)
            transaction.execute()

    def scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, bytes]]:
        """Redis keeps no order, so the keys are all held in memory, though not their values."""
        keys = {key for key in self._keys(prefix) if key >= start}
        for page in batched(sorted(keys), PAGE):
            yield from self.get(page).items()

    def records(self, prefix: str) -> Iterator[Record]:
        for page in batched(self._keys(prefix), PAGE):
            yield from self.describe(page)

    def describe(self, keys: Collection[str]) -> list[Record]:
        with self._redis() as client:
            pipeline = client.pipeline(transaction=False)
            for key in keys:
                pipeline.strlen(self._full(key))
                pipeline.pttl(self._full(key))  # Time left does not depend on the server's clock.
            now = time.time()
            answers = pipeline.execute()
        records = []
        for key, (size, left_ms) in zip(keys, batched(answers, 2), strict=True):
            if left_ms != NO_KEY:
                expires = math.inf if left_ms == NO_EXPIRY else now + left_ms / 1000
                copies = 2 if _shelf_of_user(key) else 1
                records.append(Record(key, size + copies * (len(key) + KEY_BYTES), expires))
        return records

    def count(self, prefix: str) -> int:
        return sum(1 for _ in self._keys(prefix))

    def delete(self, keys: Collection[str]) -> None:
        for page in batched(keys, PAGE):
            with self._redis() as client:
                # Not a transaction, in which a Redis that is out of memory would refuse even this.
                client.unlink(*map(self._full, page))
                for shelf, members in _by_shelf(page).items():
                    client.zrem(_index_of(shelf), *members)

    def tidy(self) -> None:
        """Redis expires keys and frees their memory itself."""

    def catch_up(self) -> None:
        with self._redis():
            self._servers.follow_master()

    def used(self) -> int:
        with self._redis():
            return sum(int(server["used_memory"]) for server in self._servers.info("memory"))

    def close(self) -> None:
        self._servers.close()

    def wait_for_replica(self, key: str) -> bool:
        with self._redis(), self._servers.master_of(self._full(key)).client() as master:
            if not (self._servers.needs_replica or master.info("replication")["connected_slaves"]):
                return True
            # WAIT covers only its own connection's writes. A replica that has this one has all that came before.
            master.set(f"{self._full(key)}/copied", b"", px=1)
            return any(master.wait(1, milliseconds) for milliseconds in WAITS_MS)

    def _full(self, key: str) -> str:
        """A key as Redis has it."""
        if _shelf_of_user(key):
            return NAMESPACE + key
        return NAMESPACE + self._servers.tag + key

    def _keys(self, prefix: str) -> Iterator[str]:
        """The keys under a prefix, in any order. One may come twice while Redis is shrinking its table."""
        with self._redis() as client:
            if shelf := _shelf_of_user(prefix):
                now = time.time()
                members = client.zscan_iter(_index_of(shelf), _pattern(prefix.removeprefix(shelf)), KEYS_PER_SCAN)
                yield from (shelf + member.decode() for member, expires in members if expires > now)
            else:
                keys = client.scan_iter(_pattern(self._full(prefix)), KEYS_PER_SCAN)
                yield from (key.decode().removeprefix(self._full("")) for key in keys)

    @contextmanager
    def _redis(self) -> Iterator[Any]:
        try:
            yield self._servers.client()
        except (redis.RedisError, RedisClusterException, OSError) as error:
            if isinstance(error.__cause__ or error, redis.AuthenticationError):
                raise BadStore(f"The store {self.name} refused the user name or password.") from error
            if isinstance(error, ClusterCrossSlotError | ClusterDownError) and not self._servers.tag:
                raise BadStore(f"The store {self.name} is a Cluster: start its URL with redis+cluster://.") from error
            if isinstance(error, redis.ReadOnlyError):
                self._servers.leave_replica()
            raise StoreError(f"The store {self.name} cannot be used: {_cause_of(error)}.") from error


def _cause_of(error: Exception) -> str:
    """The end of redis-py's message. Before it may come a command, with its tool output, or a Sentinel's login."""
    return re.split("caused error: |> - ", str(error))[-1].rstrip(".")


def _index(transaction: Any, keys: Iterable[str], *, only_known: bool) -> None:
    """Enter keys that have a new life in their indexes, and clear those of what has expired."""
    now = time.time()
    for shelf, members in _by_shelf(keys).items():
        index = _index_of(shelf)
        seconds = lifetime(shelf)
        transaction.zremrangebyscore(index, 0, now)
        transaction.zadd(index, dict.fromkeys(members, now + (seconds or math.inf)), xx=only_known)
        if seconds:
            transaction.expire(index, seconds)


def _by_shelf(keys: Iterable[str]) -> dict[str, list[str]]:
    """The rest of each key, under its user's shelf. The single user's keys are left out."""
    shelves: dict[str, list[str]] = {}
    for key in keys:
        if shelf := _shelf_of_user(key):
            shelves.setdefault(shelf, []).append(key.removeprefix(shelf))
    return shelves


def _shelf_of_user(key: str) -> str:
    """The start of a named user's key, up to the end of its shelf; empty for the single user's."""
    user, shelf = place_of(key)
    return user and user + shelf


def _index_of(shelf: str) -> str:
    return f"{NAMESPACE}index/{shelf}"


def _pattern(prefix: str) -> str:
    return re.sub(r"[][*?\\]", r"\\\g<0>", prefix) + "*"
