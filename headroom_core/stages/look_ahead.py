"""Work for a conversation's next request that can be done while the client runs its tools. It only fills caches."""

from collections.abc import Iterable

from headroom_core.compress.intent import intent_of
from headroom_core.conversation.seen import Form, SeenResults
from headroom_core.wire.call import Call


def prepare(seen_results: SeenResults, conversation: str, sent: Iterable[Form], calls: Iterable[Call]) -> None:
    """Index the results that have just been sent, and read the calls whose results come next."""
    for seen in seen_results.of_forms(conversation, sent):
        seen.index()
    for call in calls:
        intent_of(call)
