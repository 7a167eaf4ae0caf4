"""What a trim takes out of a history, and when that pays.

A trim replaces old results with a note and a marker. It is the one deliberate exception to promise 1: it changes what
was sent, so it is made when the cache is lost anyway, or, if the user opts in, when it should repay the cache.
"""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from headroom_core.cache.model import Cache
from headroom_core.compress.context import Seen
from headroom_core.compress.marker import marker
from headroom_core.conversation.lineage import Milestone
from headroom_core.usage.manifest import CacheState, TrimCause, TrimVerdict

PAUSE_S = 15 * 60
MIN_TOKENS = 20_000
SPARED_RESULTS = 12
SPARED_TOKENS = 30_000
MILESTONE_TOKENS = 2000
"""The least distance between two milestones."""
WORKING_TURNS = 10
"""A file that one of so many last turns read or edited is still being worked on."""
NOTE_CHARS = 200
"""About the length of a note with its marker, as it is tokenised."""
SMALLEST_CHARS = 512
READS_PER_TURN = 0.5
"""The further requests that a deep edit is expected to serve, for each turn since the last trim.

A conversation that has run long tends to run on, so as many again could be expected. But a trim that only just repays
gains nothing, and one that waits takes more. With a half, it is made when the rereading that it would have saved has
cost as much as the rewrite will.
"""

_INSTRUCTION_FILE = re.compile(r"(^|[/\\])((SKILL|AGENTS|CLAUDE|GEMINI)(\.\w+)?\.md|(skills|plans)[/\\].*\.md)$")
_FROM_CLIENT_OR_USER = ("<system-reminder>", "The user doesn't want to proceed")


def is_free(cache: Cache) -> bool:
    """Whether the whole history is about to be written again, so that changing it costs nothing."""
    if cache.state is CacheState.EXPIRED:
        return cache.idle_s >= PAUSE_S
    return cache.state in (CacheState.NEW_MODEL, CacheState.NEW_OPENING)


def gain(saved: int, cached_after: int, reads: int, write: float, read: float, alive: float) -> float:
    """In input tokens: what no longer has to be written and read, less the cache that has to be written again."""
    return saved * (write + read * (reads - 1)) - alive * (write - read) * (cached_after + saved)


def verdict_on(saved: int, cache: Cache, reads: int, cause: TrimCause) -> TrimVerdict:
    """The net-cost gate's result for a trim of so many tokens. A read finds no entry in the middle of a history."""
    inputs = (saved, max(cache.tokens - saved, 0), reads, cache.write_rate, cache.rates.read, float(cache.is_alive))
    return TrimVerdict(*inputs, gain(*inputs), cause)


def passes(verdict: TrimVerdict) -> bool:
    """Whether a trim is large enough, and gains."""
    return verdict.saved >= MIN_TOKENS and verdict.gain > 0


def expected_reads(turns_since_trim: int) -> int:
    """How many further requests a deep edit is expected to serve."""
    return max(round(turns_since_trim * READS_PER_TURN), 1)


def with_milestone(milestones: Sequence[Milestone], turn: int, tokens: int) -> list[Milestone]:
    """A conversation's milestones after a request of this size. Those that `old_results` no longer needs go."""
    kept = [each for each in milestones if each.turn < turn and each.tokens <= tokens]
    if not kept or tokens - kept[-1].tokens >= MILESTONE_TOKENS:
        kept.append(Milestone(turn, tokens))
    old = [each for each in kept if tokens - each.tokens >= SPARED_TOKENS]
    return kept[max(len(old) - 1, 0) :]


def old_results(
    results: Sequence[Seen], milestones: Sequence[Milestone], tokens: int, tokens_per_byte: float
) -> Sequence[Seen]:
    """The results that are neither among the newest few nor within the newest tokens of a history of this size.

    The milestones say how far back those tokens reach. Where they do not, the results' own sizes do.
    """
    last_old_turn = max((each.turn for each in milestones if tokens - each.tokens >= SPARED_TOKENS), default=-1)
    count = 0
    spared_tokens = 0.0
    newer = None
    for position in reversed(range(len(results))):
        seen = results[position]
        if newer is None or (seen.turn, seen.call) != (newer.turn, newer.call):  # A result's parts stay together.
            if count >= SPARED_RESULTS and (spared_tokens >= SPARED_TOKENS or seen.turn <= last_old_turn):
                return results[: position + 1]
            count += 1
        spared_tokens += len(seen.text) * tokens_per_byte
        newer = seen
    return ()


def removable(
    old: Sequence[Seen], results: Sequence[Seen], turn: int, spared_tools: Collection[str], referring: Collection[str]
) -> list[Seen]:
    """Those of the old results that may go. `spared_tools` are globs.

    A result with back-references may go however short it is, since it would otherwise be expanded.
    """
    recent = [seen for seen in results if seen.turn > turn - WORKING_TURNS]
    at_work = {_file_name(path) for seen in recent for path in seen.intent.files}
    large = [seen for seen in old if len(seen.text) >= SMALLEST_CHARS or seen.key in referring]
    return [seen for seen in large if not _is_spared(seen, at_work, spared_tools)]


def chars_saved(results: Sequence[Seen]) -> int:
    """About how much shorter the history is with notes in the place of these results."""
    return sum(max(len(seen.text) - NOTE_CHARS, 0) for seen in results)


def note_for(seen: Seen, original: str) -> str:
    """What stands in the place of a result: which call, how large, and the marker."""
    label = " ".join(seen.intent.label.split())
    lines = original.count("\n") + 1
    size = f"{lines:,} lines" if lines > 1 else f"{len(original):,} characters"
    return f"[Old output of {label} ({size}) removed to save context; original intact]\n{marker(original)}"


def _is_spared(seen: Seen, at_work: Collection[str], spared_tools: Collection[str]) -> bool:
    if seen.call.by_program or any(fnmatchcase(seen.call.name, glob) for glob in spared_tools):
        return True
    if any(sign in seen.text for sign in _FROM_CLIENT_OR_USER):
        return True
    # The next edit of a file may anchor on this read of it.
    return any(_file_name(path) in at_work or _INSTRUCTION_FILE.search(path) for path in seen.intent.files)


def _file_name(path: str) -> str:
    """Calls name one file by several paths."""
    return re.split(r"[/\\]", path)[-1]
