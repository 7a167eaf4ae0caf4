import pytest

from headroom_core.conversation import keys
from headroom_core.store.base import DAY
from tests.support.today import Codex


@pytest.mark.parametrize("writes", [True, False])
def test_a_back_end_that_reports_no_writes_charges_none(link, provider, monkeypatch, writes):
    meter = provider._meter
    if not writes:
        monkeypatch.setattr(provider, "_meter", lambda *given: (0, 0, sum(meter(*given)[:3]), 1))
    agent = Codex(link)
    agent.run("ls", "a")
    assert link.prepare(*agent.request()).outgoing.admitted.cache.write_multiple == (1.25 if writes else 1)


def test_an_original_that_is_not_in_use_lives_for_a_week(link, store, agent, time_machine):
    address = keys.original(link.manifest.lines[0].hash)
    time_machine.move_to(link.engine.clock() + 6.9 * DAY)
    assert store.get([address])
    time_machine.shift(0.2 * DAY)
    assert not store.get([address])
