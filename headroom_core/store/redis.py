"""The shared store: any number of proxies on one Redis, 7.0 or later."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import batched
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from headroom_core.store.base import FORMAT, BadStore, Store, StoreError, check_format, lifetime

NAMESPACE = "headroom:"
TIMEOUT_S = 0.5
BATCH = 1000


class RedisStore(Store):
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self.name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
            if not (parts.path if parts.scheme == "unix" else parts.hostname and re.fullmatch(r"/?\d*", parts.path)):
                raise ValueError
            self._client: Any = redis.Redis.from_url(
                url, socket_timeout=TIMEOUT_S, socket_connect_timeout=TIMEOUT_S, retry=Retry(NoBackoff(), 0)
            )
            self._client.connection_pool.make_connection()  # Opens nothing, but refuses an unknown parameter.
        except (ValueError, TypeError, redis.RedisError):
            raise BadStore("The Redis URL should look like redis://HOST:PORT/DB or unix:///PATH.") from None

    def check(self) -> None:
        with self._redis() as client:
            _, found = client.pipeline().set(f"{NAMESPACE}format", FORMAT, nx=True).get(f"{NAMESPACE}format").execute()
        check_format(int(found), self.name)

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        with self._redis() as client:
            values = client.mget([NAMESPACE + key for key in keys]) if keys else []
        return {key: value for key, value in zip(keys, values, strict=True) if value is not None}

    def write(self, *, add: Mapping[str, bytes] = {}, put: Mapping[str, bytes] = {}) -> dict[str, bytes]:
        with self._redis() as client:
            transaction = client.pipeline()
            for key, value in add.items():
                transaction.set(NAMESPACE + key, value, nx=True).getex(NAMESPACE + key, ex=lifetime(key))
            for key, value in put.items():
                transaction.set(NAMESPACE + key, value, ex=lifetime(key))
            return dict(zip(add, transaction.execute()[1::2], strict=False))

    def renew(self, keys: Collection[str]) -> None:
        with self._redis() as client:
            pipeline = client.pipeline(transaction=False)
            for key in keys:
                if seconds := lifetime(key):
                    pipeline.expire(NAMESPACE + key, seconds)
            pipeline.execute()

    def scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, bytes]]:
        for batch in batched((key for key in self._keys(prefix) if key >= start), BATCH):
            yield from self.get(batch).items()

    def sizes(self, prefix: str) -> list[tuple[str, int]]:
        found: list[tuple[int, str, int]] = []
        for batch in batched(self._keys(prefix), BATCH):
            with self._redis() as client:
                pipeline = client.pipeline(transaction=False)
                for key in batch:
                    pipeline.pexpiretime(NAMESPACE + key).strlen(NAMESPACE + key)
                answers = pipeline.execute()
            found += zip(answers[::2], batch, answers[1::2], strict=True)
        return [(key, len(key) + size) for _, key, size in sorted(found)]

    def delete(self, keys: Collection[str]) -> None:
        for batch in batched(keys, BATCH):
            with self._redis() as client:
                client.unlink(*(NAMESPACE + key for key in batch))

    def tidy(self) -> None:
        """Redis expires keys and frees their memory itself."""

    def used(self) -> int:
        with self._redis() as client:
            return int(client.info("memory")["used_memory"])

    def close(self) -> None:
        self._client.close()

    def _keys(self, prefix: str) -> list[str]:
        pattern = NAMESPACE + re.sub(r"[][*?\\]", r"\\\g<0>", prefix) + "*"
        with self._redis() as client:
            return sorted({key.decode().removeprefix(NAMESPACE) for key in client.scan_iter(pattern, BATCH)})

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
