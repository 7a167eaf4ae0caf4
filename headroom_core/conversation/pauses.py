"""The switch that ends a user's new edits and refreshes, in every proxy on the store."""

from headroom_core.conversation import keys
from headroom_core.store import users
from headroom_core.store.base import Store


def begin(store: Store) -> None:
    store.write(put={keys.PAUSED: b"1"})


def join(store: Store, name: str) -> None:
    """Have a new user paused if everyone is, and not otherwise. Only a pause of everyone reaches the single user."""
    own = users.of_user(store, name)
    if store.get([keys.PAUSED]):
        begin(own)
    else:
        own.delete([keys.PAUSED])
