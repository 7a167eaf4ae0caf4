import time

import pytest

from headroom_core.settings import Settings
from headroom_core.usage.accounts import Expense
from headroom_core.usage.report import Report
from headroom_mitm.recordings import files
from headroom_mitm.recordings.bodies import BodyWriter
from headroom_mitm.recordings.replay import play
from tests.core.usage.support import work_with_pauses
from tests.support.agent import Agent
from tests.support.dialects import ANTHROPIC, HOUR, RESPONSES
from tests.support.outputs import build_log, source
from tests.support.provider import Turn
from tests.support.transcripts import Transcribing


def report_on(folder, recorders):
    for name, recorder in recorders.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(recorder.data)
    (session,) = files.sessions_in([folder])
    report = Report({}, estimated=True)
    for _, name, simulated in play(session, Settings()).requests:
        report.add_simulated(simulated, name)
    return report


def with_subagent(folder, cache_lifetime):
    """A parent waits for half an hour, while its subagent is at work."""
    parent = Transcribing()
    parent.provider.clock.now = time.time() - 2 * HOUR
    agent = Agent(parent)
    agent.cache_lifetime = cache_lifetime
    agent.run("cat a.py", source(1, 700))
    agent.run("delegate", "Done.")
    child = Transcribing(provider=parent.provider)
    child.about = parent.about | {"isSidechain": True, "agentId": "a1"}
    subagent = Agent(child, prompt="Look into it.")
    subagent.run("cat b.py", source(2, 700))
    for step in range(5):
        subagent.run(f"sleep {step}", "ok")
        child.wait(200 if step else 1000 * (cache_lifetime == HOUR))
    subagent.step(Turn("Done."))
    child.wait(200)
    agent.step(Turn("Done."))
    return report_on(folder, {"s.jsonl": parent, "s/subagents/agent-a1.jsonl": child})


def test_a_parent_is_kept_warm_while_its_subagent_works(tmp_path):
    report = with_subagent(tmp_path, 300)
    assert report.expenses()[Expense.EXPIRED] > 0
    assert dict(report.rows("compressor"))["cache kept alive"].net_dollars_saved > 0


def test_the_subagent_of_a_login_is_not_refreshed_although_it_caches_for_five_minutes(tmp_path):
    report = with_subagent(tmp_path, HOUR)
    assert report.expenses()[Expense.EXPIRED] > 0
    assert report.refreshes == 0


def test_an_advisor_is_paid_for_at_its_own_price(tmp_path):
    recorder = Transcribing()
    Agent(recorder).step()
    advice = {"type": "advisor_message", "model": "claude-opus-4-7", "input_tokens": 100_000, "output_tokens": 4_000}
    recorder.rows[-1]["message"]["usage"]["iterations"] = [{"type": "message", "input_tokens": 999}, advice]
    assert round(report_on(tmp_path, {"s.jsonl": recorder}).total.paid_dollars - recorder.provider.bill, 6) == 0.6


def test_a_request_that_was_smaller_than_its_transcript_is_paid_for_and_saves_nothing(tmp_path):
    recorder = Transcribing()
    agent = Agent(recorder)
    agent.run("pytest", build_log())
    agent.step()
    recorder.rows[-1]["message"] = recorder.rows[-1]["message"] | {"usage": {"input_tokens": 50}}
    total = report_on(tmp_path, {"s.jsonl": recorder}).total
    assert total.requests == 2
    assert total.net_dollars_saved <= 0


@pytest.mark.parametrize("user", ["claude-login", "codex"])
def test_bodies_with_only_the_new_items_give_what_whole_ones_give(tmp_path, monkeypatch, user):
    recorder = Transcribing(RESPONSES if user == "codex" else ANTHROPIC)
    recorder.wait(-86_400)
    work_with_pauses(recorder, user)
    short = report_on(tmp_path, {"s.jsonl": recorder})
    assert max(len(each.body) for each in files.read(tmp_path / "s.jsonl")) < len(recorder.data) / 10
    monkeypatch.setattr(BodyWriter, "short", lambda writer, fields, sent, *_: (writer.whole(fields, sent), None))
    whole = report_on(tmp_path, {"s.jsonl": recorder})
    assert short.plain()["trims"] == whole.plain()["trims"] > 0
    assert short.total.net_dollars_saved == pytest.approx(whole.total.net_dollars_saved, rel=0.001)
