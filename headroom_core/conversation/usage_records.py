"""The manifests in the store."""

from collections.abc import Iterator

import msgspec

from headroom_core.conversation import keys
from headroom_core.store.base import Store
from headroom_core.usage.manifest import Manifest

_decode = msgspec.json.Decoder(Manifest).decode


def stored(manifest: Manifest) -> dict[str, bytes]:
    """What to store for a request that has ended."""
    return {keys.new_usage(manifest.at): msgspec.json.encode(manifest)}


def manifests(store: Store, since: float = 0.0) -> Iterator[Manifest]:
    """The manifests of the requests from this time on, oldest first."""
    for _, value in store.scan(keys.USAGE, keys.usage_from(since)):
        yield _decode(value)
