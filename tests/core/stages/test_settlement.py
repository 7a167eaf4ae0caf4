import pytest

from headroom_core.conversation import keys
from headroom_core.store.base import DAY
from tests.support.provider import Turn
from tests.support.today import Codex


def test_a_success_takes_out_a_lease_from_the_start_of_its_request(link, provider, agent):
    provider.policy = lambda received: link.wait(100) or Turn("A slow answer.")
    agent.step()
    started = link.manifest.at
    agent.say("Go on.")
    (lease,) = link.prepare(*agent.request()).outgoing.admitted.status.leases.values()
    assert (lease.used_at, lease.expires_at) == (started, started + 300)


def test_a_history_that_the_server_holds_stays_in_the_store_while_it_is_in_use(link, store, time_machine):
    time_machine.move_to(link.engine.clock())
    agent = Codex(link, held=True)
    link.restart(trim=False)
    agent.run("pytest", "".join(f"tests/test_a.py::test_{n} PASSED\n" for n in range(200)))
    agent.step()
    (ticket,) = [line.hash for line in link.manifest.lines]
    for day in range(8):
        time_machine.shift(5 * DAY)
        agent.say(f"Day {day}.")
        agent.step()
    assert store.get([keys.original(ticket)])
    link.restart(trim=False)
    before = link.provider.last
    agent.parent = None
    agent.say("All of it.")
    agent.step()
    assert link.provider.last.extends(before)


@pytest.mark.parametrize("writes", [True, False])
def test_a_back_end_that_reports_no_writes_charges_none(link, provider, monkeypatch, writes):
    meter = provider._meter
    if not writes:
        monkeypatch.setattr(provider, "_meter", lambda *given: (0, 0, sum(meter(*given)[:3]), 1))
    agent = Codex(link)
    agent.run("ls", "a")
    assert link.prepare(*agent.request()).outgoing.admitted.cache.write_rate == (1.25 if writes else 1)


def test_an_original_that_is_not_in_use_lives_for_a_week(link, store, agent, time_machine):
    address = keys.original(link.manifest.lines[0].hash)
    time_machine.move_to(link.engine.clock() + 6.9 * DAY)
    assert store.get([address])
    time_machine.shift(0.2 * DAY)
    assert not store.get([address])
