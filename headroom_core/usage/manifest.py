"""The manifest: what was done to a request, or why not. Logs, mitmweb, statistics and metrics all read it.

It is stored, so its field names are part of the store's format, and it holds no content and no credential.
"""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Literal

import msgspec

from headroom_core.usage.codes import CacheState, TrimCause
from headroom_core.usage.trial import Conduct, Member
from headroom_core.wire.reply import Allowance, Usage

USER_TEXT = "(user)"
THINKING = "(thinking)"
"""These two stand in the place of a tool's name."""
TRIM_COMPRESSOR = "deep"
"""What stands in the place of a compressor's name for all that a trim took."""
HISTORY = "history"
"""The axis of a drift that lies beyond the first messages."""


class Action(StrEnum):
    """What was done to a slot."""

    SHORTENED = "shortened"
    WHOLE = "whole"
    ANSWERED = "answered"
    RECALLED = "recalled"
    TRIMMED = "deep"


class Share(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Tokens that a request is spared; negative where we added them."""

    tool: str
    compressor: str
    tokens: int


class Line(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What was done to one slot. Tokens are counted in o200k_base, but those of thinking are the provider's."""

    tool: str
    action: Action
    reason: str = ""
    compressors: Sequence[str] = ()
    before: int = 0
    after: int = 0
    shape: str = ""
    """A hash of the result's structure. For an answer, that of the result that was asked back."""
    hash: str = ""
    """The hash of the original, if it can be retrieved."""
    size: int = 0
    """The bytes that a new result takes as it goes out."""

    @property
    def share(self) -> Share:
        return Share(self.tool, "+".join(self.compressors), self.before - self.after)


class Drift(msgspec.Struct, frozen=True):
    """A change to a part of the prompt that had been sent before."""

    axis: str
    cause: Literal["client", "headroom"]


class TrimVerdict(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why a trim was made: the net-cost gate's inputs and result, estimated in the provider's tokens."""

    saved: int
    cached_after: int
    """The tokens that stay, and have to be written again."""
    reads: int
    write_price: float
    read_price: float
    alive: float
    """The chance that the cache was still there to lose."""
    gain: float
    cause: TrimCause = TrimCause.REPAYS
    barred: str = ""
    """Why the trim was not made all the same. Only usage records of version 0.1 have this."""


class Manifest(msgspec.Struct, frozen=True, omit_defaults=True):
    """One request. `stages.manifests` makes it before the request is sent, and completes it afterwards."""

    at: float
    client: str
    auth: str
    wire: str
    model: str = ""
    conversation: str = ""
    session: str = ""
    """The client's own id for its session."""
    project: str = ""
    run: str = ""
    """The id of the `headroom run` that it came through."""
    login: bool | None = None
    """Its credential is a subscription's login, and no API key. Versions 0.1 and 0.2 did not record this."""
    subagent: bool = False
    member: Member | None = None
    """Its session's place in a trial."""
    position: str = ""
    """A hash of its history as the client sent it. A refresh has that of the request which it repeats."""
    parent: str = ""
    """The position of the request whose response it continues."""
    head: str = ""
    """A hash of its system prompt and tools as the client sent them. Empty where they are the parent's."""
    our_head: str = ""
    """The same as we sent them, if we changed them."""
    fast: bool = False
    untouched: str = ""
    """Why the body could not be read or edited at all."""
    billed: bool = True
    side: bool = False
    """It is a chore such as a summary. Its new results are also in the conversation's next request."""
    refresh: bool = False
    """It is a request of our own, which keeps the cache alive."""
    resend_asked: bool = False
    """We answered it ourselves, to have the client resend a history that the server holds."""
    enrolled: bool = False
    first: bool = False
    lines: Sequence[Line] = ()
    """The slots that go out in a new form: those of the live zone, and those that are trimmed."""
    replayed: int = 0
    carried: Sequence[Share] = ()
    """What the edits in the history, trims included, and our tools' definitions save or cost this request."""
    declares_late: bool = False
    """It is the one that declares our tool in mid-conversation."""
    extra_turn: bool = False
    """It only answers calls to our tools: without us there would have been no such request."""
    marked: bool = False
    """We placed the cache markers."""
    betas_added: int = 0
    cache: CacheState = CacheState.UNKNOWN
    lifetime: int = 0
    """For how many seconds it stays cached."""
    previous_input: int = 0
    """The tokens of the request before it, which a warm cache would hold."""
    drift: Sequence[Drift] = ()
    trim: TrimVerdict | None = msgspec.field(default=None, name="deep")
    warnings: Sequence[str] = ()
    # The rest comes from the response.
    status: int = 0
    usage: Sequence[Usage] = ()
    """One for each round."""
    other_usage: Sequence[tuple[str, Usage]] = ()
    """Work that is billed beside that, such as an advisor's, each with its model if that is another."""
    hidden: Sequence[Line] = ()
    """The answers given in hidden rounds."""
    only_our_calls: bool = False
    """The response only calls our tools: without us the model would not have written it."""
    allowance: Allowance | None = None
    miss_reason: str = ""
    """The provider's own code for why it missed the cache, such as `system_changed`."""
    opening: Mapping[str, int] = {}
    """For a conversation's first request: the size of each tool, skill and instruction file, in rough tokens."""
    side_kind: str = ""
    """Which chore it is, as `read.opening` names them."""
    conduct: Conduct | None = None
    audit: str = ""
    """The name under which the texts of its changes are stored."""

    @property
    def succeeded(self) -> bool:
        return 200 <= self.status < 300

    @property
    def news(self) -> Sequence[Line]:
        """Its lines, unless another request is going to have them too."""
        if self.succeeded and self.billed and not self.side:
            return (*self.lines, *self.hidden)
        return ()

    @property
    def has_new_edits(self) -> bool:
        return bool(self.hidden) or any(line.action is not Action.WHOLE for line in self.lines)

    @property
    def has_earlier_edits(self) -> bool:
        """Whether its history has edits, replayed or held by the server."""
        return bool(self.replayed) or any(share.tokens > 0 for share in self.carried)

    @property
    def edited(self) -> bool:
        return bool(self.replayed) or self.has_new_edits


def merged(shares: Iterable[Share]) -> list[Share]:
    """One share for each tool and compressor."""
    totals: dict[tuple[str, str], int] = {}
    for share in shares:
        key = (share.tool, share.compressor)
        totals[key] = totals.get(key, 0) + share.tokens
    return [Share(*key, tokens) for key, tokens in totals.items() if tokens]
