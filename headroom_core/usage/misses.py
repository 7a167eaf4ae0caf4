"""Why a request did not find its history in the provider's cache."""

from headroom_core.usage.accounts import Expense
from headroom_core.usage.codes import CacheState
from headroom_core.usage.manifest import Manifest
from headroom_core.wire import WIRES

EXPECTED = {
    CacheState.EXPIRED: Expense.EXPIRED,
    CacheState.NEW_MODEL: Expense.NEW_MODEL,
    CacheState.NEW_OPENING: Expense.NEW_OPENING,
}
DIAGNOSED = {
    "model_changed": Expense.NEW_MODEL,
    "system_changed": Expense.NEW_OPENING,
    "tools_changed": Expense.NEW_OPENING,
    "messages_changed": Expense.NEW_HISTORY,
}
"""Those values of Anthropic's `cache_miss_reason` that name a cause."""
LONG_TURN_RESULTS = 10
"""With their calls, so many results are more than the 20 blocks that Claude's cache may look back."""
_MARKED_WIRES = frozenset(wire.name for wire in WIRES if wire.needs_markers)


def cause_of(manifest: Manifest) -> Expense:
    """The cause of a miss that a request would have had without us too."""
    if manifest.cache in EXPECTED:
        return EXPECTED[manifest.cache]
    axes = {drift.axis for drift in manifest.drift if drift.cause == "client"}
    if axes & {"system", "tools"}:
        return Expense.NEW_OPENING
    if manifest.miss_reason in DIAGNOSED:
        return DIAGNOSED[manifest.miss_reason]
    usage = manifest.usage[0]
    if axes or (usage.input < manifest.previous_input and not manifest.trim):
        return Expense.NEW_HISTORY
    if caches_at_markers(manifest) and usage.uncached == usage.input:
        return Expense.NOT_CACHED
    if caches_at_markers(manifest) and len(manifest.lines) >= LONG_TURN_RESULTS and not manifest.trim:
        return Expense.LONG_TURN
    return Expense.OTHER_MISS


def is_changed_by_us(manifest: Manifest) -> bool:
    """Whether we sent the history in another form than the request before it had."""
    return bool(manifest.trim) or any(drift.cause == "headroom" for drift in manifest.drift)


def may_have_lost_shared_opening(manifest: Manifest) -> bool:
    """Whether a well-known client's first request has our tool in its opening, and read nothing.

    Without the tool it might have read what that client's other users keep cached. No figure of ours shows how much.
    """
    has_our_tool = not manifest.declares_late and any(share.tokens < 0 for share in manifest.carried)
    return has_our_tool and manifest.auth == "subscription" and not manifest.usage[0].read


def caches_at_markers(manifest: Manifest) -> bool:
    """Whether its provider caches a prompt only where it is marked. The others cache every start of it."""
    return manifest.wire in _MARKED_WIRES
