"""The manifests in the store."""

from collections.abc import Iterator
from itertools import islice

import msgspec

from headroom_core.conversation import keys
from headroom_core.store.base import Store
from headroom_core.usage.manifest import Manifest

UNREADABLE = "unreadable record"

_decode = msgspec.json.Decoder(Manifest).decode


def stored(manifest: Manifest) -> dict[str, bytes]:
    """What to store for a request that has ended."""
    return {keys.new_usage(manifest.at): msgspec.json.encode(manifest)}


def manifests(store: Store, since: float = 0.0) -> Iterator[Manifest]:
    """The manifests of the requests from this time on, oldest first.

    A record that is damaged, or of a later version, gives one that says only that there was a request.
    """
    for key, value in store.scan(keys.USAGE, keys.usage_from(since)):
        try:
            manifest = _decode(value)
        except ValueError:
            at = float(key.removeprefix(keys.USAGE).partition("-")[0])
            manifest = Manifest(at, client="", auth="", wire="", untouched=UNREADABLE)
        yield manifest


def any_before(store: Store, moment: float) -> bool:
    """Whether a request from before this time is on record."""
    return any(oldest.at < moment for oldest in islice(manifests(store), 1))
