"""Which conversation a request belongs to, and promise 1 along every path that a client takes."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from headroom_core.compress.gates import Compressor
from tests.support.agent import Agent, Rejected
from tests.support.dialects import ANTHROPIC, CHAT, DIALECTS, GEMINI, RESPONSES, Part
from tests.support.links import Direct
from tests.support.outputs import build_log, records, source
from tests.support.provider import MARKER, Turn

every_dialect = pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)


def after_two_logs(link, dialect=ANTHROPIC, **options):
    agent = Agent(link, dialect, **options)
    agent.run("pytest a", build_log(1))
    agent.run("pytest b", build_log(2))
    return agent


@every_dialect
@pytest.mark.parametrize("seed", range(6))
def test_each_request_extends_the_last_whatever_happens_to_the_proxy(link, provider, dialect, seed):
    rng = random.Random(seed)
    held = dialect in (ANTHROPIC, RESPONSES) and seed % 3 == 2
    agent = Agent(link, dialect, cli=None if seed % 2 else False, stream=seed < 4, held=held)
    agent.run("pytest", build_log(99))
    for turn in range(25):
        before, event = provider.last, rng.random()
        if event < 0.2:
            link.restart(profile=rng.choice(["lossless", "default", "aggressive"]), paused=rng.random() < 0.3)
        if event > 0.85 and turn:
            agent.retrieve()
            agent.say(f"Go on, {turn}.")
        else:
            make = rng.choice([build_log, source, records])
            agent.run(f"cat {turn}.py" if make is source else f"make {turn}", make(rng.randrange(4)))
        assert provider.last.extends(before)
        assert not link.manifest.drift
    assert any(share.tokens > 0 for share in link.manifest.carried)
    assert len({manifest.conversation for manifest in link.manifests}) == 1


@every_dialect
def test_a_resumed_conversation_keeps_its_edits_and_its_tool(link, provider, dialect):
    agent = after_two_logs(link, dialect)
    before = provider.last
    link.restart(profile="lossless")
    agent.fork().step()
    assert provider.last.extends(before)
    assert "headroom_retrieve" in provider.last.tools
    assert [bool(MARKER.search(result)) for result in provider.last.results] == [True, False]


def test_forks_share_their_past_and_go_their_own_ways(link, provider):
    agent = after_two_logs(link)
    fork = agent.fork()
    agent.run("pytest c", build_log(3))
    common = provider.last
    fork.run("pytest d", build_log(4))
    for each in (agent, fork):
        each.step()
        assert provider.last.extends(common)
        assert all(map(MARKER.search, provider.last.results))


def test_a_rewind_meets_the_same_edits(link, provider):
    agent = after_two_logs(link)
    point, first = len(agent.history), len(provider.received)
    agent.run("pytest c", build_log(3))
    agent.step()
    link.restart(profile="lossless")
    del agent.history[point:]
    agent.step()
    assert provider.last.parts == provider.received[first].parts


@pytest.mark.parametrize("ids", [None, ["call_1"]], ids=["random ids", "counted ids"])
def test_compaction_keeps_the_tool_the_surviving_edit_and_older_markers(link, provider, ids):
    agent = Agent(link)
    agent.run("pytest a", build_log(1))
    agent.run("pytest b", build_log(2), ids=ids)
    agent.step()
    first, second = provider.last.results
    survivors = [part for part in agent.history if part.kind in ("call", "result")][-2:]
    agent.history = [Part("user", "Summary so far."), *survivors]
    link.restart()
    assert agent.retrieve(hash=MARKER.search(first)[1]) == build_log(1)
    assert provider.last.results[0] == second


def test_a_back_reference_whose_target_is_gone_gives_way_to_the_original_in_that_fork_only(link, provider):
    agent = Agent(link)
    agent.run("cat a.py", source())
    agent.run("ls", "a.py")
    agent.run("cat ./a.py", source())
    agent.step(Turn("Read."))
    reference = provider.last.results[-1]
    assert len(reference) < len(source()) / 4

    compacted = agent.fork()
    compacted.history = [Part("user", "Summary."), *[part for part in agent.history if part.id][-2:]]
    compacted.step()
    assert provider.last.results == [source()]
    agent.say("More.")
    agent.step()
    assert provider.last.results[-1] == reference


def test_no_back_reference_is_made_when_the_server_may_clear_results(link, provider):
    agent = Agent(link)
    agent.extra = {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}
    agent.run("cat a.py", source())
    agent.run("cat ./a.py", source())
    agent.step()
    assert provider.last.results == [source(), source()]


def test_interleaved_subagents_are_conversations_of_their_own(link, provider):
    parent = after_two_logs(link)
    agents = [parent, parent.subagent("Check."), parent.subagent("Check.")]
    agents[1].tools = ["Bash"]
    conversations = [set(), set(), set()]
    for turn in range(4):
        for agent, seen in zip(agents, conversations, strict=True):
            agent.run(f"pytest {turn}", build_log(10 + turn))
            seen.add(link.manifest.conversation)
            assert all(map(MARKER.search, provider.last.results))
            assert not link.manifest.drift
    assert list(map(len, conversations)) == [1, 1, 1]
    assert len(set.union(*conversations)) == 3


@every_dialect
def test_a_conversation_joined_midway_keeps_its_tools_and_history_and_loses_nothing(link, provider, dialect):
    agent = after_two_logs(Direct(provider), dialect)
    before, agent.link = provider.last, link
    agent.run("curl items", records())
    agent.run("pytest c", build_log(3))
    agent.step()
    assert provider.last.extends(before)
    *_, items, log = provider.last.results
    assert len(items) < len(records()) / 2
    assert not MARKER.search(items + log)


def test_the_same_first_message_does_not_adopt_a_conversation_begun_elsewhere(link, provider):
    Agent(link, GEMINI).step()
    stranger = after_two_logs(Direct(provider), GEMINI)
    stranger.link = link
    stranger.step()
    assert provider.last.tools == ["Bash", "Read"]


@pytest.mark.parametrize("cli", [True, False])
def test_two_conversations_with_the_same_first_message_and_call_ids_stay_apart(link, provider, cli):
    agents = [Agent(link, cli=cli), Agent(link, cli=cli)]
    for turn in range(3):
        for number, agent in enumerate(agents):
            agent.run(f"pytest {number}", build_log(10 * number + turn), ids=["call_0"])
            agent.run("true", "", ids=["call_0"])
            assert f"größe_{10 * number + turn}" in provider.last.results[-1]
    theirs = MARKER.search(provider.last.results[0])[1]
    assert "not available" in agents[0].retrieve(hash=theirs)
    assert agents[1].retrieve(hash=theirs) == build_log(10)


def test_an_explicit_session_id_wins(link):
    agents = [Agent(link, prompt="One."), Agent(link, prompt="Two.")]
    for agent in agents:
        agent.headers["x-headroom-session-id"] = "nightly"
        agent.step()
    assert link.manifests[0].conversation == link.manifests[1].conversation


def test_a_result_that_the_client_rewrites_under_the_same_id_is_not_given_the_old_view(link, provider):
    agent = after_two_logs(link, GEMINI)
    agent.step(Turn("Seen."))
    second = provider.last.results[1]
    agent.history = [part for part in agent.history if part.kind != "thinking"]
    agent.history[2] = Part("result", "[cleared]", name="Bash")
    agent.say("Go on.")
    agent.step()
    assert provider.last.results == ["[cleared]", second]
    assert "headroom_retrieve" in provider.last.tools


@pytest.mark.parametrize("dialect", [ANTHROPIC, RESPONSES], ids=["threads", "previous_response_id"])
@pytest.mark.parametrize("cli", [True, False])
def test_new_items_alone_and_the_full_history_come_to_the_same(link, provider, dialect, cli):
    agent = Agent(link, dialect, cli=cli, held=True, stream=cli or dialect is ANTHROPIC)
    agent.run("cat a.py", source())
    agent.run("pytest", build_log())
    assert agent.retrieve() == build_log()
    agent.say("Again.")
    link.restart()
    agent.run("cat ./a.py", source())
    agent.run("ls", "a.py")
    assert len(provider.last.results[-1]) < len(source()) / 4
    before = provider.last
    provider.forget_responses()
    with pytest.raises(Rejected):
        agent.step()
    agent.parent = None
    agent.step()
    assert provider.last.extends(before)


def test_a_token_count_gets_the_same_replay(link, provider):
    agent = after_two_logs(link)
    _, headers, body = agent.request()
    link.send("/v1/messages/count_tokens", headers, body)
    counted = provider.last
    agent.step()
    assert provider.last.parts == counted.parts
    assert not link.manifests[-2].billed


def test_a_file_that_is_sent_only_to_be_counted_is_left_alone(link, provider):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": records(rows=300)}]}).encode()
    link.send("/v1/messages/count_tokens", Agent(link).headers, body)
    assert provider.last.raw == body


def test_a_conversation_without_tools_gets_none(link, provider):
    agent = Agent(link)
    agent.tools = []
    agent.step()
    assert "tools" not in provider.last.body
    assert not link.manifest.enrolled


def test_a_turn_whose_response_was_never_recorded_still_finds_its_conversation(link, provider):
    agent = Agent(link)
    link.engine.finish = lambda *_: None
    agent.run("pytest", build_log())
    link.restart()
    agent.step()
    assert MARKER.search(provider.last.results[0])


def test_a_pause_ends_new_edits_and_keeps_replaying_and_answering(link, provider):
    agent = after_two_logs(link)
    link.restart(paused=True)
    assert agent.retrieve() == build_log(1)
    assert provider.last.results[1] == build_log(2)
    link.restart()
    agent.say("Go on.")
    agent.step()
    assert provider.last.results[1] == build_log(2)


def test_gemini_cli_is_known_by_its_results_when_it_writes_its_first_message_anew(link, provider):
    agent = Agent(link, GEMINI)
    request = agent.request

    def with_invented_ids():
        path, headers, body = request()
        return (
            path,
            headers,
            body.replace(b'{"name": "Bash", "re', b'{"id": "Bash_1798800902123_0", "name": "Bash", "re'),
        )

    agent.request = with_invented_ids
    agent.run("pytest", build_log())
    agent.step(Turn("Seen."))
    view = provider.last.results
    agent.history = [Part("user", "A new listing."), *(part for part in agent.history[1:] if part.kind != "thinking")]
    agent.say("Go on.")
    link.restart()
    agent.step()
    assert provider.last.results == view and "headroom_retrieve" in provider.last.tools


@pytest.mark.parametrize("dialect", [ANTHROPIC, CHAT], ids=["by signature", "by tools"])
def test_a_later_run_with_the_same_opening_does_not_lend_its_terms_to_an_earlier_one(link, provider, dialect):
    earlier, later = Agent(link, dialect, cli=False), Agent(link, dialect, cli=False)
    earlier.step(Turn("Hello."))
    link.restart(paused=True)
    later.tools = later.tools if dialect is ANTHROPIC else []
    later.step(Turn("Hello."))
    earlier.say("Go on.")
    earlier.step()
    assert "headroom_retrieve" in provider.last.tools


@pytest.mark.parametrize("turns", [1, 3])
def test_a_conversation_that_went_on_without_us_is_reported_and_not_rewritten_again(link, provider, turns):
    agent = after_two_logs(link)
    agent.step(Turn("Seen."))
    agent.link = Direct(provider)
    agent.history = [part for part in agent.history if part.kind != "thinking"]
    for turn in range(turns):
        agent.say("Go on.")
        agent.step(Turn(f"Alone, {turn}."))
    direct = provider.last
    agent.link = link
    agent.say("Back.")
    agent.run("curl items", records())
    assert "went on without Headroom" in link.manifest.warnings[0]
    agent.step()
    assert provider.last.extends(direct) and not link.manifest.warnings
    assert len(provider.last.results[-1]) < len(records())


def test_neither_a_lost_response_nor_a_turn_that_the_client_wrote_looks_like_that(link, provider):
    agent = after_two_logs(link)
    link.engine.finish = lambda *_: None
    agent.step(Turn("Seen."))
    before = provider.last
    link.restart()
    agent.history += [Part("user", "Continue."), Part("said", "No response requested."), Part("user", "Go on.")]
    agent.step()
    assert provider.last.extends(before) and not link.manifest.warnings


def test_two_requests_of_one_conversation_at_once_through_one_engine(link, provider, monkeypatch):
    agent = Agent(link)
    agent.run("cat a.py", source(1))
    agent.run("cat b.py", source(2))
    agent.run("ls", "a.py")
    compacted = agent.fork()
    compacted.history = [Part("user", "Summary."), *[part for part in agent.history if part.id][2:]]
    for each in (agent, compacted):
        each.run("cat ./b.py", source(2))

    shorten = Compressor.shorten
    both_deciding = threading.Barrier(2)
    turns_seen = []

    def together(self, text, context):
        both_deciding.wait(10)
        turns_seen.append([seen.turn for seen in context.history])
        return shorten(self, text, context)

    monkeypatch.setattr(Compressor, "shorten", together)
    requests = [agent.request(), compacted.request()]
    with ThreadPoolExecutor() as pool:
        exchanges = list(pool.map(lambda request: link.prepare(*request), requests))
    assert sorted(turns_seen) == [[1, 2], [1, 2, 3]]
    assert len({exchange.manifest.conversation for exchange in exchanges}) == 1
    assert [link.prepare(*request).body for request in requests] == [exchange.body for exchange in exchanges]


@pytest.mark.parametrize(
    ("reply", "forks", "is_known"),
    [("Done.", False, True), ("Done.", True, False), ("I have mended the build. " * 10, True, True)],
    ids=["its session", "common words in another session", "a fork"],
)
def test_a_compaction_that_keeps_only_a_plain_reply_keeps_its_conversation(link, provider, reply, forks, is_known):
    agent = after_two_logs(link)
    agent.step(Turn(reply))
    conversation = link.manifest.conversation
    link.restart()
    agent = agent.fork() if forks else agent
    agent.history = [Part("user", "Summary."), Part("said", reply), Part("user", "Again.")]
    agent.run("pytest", build_log(3))
    agent.step()
    assert (link.manifest.conversation == conversation) == bool(MARKER.search(provider.last.results[0])) == is_known


@pytest.mark.parametrize("forks", [False, True])
def test_so_does_a_rewind_to_that_reply_though_its_words_have_been_used_again(link, forks):
    agent = after_two_logs(link)
    agent.step(Turn("Done."))
    conversation = link.manifest.conversation
    compacted = [Part("user", "Summary."), Part("said", "Done.")]
    agent.history = [*compacted, Part("user", "Again.")]
    agent.step(Turn("Did it again."))
    agent.history = [Part("user", "Something else, in the same session.")]
    agent.step(Turn("Done."))
    link.restart()
    agent = agent.fork() if forks else agent
    agent.history = [*compacted, Part("user", "No, otherwise.")]
    agent.step()
    assert link.manifest.conversation == conversation
