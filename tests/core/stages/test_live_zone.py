from dataclasses import replace

from headroom_core.stages import live_zone, replay
from headroom_core.usage.codes import Reason
from headroom_core.usage.manifest import Action


def decide(link, admitted):
    forms = replay.resolve(admitted, "", {}, [slot for slot in admitted.request.history.slots if slot.call])
    decided = live_zone.decide(link.engine._seen_results, link.engine._answers(admitted, forms), admitted, forms)
    assert not forms.entries and not forms.edits
    return [entry.line for entry in decided.values()]


def test_only_the_live_zone_is_edited_and_nothing_is_written(link, ready, store):
    before = dict(store.scan(""))
    earlier, live = decide(link, ready.admitted)
    assert (earlier.reason, live.action) == (Reason.SENT_BEFORE, Action.SHORTENED)
    assert dict(store.scan("")) == before


def test_a_halt_is_the_reason_of_every_live_slot(link, ready):
    assert decide(link, replace(ready.admitted, halt=Reason.PAUSED))[-1].reason == Reason.PAUSED
