"""Replay cannot be lost: a fault in any stage that decides or reports something costs only that."""

import pytest

from headroom_core.cache import betas, drift, model
from headroom_core.compress.gates import Compressor
from headroom_core.conversation.ledger import Ledger
from headroom_core.conversation.seen import SeenResults
from headroom_core.stages import (
    changes,
    live_zone,
    look_ahead,
    manifests,
    outgoing,
    recording,
    renewal,
    status,
    trimming,
)
from headroom_core.stages.refreshing import Refreshing
from headroom_core.stages.settlement import Settlement
from headroom_core.tools.answers import Answers
from tests.support.dialects import HOUR
from tests.support.links import InProcess
from tests.support.outputs import build_log
from tests.support.provider import MARKER, Turn, retrieve
from tests.support.today import ClaudeCode, come_back, work

STAGES = [
    (status, "read"),
    (betas, "sticky"),
    (model, "cache_at"),
    (trimming, "needs_whole_history"),
    (trimming, "decide"),
    (live_zone, "decide"),
    (SeenResults, "of_forms"),
    (Compressor, "shorten"),
    (Answers, "to"),
    (recording, "record"),
    (Ledger, "record"),
    (outgoing, "hints_for"),
    (renewal, "is_due"),
    (changes, "of"),
    (manifests, "before_sending"),
    (manifests, "with_response"),
    (drift, "prints_of"),
    (Settlement, "settle"),
    (manifests, "completed"),
    (Refreshing, "plan"),
    (look_ahead, "prepare"),
]


def broken(*arguments, **options):
    raise RuntimeError("A fault.")


@pytest.mark.parametrize("restarted", [False, True], ids=["", "after a restart"])
@pytest.mark.parametrize(
    ("owner", "name"), STAGES, ids=[f"{owner.__name__.split('.')[-1]}.{name}" for owner, name in STAGES]
)
def test_a_fault_in_mid_conversation_rewrites_nothing(provider, store, monkeypatch, caplog, owner, name, restarted):
    link = InProcess(provider, store)
    agent = ClaudeCode(link)
    agent.run("pytest a", build_log(1))
    agent.step(Turn(calls=[retrieve(), ("Bash", {"command": "pytest b"})]), outputs=[build_log(2)])
    before = provider.last
    if restarted:
        link.restart()
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, broken)
        agent.run("pytest c", build_log(3))
    during = provider.last
    agent.step()
    assert "RuntimeError" in caplog.text
    assert during.extends(before) and provider.last.extends(during)
    assert MARKER.search(provider.last.results[0]) and MARKER.search(provider.last.results[-1])


def test_a_fault_in_one_decision_costs_no_other(provider, store, monkeypatch):
    agent = ClaudeCode(InProcess(provider, store))
    agent.run("pytest a", build_log(1))
    agent.step(Turn(calls=[retrieve(), ("Bash", {"command": "pytest b"})]), outputs=[build_log(2)])
    monkeypatch.setattr(Answers, "to", broken)
    agent.step()
    _, refusal, view = provider.last.results
    assert "No such tool" in refusal and MARKER.search(view)


@pytest.mark.parametrize(("owner", "name"), [(trimming, "_note"), (recording, "record_trim"), (Settlement, "settle")])
def test_a_fault_in_a_trim_leaves_one_history_or_the_other(provider, store, monkeypatch, owner, name):
    agent = work(ClaudeCode(InProcess(provider, store), login=True))
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, broken)
        during = come_back(agent, 2 * HOUR, Turn("Back."))
    assert come_back(agent, 1).results == during.results and not provider.refusals


@pytest.mark.parametrize("pattern", ["(?au)FAILED", "(?V0)(?V1)x", "\\N{no such name}", "(?P<1>x)"])
def test_a_pattern_that_cannot_be_compiled_is_searched_for_as_text(link, pattern):
    agent = ClaudeCode(link)
    agent.run("pytest", build_log())
    assert agent.retrieve(pattern=pattern) == "No line matches that pattern."


def test_an_item_of_an_unknown_form_costs_the_others_nothing(link):
    agent = ClaudeCode(link)
    agent.run("pytest", build_log())
    agent.step()
    path, headers, body = agent.request()
    odd = b', {"role": "user", "content": "Go."}, {"role": "assistant", "content": [1]}], "stream"'
    assert MARKER.search(link.prepare(path, headers, body.replace(b'], "stream"', odd)).body.decode())
