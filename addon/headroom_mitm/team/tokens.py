"""Users' tokens. One is `hr-NAME-SECRET`, and the store has only its hash, under that name."""

import hashlib
import logging
import re
import secrets
from contextlib import suppress

from headroom_core.store import users
from headroom_core.store.base import Shelf, Store, StoreError

logger = logging.getLogger(__name__)

HEADER = "x-headroom-token"
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}")
_TOKEN = re.compile(rf"hr-({NAME.pattern})-([0-9a-f]{{48}})")
_HASHES = f"{Shelf.KEPT}token/"


def issue(store: Store, name: str) -> str | None:
    """A new token, or None if the user has one."""
    token = f"hr-{name}-{secrets.token_hex(24)}"
    ours = {_HASHES + name: _hash(token)}
    return token if users.directory(store).write(add=ours) == ours else None


def revoke(store: Store, name: str) -> None:
    users.directory(store).delete([_HASHES + name])


def wait_for_replica(store: Store, name: str) -> bool:
    """Whether the issue or revocation of this user's token would outlast a failover of the store."""
    return users.directory(store).wait_for_replica(_HASHES + name)


def hashes(store: Store) -> dict[str, bytes]:
    """The hash of each token, by its user's name."""
    return {key.removeprefix(_HASHES): value for key, value in users.directory(store).scan(_HASHES)}


def name_in(token: str) -> str:
    """Whose a token says it is; empty if it is none."""
    found = _TOKEN.fullmatch(token)
    return found[1] if found else ""


def secret_in(token: str) -> str:
    return token.rpartition("-")[2]


def _hash(token: str) -> bytes:
    """A fast hash will do, since the secret is 192 random bits."""
    return hashlib.sha256(token.encode()).hexdigest().encode()


class Roster:
    """Checks tokens against the store, and while that is down against what it last held."""

    def __init__(self, store: Store) -> None:
        self.is_loaded = False
        self.is_current = False
        """The last reload worked."""
        self._store = store
        self._hashes: dict[str, bytes] = {}

    def reload(self) -> None:
        try:
            self._hashes = hashes(self._store)
        except StoreError as error:
            if self.is_current:
                logger.warning("%s Until it is back, the tokens that it last held are accepted.", error)
            self.is_current = False
        else:
            self.is_loaded = self.is_current = True

    def admits(self, token: str) -> bool:
        """Whether a token is valid now. This asks the store, so it is for a worker thread."""
        name = name_in(token)
        if name and self.is_current:
            with suppress(StoreError):
                stored = users.directory(self._store).get([_HASHES + name])
                return secrets.compare_digest(stored.get(_HASHES + name, b""), _hash(token))
        return self.remembers(token)

    def remembers(self, token: str) -> bool:
        """Whether a token was valid at the last reload."""
        name = name_in(token)
        return name in self._hashes and secrets.compare_digest(self._hashes[name], _hash(token))
