import base64
import json
import struct
import time

import pytest

from headroom_core.cache import deep
from headroom_core.cache.weight import item_tokens
from headroom_core.wire import wire_for
from headroom_core.wire.spans import document
from tests.support.agent import Agent
from tests.support.dialects import ANTHROPIC, CHAT, RESPONSES
from tests.support.outputs import source
from tests.support.provider import MARKER, Turn

BIG = source(functions=500)


@pytest.mark.parametrize(("saved", "cached_after", "reads"), [(2_000, 50_000, 287.5), (50_000, 10_000, 2.3)])
def test_break_even(saved, cached_after, reads):
    assert deep.gain(saved, cached_after, reads, 1.25, 0.1, alive=1) == pytest.approx(0, abs=1e-6)


def converse(link, dialect=CHAT, turns=12, **options):
    """One large read, and then small talk. No call id is bound to the history."""
    link.restart(deep_edits=True)
    agent = Agent(link, dialect, **options)
    link.provider._fault = lambda *_: ""
    agent.run("cat big.py", BIG)
    for turn in range(turns):
        agent.run(f"echo {turn}", str(turn))
    return agent


def test_an_old_result_becomes_a_marker_which_is_replayed_and_can_be_retrieved(link, provider):
    agent = converse(link)
    edited = [manifest for manifest in link.manifests if manifest.deep]
    assert len(edited) == 1 and link.manifests.index(edited[0]) == deep.SPARED_TURNS + 1
    verdict = edited[0].deep
    inputs = verdict.saved, verdict.cached_after, verdict.reads, verdict.write_price, verdict.read_price, verdict.alive
    assert verdict.gain == deep.gain(*inputs) > 0
    before = provider.last
    assert len(before.results[0]) < 200
    link.restart()
    assert agent.retrieve() == BIG
    assert provider.last.extends(before)


def test_it_is_off_by_default(link, provider):
    agent = Agent(link, CHAT)
    agent.run("cat big.py", BIG)
    for turn in range(12):
        agent.run(f"echo {turn}", str(turn))
    assert provider.last.results[0] == BIG and not link.manifest.deep


def test_a_small_saving_before_a_large_cache_waits_until_the_cache_is_dead(link, provider, monkeypatch):
    link.restart(deep_edits=True, exclude=["Read"])
    agent = Agent(link, CHAT)
    provider._fault = lambda *_: ""
    agent.run("cat small.py", source(1))
    agent.step(Turn(calls=[("Read", {"file_path": "big.py"})]), outputs=[BIG])
    for turn in range(12):
        agent.run(f"echo {turn}", str(turn))
    assert provider.last.results[0] == source(1)
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    agent.step()
    assert MARKER.search(provider.last.results[0]) and provider.last.results[1] == BIG
    assert link.manifest.deep.alive == 0


def test_the_target_of_a_remaining_back_reference_is_spared(link, provider):
    agent = converse(link, turns=5)
    agent.run("head -300 copy.py", "\n".join(BIG.split("\n")[:300]))
    for turn in range(8):
        agent.run(f"echo again {turn}", str(turn))
    assert provider.last.results[0] == BIG


def test_a_read_of_a_file_that_is_still_being_edited_is_spared(link, provider):
    agent = converse(link, turns=5)
    agent.tools.append("Edit")
    agent.step(Turn(calls=[("Edit", {"file_path": "/src/big.py", "old_string": "a", "new_string": "b"})]))
    for turn in range(8):
        agent.run(f"echo again {turn}", str(turn))
    assert provider.last.results[0] == BIG


@pytest.mark.parametrize(
    ("dialect", "model", "held", "why"),
    [
        (ANTHROPIC, "claude-opus-5-6", False, "thinking is bound"),
        (ANTHROPIC, "claude-unknown-9", False, "thinking is bound"),
        (ANTHROPIC, "claude-sonnet-4-5", True, "server holds"),
        (RESPONSES, "gpt-6-sol", False, "thinking is bound"),
    ],
)
def test_where_history_may_not_change_it_only_reports(link, provider, monkeypatch, dialect, model, held, why):
    monkeypatch.setattr(dialect, "model", model)
    agent = converse(link, dialect, held=held)
    agent.parent = None
    agent.step()
    assert provider.last.results[0] == BIG
    assert why in link.manifest.deep.barred and "would drop" in link.manifest.summary()


def test_an_image_counts_by_its_pixels():
    png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 300, 250) + bytes(400_000)
    block = {"type": "image", "source": {"type": "base64", "data": base64.b64encode(png).decode()}}
    item = wire_for("/v1/messages").item(document(json.dumps({"role": "user", "content": [block]}).encode()))
    assert item_tokens(item) == 300 * 250 // 750
