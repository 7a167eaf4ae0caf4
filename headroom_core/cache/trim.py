"""What a trim takes out of a history, and when that pays.

A trim replaces old results with a note and a marker. It is the one deliberate exception to promise 1: it changes what
was sent, so it is made when the cache is certainly cold, or, if the user opts in, when it should repay the cache.
"""

import re
from collections.abc import Collection, Sequence

from headroom_core.cache.model import Cache
from headroom_core.compress.context import Seen
from headroom_core.compress.endings import ending_of
from headroom_core.compress.intent.shell import basename
from headroom_core.compress.marker import marker
from headroom_core.compress.wrappers import between_reminders
from headroom_core.conversation.checkpoint import Milestone
from headroom_core.usage.codes import TrimCause
from headroom_core.usage.manifest import TrimVerdict
from headroom_core.wire.spans import dumps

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

_INSTRUCTIONS = re.compile(
    r"""(?i: \b(?:skill|agents?|claude|gemini|conventions|contributing|constitution)(?:\.\w+)?\.md\b )
    | (?: (?<![A-Za-z]) | (?<=[a-z])(?=[A-Z]) )
      (?i: (?:plans?|planning|roadmap|todos?|tasks?|specs?|requirements|design|prd|instructions|rules)(?![a-z]) )
      [\w.-]* (?i: \.md | (?<!requirements)\.txt )\b
    | (?i: \.mdc\b | \.[a-z]+rules\b )
    | \b(?:skills|plans|specs|tasks|rules|steering)(?:/|\\\\)[^\s"']*(?:\.md\b|\*)""",
    re.VERBOSE,
)
"""The files that hold plans and rules. A call that names one in any way may have read it."""
_DECLINED = "The user doesn't want to proceed"


def gain(saved: int, cached_after: int, reads: int, write: float, read: float, alive: float) -> float:
    """In input tokens: what no longer has to be written and read, less the cache that has to be written again."""
    return saved * (write + read * (reads - 1)) - alive * (write - read) * (cached_after + saved)


def verdict_on(saved: int, cache: Cache, reads: int, cause: TrimCause) -> TrimVerdict:
    """The net-cost gate's result for a trim of so many tokens. A read finds no entry in the middle of a history."""
    inputs = (
        saved,
        max(cache.tokens - saved, 0),
        reads,
        cache.write_multiple,
        cache.read_multiple,
        float(not cache.is_cold),
    )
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
    """Those of the old results that may go.

    A result with back-references may go however short it is, since it would otherwise be expanded.
    """
    recent = [seen for seen in results if seen.turn > turn - WORKING_TURNS]
    at_work = {basename(path) for seen in recent for path in seen.intent.files}
    large = [seen for seen in old if _own_chars(seen.text) >= SMALLEST_CHARS or seen.key in referring]
    return [seen for seen in large if not _is_spared(seen, at_work, spared_tools)]


def chars_saved(results: Sequence[Seen]) -> int:
    """About how much shorter the history is with notes in the place of these results."""
    return sum(max(_own_chars(seen.text) - NOTE_CHARS, 0) for seen in results)


def note_for(seen: Seen, original: str) -> str:
    """What stands in the place of a result: which call, how large, how it ended, and the marker.

    The client's reminders around it are no output, and stay.
    """
    start, end = between_reminders(original)
    label = " ".join(seen.intent.label.split())
    lines = original.count("\n", start, end) + 1
    size = f"{lines:,} lines" if lines > 1 else f"{end - start:,} characters"
    facts = ", ".join(filter(None, [size, ending_of(seen.call, original, is_error=seen.is_error)]))
    note = f"[Old output of {label} ({facts}) removed to save context; original intact]"
    return f"{original[:start]}{note}{original[end:]}\n{marker(original)}"


def _own_chars(text: str) -> int:
    start, end = between_reminders(text)
    return end - start


def _is_spared(seen: Seen, at_work: Collection[str], spared_tools: Collection[str]) -> bool:
    if seen.call.by_program or seen.call.name in spared_tools or _DECLINED in seen.text:
        return True
    # The next edit of a file may anchor on this read of it.
    if any(basename(path) in at_work for path in seen.intent.files):
        return True
    return _INSTRUCTIONS.search(dumps(seen.call.arguments).decode()) is not None
