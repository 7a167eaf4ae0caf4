"""Evicting and purging: a conversation goes whole or stays whole, and the least recently used goes first.

The store is read twice, a page at a time: once to learn who owns what, and once to delete. Proxies go on using it
meanwhile, so a conversation that has been resumed in between is spared. The cap is for all users
together, and each has a census of their own.
"""

import math
import secrets
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import batched, chain

import msgspec

from headroom_core.conversation import keys
from headroom_core.store import users
from headroom_core.store.base import PAGE, Record, Shelf, Store, StoreError

FILL = 0.9
"""Eviction leaves the store this full, so that the next one is a long way off."""
USAGE_SHARE = 0.25
"""Usage records belong to no conversation, and are evicted only beyond this share of the cap."""
IN_USE_S = 3600
OVERDRAFT = 2
"""What was used in the last `IN_USE_S` is evicted only from a store of so many times its cap."""
CLAIM_RENEWAL_S = 1
CLAIM_LAPSES_S = 10
CONVERSATION_SHELVES = (Shelf.LEDGER, Shelf.ORIGINALS)

type _Choice = Callable[[Sequence[Record]], Sequence[Record]]
"""Picks from a page of records those that are to go."""


def keep_under(store: Store, cap: int, now: float) -> bool:
    """Erase what has expired, and evict if the store still holds more than `cap` bytes. Notes are never evicted.

    Returns False if it has read the whole store and found nothing more that may go.
    """
    store.tidy()
    if store.used() <= cap or not _claim(store, now):
        return True
    with _keeping_claim(store):
        while store.used() > cap:  # Pages that are left partly empty may call for a second round.
            if not _evict(store, cap, now):
                break
        store.tidy()
    return store.used() <= cap


def purge(store: Store, prefixes: Sequence[str], now: float, older_than_s: float | None = None) -> dict[str, int]:
    """Erase all that is under these prefixes, or only what has been unused for so long. Returns the count of each."""
    choose: _Choice = list
    if older_than_s is not None:
        choose = partial(_Census(store, now).unused, since=now - older_than_s)
    deleted = {prefix: _delete(store, store.records(prefix), choose) for prefix in prefixes}
    store.tidy()
    return deleted


def _claim(store: Store, now: float) -> bool:
    """Whether this proxy is the one to evict."""
    if any(claim.written < now - CLAIM_LAPSES_S for claim in store.describe([keys.EVICTION])):
        store.delete([keys.EVICTION])
    elif store.get([keys.EVICTION]):
        return False  # To try would renew it.
    ours = {keys.EVICTION: secrets.token_bytes(8)}
    try:
        return store.write(add=ours) == ours
    except StoreError:
        return True  # A store that is too full to take the claim needs the eviction all the more.


@contextmanager
def _keeping_claim(store: Store) -> Iterator[None]:
    """Renew the claim until the block ends. That of a proxy which is killed thus soon lapses."""
    ended = threading.Event()

    def renew() -> None:
        while not ended.wait(CLAIM_RENEWAL_S):
            with suppress(StoreError):
                store.renew([keys.EVICTION])

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        store.delete([keys.EVICTION])


def _evict(store: Store, cap: int, now: float) -> int:
    """Delete what should bring the store under its cap. Returns how many records that was."""
    censuses = {part: _Census(part, now) for part in users.everyone(store).values()}
    conversations: Counter[float] = Counter()
    usage: Counter[float] = Counter()
    for part, census in censuses.items():
        conversations.update(census.sizes_by_last_use())
        usage.update(_sizes_by_second(part.records(Shelf.USAGE)))
    room = float(cap)
    if store.has_own_space:
        # Records take more space than their sizes say, in indexes and in pages that are partly empty.
        room *= (conversations.total() + usage.total()) / store.used()

    deleted = 0
    usage_room = float(usage.total())
    if usage_room > room * USAGE_SHARE:
        usage_room = room * USAGE_SHARE * FILL
        newest = _newest_to_go(usage, lambda _: usage_room)
        for part, census in censuses.items():
            deleted += _delete(part, part.records(Shelf.USAGE), partial(census.unused, since=newest))

    def allowed(last_use: float) -> float:
        if last_use > now - IN_USE_S:
            return room * OVERDRAFT - usage_room
        return room * FILL - usage_room

    newest = _newest_to_go(conversations, allowed)
    if newest > -math.inf:
        for part, census in censuses.items():
            deleted += _delete(part, _conversation_records(part), partial(census.unused, since=newest))
    return deleted


def _newest_to_go(sizes: Mapping[float, int], allowed: Callable[[float], float]) -> float:
    """The time up to which all has to go, so that no more remains than is allowed for what is then the oldest."""
    remaining = sum(sizes.values())
    newest = -math.inf
    for last_use, size in sorted(sizes.items()):
        if remaining <= allowed(last_use):
            break
        newest = last_use
        remaining -= size
    return newest


