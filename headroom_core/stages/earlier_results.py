"""The results that the model sees before a request's live zone, whether the request or the server holds them."""

from headroom_core.compress.context import Seen
from headroom_core.conversation.seen import SeenResults
from headroom_core.stages.admission import Admitted
from headroom_core.stages.replay import Forms


def earlier_results(seen_results: SeenResults, admitted: Admitted, forms: Forms) -> list[Seen]:
    """Those results as they go out, oldest first, from the provider's last compaction on."""
    conversation = admitted.conversation.id
    history = admitted.request.history
    steps = history.visible
    results = []
    if not admitted.request.is_whole and not steps[0].compacts:
        results += seen_results.on_server(conversation, admitted.checkpoint.on_server.seen)
    earlier = [form for form in forms.slots if steps[0].number <= form.slot.turn < history.live.number]
    results += seen_results.of_forms(conversation, earlier)
    seen_results.keep_only(conversation, results)
    return results
