"""How a request went out, written down before it does: its response may never be recorded.

The ledger says how each slot goes out. This has the rest, so that a retry goes out as the first attempt did, and so
that a turn which a crash kept from us is not taken for one that went round us.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from headroom_core.conversation import keys
from headroom_core.conversation.ledger import Writes
from headroom_core.read.history import Step, chains_of
from headroom_core.read.request import Request
from headroom_core.wire.shape import CacheHints


class Basis(NamedTuple):
    """The responses that a request continues.

    A turn that is generated again may have the same words. What follows it is then no retry of what followed before.
    """

    turn: int
    at: float
    """These two are of the checkpoint that was found for it."""
    proof: str
    """A hash of its last signature, and of its system prompt, which alone tells apart forks without a session."""

    def holds_for(self, later: "Basis") -> bool:
        """Whether a later request continues the same responses. A fork may have found only an older checkpoint."""
        return later == self or (later.proof == self.proof and later.turn < self.turn)


class Dispatch(msgspec.Struct, frozen=True, omit_defaults=True):
    """What of ours a request had, beyond the edits of its slots."""

    conversation: str
    trim: str = ""
    """The key of the entry of its latest trim."""
    basis: Basis | None = None
    """What it continued, if it had a trim."""
    moved: bool = False
    tools_refused: bool = False
    hints: CacheHints | None = None
    betas: Sequence[str] = ()
    """All that were forwarded, if we changed them."""


def stored(request: Request, dispatch: Dispatch) -> Writes:
    """What to store for a request that is going out."""
    return dict.fromkeys(of_request_ending_in(request, request.history.live), msgspec.json.encode(dispatch))


def of_request_ending_in(request: Request, step: Step) -> list[str]:
    """Where to look for the request whose live zone was this step: in this session, or in one that it forked from."""
    return [keys.dispatch(step.chain, request.client.session), keys.dispatch(step.chain, "")]


def of_earlier_attempts(request: Request) -> list[str]:
    """Where to look for this request itself, newest first. After an interruption the user may have added to it.

    Another session's request is a sibling's, however alike the two are.
    """
    return [keys.dispatch(chain, request.client.session) for chain in reversed(chains_of(request.history.live))]
