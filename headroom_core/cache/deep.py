"""Deep edits: replacing old results with markers when the smaller history repays the cache that it costs.

This is the one deliberate exception to promise 1, so it is opt-in, and is never made where the provider would refuse
a changed history or does not read it from the request.
"""

import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from headroom_core.cache.weight import item_tokens
from headroom_core.compress import tokens
from headroom_core.compress.intent import intent_of
from headroom_core.compress.marker import marker
from headroom_core.compress.shell import basename
from headroom_core.conversation.ledger import Entry
from headroom_core.read.history import Slot
from headroom_core.read.request import Request
from headroom_core.settings import Settings
from headroom_core.stages.plan import Plan
from headroom_core.usage.manifest import DeepVerdict, Line
from headroom_core.usage.prices import Price, price_of
from headroom_core.wire.call import Call

SPARED_TURNS = 10
SMALLEST_TOKENS = 200
DEFAULT_READ_PRICE = 0.1
NOTE = "[This earlier output was removed to save context. Its source is intact.]\n"
STUB_TOKENS = 36
SUFFIX = "/deep"


class Batch(NamedTuple):
    verdict: DeepVerdict
    slots: list[Slot]


def gain(saved: int, cached_after: int, reads: int, write: float, read: float, alive: float) -> float:
    """In input tokens: what no longer has to be written and read, less the cache that has to be written again."""
    return saved * (write + read * (reads - 1)) - alive * (write - read) * (cached_after + saved)


def key_of(slot_key: str) -> str:
    return slot_key + SUFFIX


def decide(plan: Plan) -> dict[str, Entry]:
    if plan.halt or not plan.may_lose or plan.request.is_side or not plan.ancestor.at:
        return {}
    batch = judge(plan.request, plan.forms, plan.ancestor.at, plan.settings)
    plan.manifest.deep = batch.verdict if batch else None
    if not batch or batch.verdict.barred:
        return {}
    return {key_of(slot.key): _entry(slot, plan.forms[slot.key]) for slot in batch.slots}


def judge(request: Request, entries: Mapping[str, Entry], last_request: float, settings: Settings) -> Batch | None:
    """The batch that gains most, if any gains. Its first edit breaks the cache, so the later ones have none to lose.

    `entries` has each slot's current form.
    """
    price = price_of(settings.prices, request.envelope.model)
    lifetime, long = request.wire.cache_lifetime(request.envelope)
    write = (price.write_long if long else price.write) if price else 2.0 if long else request.wire.write_price
    read = price.read / price.input if price and price.input else DEFAULT_READ_PRICE
    inputs = (settings.deep_reads or 10, write, read, max(0.0, 1 - (time.time() - last_request) / lifetime))

    slots: list[Slot] = []
    best, saved = None, 0
    for slot, saving, sent_after in _candidates(request, entries):
        slots.append(slot)
        cached_after = sent_after - saved
        saved += saving
        if (total := gain(saved, cached_after, *inputs)) > (best[0].gain if best else 0):
            best = DeepVerdict(saved, cached_after, *inputs, total), len(slots)
    return Batch(replace(best[0], barred=_barred(request, price)), slots[: best[1]]) if best else None


def _entry(slot: Slot, current: Entry) -> Entry:
    line = Line(slot.tool, "deep", "", ["deep"], _original(slot, current), STUB_TOKENS, current.line.shape, slot.hash)
    return Entry(line, NOTE + marker(slot.content), abridged=True)


def _candidates(request: Request, entries: Mapping[str, Entry]) -> Iterator[tuple[Slot, int, int]]:
    """Newest first: each result that may go, what that would save, and the tokens that were cached after it."""
    history, targets, after = request.history, set[str](), 0
    at_work = {file for step in history.steps[-SPARED_TURNS:] for call in step.calls for file in _files(call)}
    for step in reversed(history.visible):
        # The live step has not been sent, so none of it is cached.
        remaining = 0 if step is history.live else sum(map(item_tokens, step.turn + step.rest))
        for slot in reversed(step.slots):
            if not (entry := entries.get(slot.key)):
                continue
            sent = _original(slot, entry) if entry.text is None else entry.line.after
            old = history.live.number - step.number >= SPARED_TURNS
            if old and sent >= SMALLEST_TOKENS and slot.key not in targets and _may_go(request, slot, entry, at_work):
                yield slot, sent - STUB_TOKENS, after
            else:
                targets.update(entry.targets)
            if remaining:
                remaining = max(remaining - _original(slot, entry), 0)
                after += sent
        after += remaining


def _files(call: Call) -> set[str]:
    return set(map(basename, intent_of(call).files))


def _may_go(request: Request, slot: Slot, entry: Entry, at_work: set[str]) -> bool:
    if not slot.call or slot.call.by_program or entry.line.action == "answered" or entry.line.reason == "excluded":
        return False
    if _files(slot.call) & at_work:  # The next edit of such a file may anchor on this read of it.
        return False
    return request.is_exact(slot) and not slot.text.node.holds(b"<system-reminder>")


def _original(slot: Slot, entry: Entry) -> int:
    if slot.tokens is None:
        slot.tokens = entry.line.before or tokens.count(slot.content)
    return slot.tokens


def _barred(request: Request, price: Price | None) -> str:
    if request.envelope.held:
        return "the server holds the history"
    binds = price.binds_thinking if price else None
    if binds is None:
        binds = any(item.signed for item in request.history.items)
    return "thinking is bound to the history" if binds else ""
