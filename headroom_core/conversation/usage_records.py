"""The manifests in the store."""

from collections.abc import Iterator
from itertools import groupby, islice

import msgspec

from headroom_core.conversation import keys
from headroom_core.hashing import fingerprint
from headroom_core.store.base import Store
from headroom_core.usage.manifest import Manifest

BATCH_PREFIX = len(keys.USAGE) + 5
"""Keys that share so many characters are from the same 100,000 seconds."""

_decode = msgspec.json.Decoder(Manifest).decode


def stored(manifest: Manifest) -> dict[str, bytes]:
    """What to store for a request that has ended."""
    return {keys.new_usage(manifest.at): msgspec.json.encode(manifest)}


def manifests(store: Store, since: float = 0.0) -> Iterator[Manifest]:
    """The manifests of the requests from this time on, oldest first."""
    for _, value in store.scan(keys.USAGE, keys.usage_from(since)):
        yield _decode(value)


def in_batches(store: Store, since: float) -> Iterator[tuple[str, Iterator[Manifest]]]:
    """The same, about a day at a time. Each batch has a fingerprint, and is decoded only if it is read."""
    records = store.scan(keys.USAGE, keys.usage_from(since))
    for _, batch in groupby(records, lambda record: record[0][:BATCH_PREFIX]):
        values = dict(batch)
        yield fingerprint(list(values)), map(_decode, values.values())


def any_before(store: Store, moment: float) -> bool:
    """Whether a request from before this time is on record."""
    return any(oldest.at < moment for oldest in islice(manifests(store), 1))
