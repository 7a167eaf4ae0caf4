from headroom_core.exchange import Ending
from headroom_core.stages import handover
from headroom_core.usage.manifest import Action


def test_only_the_live_zones_edits_are_new(ready):
    assert [slot.key in ready.new_edits for slot, _ in ready.forms.edits] == [False, True]
    assert not ready.additions and not ready.trims


def test_the_checkpoint_carries_earlier_and_new_savings(ready):
    saved = [entry.line.share.tokens for _, entry in ready.forms.edits]
    assert [share.tokens for share in ready.earlier_shares] == saved[:1]
    assert [share.tokens for share in handover.unanswered(ready).edited.carried] == [sum(saved)]


def test_the_manifest_has_the_new_line_and_is_completed_as_a_copy(link, agent):
    exchange = link.prepare(*agent.request())
    assert ([line.action for line in exchange.manifest.lines], exchange.manifest.replayed) == ([Action.SHORTENED], 1)
    assert (link.engine.finish(exchange, Ending(529)).manifest.status, exchange.manifest.status) == (529, 0)
