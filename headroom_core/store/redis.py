"""The shared store: any number of proxies on one Redis, 7.0 or later."""

import math
import re
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import batched
from typing import Any
from urllib.parse import SplitResult, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from headroom_core.store.base import FORMAT, PAGE, BadStore, Record, Store, StoreError, check_format, lifetime

NAMESPACE = "headroom:"
FORMAT_KEY = f"{NAMESPACE}format"
TIMEOUT_S = 0.5
KEY_BYTES = 150
"""About what Redis needs for a key, beyond its text and its value."""
KEYS_PER_SCAN = 2000
NO_KEY = -2
NO_EXPIRY = -1


class RedisStore(Store):
    """A store in the keys of a Redis that start with `headroom:`."""

    has_own_space = False

    def __init__(self, url: str) -> None:
        try:
            self.name = _without_password(urlsplit(url))
            self._client: Any = redis.Redis.from_url(
                url, socket_timeout=TIMEOUT_S, socket_connect_timeout=TIMEOUT_S, retry=Retry(NoBackoff(), 0)
            )
            self._client.connection_pool.make_connection()  # Opens nothing, but refuses an unknown parameter.
        except (ValueError, TypeError, redis.RedisError):
            raise BadStore("The Redis URL should look like redis://HOST:PORT/DB or unix:///PATH.") from None

    def check(self) -> None:
        with self._redis() as client:
            # A Redis that is out of memory refuses any SET, and `purge` has to be able to open it.
            found = client.get(FORMAT_KEY) or client.set(FORMAT_KEY, FORMAT, nx=True, get=True) or FORMAT
        check_format(int(found), self.name)

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        if not keys:
            return {}
        with self._redis() as client:
            values = client.mget([NAMESPACE + key for key in keys])
        return {key: value for key, value in zip(keys, values, strict=True) if value is not None}

    def write(self, *, add: Mapping[str, bytes] = {}, put: Mapping[str, bytes] = {}) -> dict[str, bytes]:
        with self._redis() as client:
            transaction = client.pipeline()
            for key, value in add.items():
                transaction.set(NAMESPACE + key, value, nx=True)
                transaction.getex(NAMESPACE + key, ex=lifetime(key))
            for key, value in put.items():
                transaction.set(NAMESPACE + key, value, ex=lifetime(key))
            answers = transaction.execute()
        return dict(zip(add, answers[1::2], strict=False))

    def renew(self, keys: Collection[str]) -> None:
        with self._redis() as client:
            pipeline = client.pipeline(transaction=False)
            for key in keys:
                if seconds := lifetime(key):
                    pipeline.expire(NAMESPACE + key, seconds)
            pipeline.execute()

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
                pipeline.strlen(NAMESPACE + key)
                pipeline.pttl(NAMESPACE + key)  # Time left does not depend on the server's clock.
            now = time.time()
            answers = pipeline.execute()
        records = []
        for key, (size, left_ms) in zip(keys, batched(answers, 2), strict=True):
            if left_ms != NO_KEY:
                expires = math.inf if left_ms == NO_EXPIRY else now + left_ms / 1000
                records.append(Record(key, len(key) + size + KEY_BYTES, expires))
        return records

    def count(self, prefix: str) -> int:
        return sum(1 for _ in self._keys(prefix))

    def delete(self, keys: Collection[str]) -> None:
        for page in batched(keys, PAGE):
            with self._redis() as client:
                client.unlink(*(NAMESPACE + key for key in page))

    def tidy(self) -> None:
        """Redis expires keys and frees their memory itself."""

    def catch_up(self) -> None:
        """Writes to Redis put nothing off."""

    def used(self) -> int:
        with self._redis() as client:
            return int(client.info("memory")["used_memory"])

    def close(self) -> None:
        self._client.close()

    def _keys(self, prefix: str) -> Iterator[str]:
        """The keys under a prefix, in any order. One may come twice while Redis is shrinking its table."""
        pattern = NAMESPACE + re.sub(r"[][*?\\]", r"\\\g<0>", prefix) + "*"
        with self._redis() as client:
            for key in client.scan_iter(pattern, KEYS_PER_SCAN):
                yield key.decode().removeprefix(NAMESPACE)

    @contextmanager
    def _redis(self) -> Iterator[Any]:
        try:
            yield self._client
        except redis.AuthenticationError as error:
            raise BadStore(f"The store {self.name} refused the user name or password.") from error
        except (redis.RedisError, OSError) as error:
            # A server's error quotes the command, and with it the tool output that was being written.
            cause = str(error).rpartition("caused error: ")[2].rstrip(".")
            raise StoreError(f"The store {self.name} cannot be used: {cause}.") from error


def _without_password(url: SplitResult) -> str:
    """A URL as messages show it. Raises `ValueError` for one that the Redis client would misread without a word."""
    names_socket = url.scheme == "unix" and url.path
    names_database = url.scheme != "unix" and url.hostname and re.fullmatch(r"/?\d*", url.path)
    if not (names_socket or names_database):
        raise ValueError
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