def _delete(store: Store, records: Iterable[Record], choose: _Choice) -> int:
    deleted = 0
    for page in batched(_terms_last(records), PAGE):
        chosen = choose(page)
        store.delete([record.key for record in chosen])
        deleted += len(chosen)
    return deleted


def _terms_last(records: Iterable[Record]) -> Iterator[Record]:
    """Markers must not outlive the terms that give the model its tool. A proxy that misses them refills the ledger."""
    terms = []
    for record in records:
        if keys.is_terms(record.key):
            terms.append(record)
        else:
            yield record
    yield from terms


def _conversation_records(store: Store) -> Iterator[Record]:
    return chain.from_iterable(map(store.records, CONVERSATION_SHELVES))


def _sizes_by_second(records: Iterable[Record]) -> Counter[float]:
    sizes: Counter[float] = Counter()
    for record in records:
        sizes[_second_of(record)] += record.size
    return sizes


def _second_of(record: Record) -> float:
    """When a record was written, coarsely enough that a million records have far fewer times."""
    return round(record.written, 0)


class _Census:
    """Who owns the records of the ledger and the originals, and when each owner was last used.

    An owner is a conversation, by its id, or an original, by its key. An original is in use for as long as any
    conversation is that may retrieve it. A record without an owner, such as a retired anchor, goes by its own age.
    """

    def __init__(self, store: Store, now: float) -> None:
        self._store = store
        self._began = now
        self._sizes: Counter[str] = Counter()
        self._ownerless_sizes: Counter[float] = Counter()
        self._written: dict[str, float] = {}
        self._holders: dict[str, list[str]] = {}
        self._owners_of_loose_checkpoints = _owners_of_loose_checkpoints(store)
        for page in batched(_conversation_records(store), PAGE):
            for record, owner in self._with_owners(page):
                self._count(record, owner)

    def sizes_by_last_use(self) -> Counter[float]:
        """How many bytes were last used at each time."""
        sizes = self._ownerless_sizes.copy()
        for owner, size in self._sizes.items():
            sizes[self._last_use(owner)] += size
        return sizes

    def unused(self, page: Sequence[Record], since: float) -> list[Record]:
        """Those of these records that have not been used after this time."""
        ownerless = []
        owned: dict[str, list[Record]] = {}
        for record, owner in self._with_owners([record for record in page if record.written <= self._began]):
            if not owner and _second_of(record) <= since:
                ownerless.append(record)
            elif owner and self._last_use(owner) <= since:
                owned.setdefault(owner, []).append(record)
        self._look_for_resumed(owned)
        return ownerless + [record for owner in owned if self._last_use(owner) <= since for record in owned[owner]]

    def _count(self, record: Record, owner: str) -> None:
        if not owner:
            self._ownerless_sizes[_second_of(record)] += record.size
            return
        self._sizes[owner] += record.size
        self._written[owner] = max(self._written.get(owner, 0.0), record.written)
        if scope := keys.scope_in(record.key):
            self._holders.setdefault(owner, []).append(scope)

    def _last_use(self, owner: str) -> float:
        last_use = self._written.get(owner, math.inf)  # One that the census has not met is newer than it.
        for holder in self._holders.get(owner, ()):
            last_use = max(last_use, self._written.get(holder, 0.0))
        return last_use

    def _look_for_resumed(self, owners: Iterable[str]) -> None:
        """Learn which of these, or of their holders, have been used since the census. Each request renews its terms."""
        names = {name for owner in owners for name in (owner, *self._holders.get(owner, ()))}
        conversations = [name for name in names if not keys.original_in(name)]
        for terms in self._store.describe([keys.terms(name) for name in conversations]):
            if terms.written > self._began:
                self._written[keys.conversation_in(terms.key)] = math.inf

    def _with_owners(self, page: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        pointers = self._store.get([key for key, _, _ in page if key.startswith((keys.ANCHORS, keys.SESSIONS))])
        for record in page:
            target = pointers.get(record.key, b"").decode(errors="replace")
            if record.key.startswith(keys.SESSIONS):
                yield record, target
            else:
                yield record, self._owner_of(target or record.key)

    def _owner_of(self, key: str) -> str:
        return keys.conversation_in(key) or self._owners_of_loose_checkpoints.get(key) or keys.original_in(key)


class _Checkpoint(msgspec.Struct):
    """The one field of a checkpoint that says whose it is."""

    conversation: str = ""


def _owners_of_loose_checkpoints(store: Store) -> dict[str, str]:
    owners = {}
    for key, value in store.scan(keys.LOOSE_CHECKPOINTS):
        with suppress(msgspec.DecodeError):
            owners[key] = msgspec.json.decode(value, type=_Checkpoint).conversation
    return owners
