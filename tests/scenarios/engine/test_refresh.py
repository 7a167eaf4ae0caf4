"""Refreshes, against a provider whose cache expires: when they are made, and each thing that stops them."""

import json

import pytest

from headroom_core.conversation import keys
from headroom_core.conversation.usage_records import manifests
from headroom_core.exchange import Ending
from headroom_core.read.request import read_envelope
from headroom_core.schedule import Schedule
from headroom_core.usage.codes import CacheState
from headroom_core.wire import wire_for
from tests.support.agent import Agent
from tests.support.dialects import HOUR, Part
from tests.support.links import InProcess
from tests.support.provider import Turn
from tests.support.today import API_KEY, INLINE, ClaudeCode, Codex, come_back, module, work

DAY = 24 * HOUR


def refreshes(provider):
    return [received for received in provider.received if received.body.get("max_tokens") == 0]


def busy(agent):
    """A conversation that is large enough to be worth refreshes."""
    return work(agent, files=8)


def script(link):
    agent = Agent(link, cli=False)
    agent.headers["x-api-key"] = API_KEY
    agent.extra["model"] = "claude-opus-5-6"
    return agent


def test_a_break_costs_reads_in_the_place_of_a_write(link, provider, store):
    agent = busy(ClaudeCode(link))
    last = provider.last
    back = come_back(agent, 10 * 60)
    first, _ = refreshes(provider)
    assert first.body == last.body | {"max_tokens": 0, "stream": False}
    assert back.read == last.size and link.manifest.cache is CacheState.REFRESHED
    charged = [manifest for manifest in manifests(store) if manifest.refresh]
    assert [manifest.usage[0].read for manifest in charged] == [last.size] * 2
    assert [round(manifest.at - link.manifests[-4].at) for manifest in charged] == [280, 560]


@pytest.mark.parametrize(
    ("settings", "files", "turns", "count"),
    [
        ({}, 20, 120, 3),
        ({}, 8, 120, 5),  # Too little would go for a trim.
        ({"trim": False}, 20, 0, 3),
        ({"trim": False}, 20, 120, 5),
        ({"refresh": False}, 8, 0, 0),
    ],
)
def test_a_trim_the_cost_so_far_and_the_odds_bound_their_number(link, provider, settings, files, turns, count):
    link.restart(**settings)
    agent = work(ClaudeCode(link), files)
    for turn in range(turns):
        come_back(agent, 1, Turn(f"Step {turn}."))
    link.wait(DAY)
    assert len(refreshes(provider)) == count


def test_a_small_conversation_gets_none(link):
    work(ClaudeCode(link), files=2)
    assert not link.schedule.next_due


@pytest.mark.parametrize("lifetime", [300, HOUR])
@pytest.mark.parametrize(
    "credentials",
    [
        {"authorization": "Bearer sk-ant-oat01-dummy"},
        {"authorization": "Bearer sk-ant-oat01-dummy", "x-api-key": API_KEY},
        {"authorization": "Bearer eyJhbGciOiJub25lIn0.e30.x"},
        {"x-api-key": "sk-ant-oat01-dummy"},
    ],
)
def test_no_request_of_ours_is_ever_made_under_a_login(link, provider, credentials, lifetime):
    agent = ClaudeCode(link)
    del agent.headers["x-api-key"]
    agent.headers |= credentials
    agent.cache_lifetime = lifetime
    work(agent, files=8).say("Wait.")
    agent.run("sleep 600", "")
    link.wait(DAY)
    assert len(provider.received) == 10 and not link.schedule.next_due


@pytest.mark.parametrize(
    "client",
    [lambda link: ClaudeCode(link, held=True, betas=INLINE), lambda link: Codex(link)],
    ids=["thread", "another provider"],
)
def test_none_for_a_thread_or_another_provider(link, client):
    work(client(link), files=8)
    assert not link.schedule.next_due


@pytest.mark.parametrize(
    "extra",
    [
        {"thinking": {"type": "enabled", "budget_tokens": 1024}},
        {"output_config": {"format": {"type": "json_schema"}}},
        {"tool_choice": {"type": "any"}},
        {"cache_control": {"type": "ephemeral", "ttl": "1h"}},
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"context_management": {"edits": [{"type": "compact_20260112"}]}},
        {"mcp_servers": [{"type": "url", "name": "shop", "url": "https://shop.example/mcp"}]},
    ],
)
def test_none_that_would_be_refused_could_run_server_tools_or_has_an_hours_cache(link, extra):
    agent = ClaudeCode(link)
    agent.extra |= extra
    work(agent, files=8)
    assert not link.schedule.next_due


def test_it_stops_at_the_next_request_but_not_at_a_chore(link, provider):
    agent = busy(ClaudeCode(link))
    come_back(agent, 200)
    link.wait(200)
    assert not refreshes(provider)
    chore = agent.fork()
    chore.headers = agent.headers | {"x-claude-code-request-class": "auxiliary"}
    come_back(chore, 0)
    link.wait(100)
    assert len(refreshes(provider)) == 1


def test_it_stops_when_the_session_goes_on_in_another_conversation(link, provider):
    agent = busy(ClaudeCode(link))
    del agent.history[1:]
    agent.step()
    link.wait(DAY)
    assert not refreshes(provider)


@pytest.mark.parametrize("fault", ["error", "miss"])
def test_it_stops_at_an_error_or_a_miss_and_after_two_rests(link, provider, fault):
    agent = busy(ClaudeCode(link))
    provider.silent_policy = lambda received: provider.forget_cache() or Turn(status=400 if fault == "error" else 200)
    for _ in range(3):
        come_back(agent, 800)
    assert len(refreshes(provider)) == 2
    assert [text for manifest in link.manifests for text in manifest.warnings if "cache refreshes" in text]


@pytest.mark.parametrize("stop", ["pause", "paused", "option", "restart", "sleep", "store down"])
def test_what_else_stops_it(link, provider, store, stop, monkeypatch):
    busy(ClaudeCode(link))
    waiting = link.schedule
    assert waiting.next_due
    if stop == "pause":
        store.write(put={keys.PAUSED: b"1"})
    elif stop == "sleep":
        provider.clock.now += 301
    elif stop == "store down":
        monkeypatch.setattr(link.engine.store, "get", lambda keys: None)
    else:
        link.restart(paused=stop == "paused", refresh=stop != "option")
        link.schedule = Schedule() if stop == "restart" else waiting
    link.wait(DAY)
    assert not refreshes(provider)


def test_of_two_proxies_on_one_store_only_the_last_to_serve_refreshes(link, provider, store):
    agent = busy(ClaudeCode(link))
    agent.link = other = InProcess(provider, store)
    come_back(agent, 1)
    assert link.schedule.next_due and other.schedule.next_due
    link.wait(285)
    other.wait(0)
    assert [received.parts for received in refreshes(provider)] == [provider.received[-2].parts]


def test_a_parent_is_kept_warm_while_its_subagent_works_and_a_finished_subagent_is_not(link, provider):
    parent = work(ClaudeCode(link), files=6)
    parent.say("Delegate.")
    parent.run("agent", "The subagent's report.")
    waiting = provider.last
    child = parent.subagent("Look.")
    for turn in range(20):
        child.run(f"cat c{turn}.py", module(50 + turn))
        link.wait(120)
    child.step(Turn("Found it."))
    parent.step()
    assert provider.last.read == waiting.size
    assert [received.parts for received in refreshes(provider)] == [waiting.parts] * 8
    link.schedule.take_due(float("inf"))
    assert not link.schedule.next_due


def test_a_script_is_refreshed_while_a_call_is_open_but_not_once_it_has_its_answer(link, provider):
    agent = script(link)
    for number in range(8):
        agent.run(f"cat m{number}.py", module(number))
    link.wait(400)
    agent.step(Turn("Finished."))
    assert provider.last.read > 0
    link.wait(DAY)
    assert len(refreshes(provider)) == 1


def test_a_script_that_has_come_back_before_is_expected_again(link, provider):
    come_back(work(script(link), files=8), 1)
    link.wait(300)
    assert refreshes(provider)


def test_the_key_is_never_stored(link, provider, store):
    come_back(busy(ClaudeCode(link)), 600)
    assert refreshes(provider)
    assert not [key for key, value in store.scan("") if API_KEY.encode() in value]


@pytest.mark.parametrize("kind", ["examples", "extraction", "loop"])
def test_a_batch_of_scripts_on_one_long_prompt_is_not_refreshed(link, provider, kind):
    for number in range(3):
        agent = script(link)
        agent.system = "".join(map(module, range(8)))
        agent.cli = True  # It places its own marker.
        if kind == "examples":
            agent.history += [Part("said", "An example."), Part("user", f"Question {number}.")]
            agent.step(Turn("An answer."))
        else:
            for _ in range(1 + (kind == "loop" and number > 0)):
                agent.run("submit", "ok")
    assert not link.schedule.next_due


def test_it_stops_once_the_history_has_been_summarised(link, provider):
    agent = busy(ClaudeCode(link))
    agent.headers["x-claude-code-request-class"] = "compaction"
    come_back(agent, 1)
    link.wait(DAY)
    assert not refreshes(provider)


def test_one_miss_ends_the_refreshes_of_its_pause(link, provider):
    busy(ClaudeCode(link))
    provider.forget_cache()
    link.wait(DAY)
    assert len(refreshes(provider)) == 1


@pytest.mark.parametrize(
    ("key", "hosts", "is_refreshed"),
    [
        ("sk-ant-usr-dummy", [], True),
        ("sk-gateway", [], False),
        ("sk-gateway", ["llm.example"], True),
        ("sk-gateway", ["other.example"], False),
        ("sk-ant-oat01-dummy", ["llm.example"], False),
    ],
)
def test_which_keys_and_hosts_get_them(link, key, hosts, is_refreshed):
    link.restart(refresh_hosts=hosts)
    agent = ClaudeCode(link)
    agent.headers |= {"x-api-key": key, "host": "llm.example:4000"}
    busy(agent)
    assert bool(link.schedule.next_due) == is_refreshed


def test_a_host_that_answers_one_in_full_gets_no_other(link, provider, monkeypatch):
    answer = provider.answer
    monkeypatch.setattr(provider, "answer", lambda *given: answer(*given[:2], generating(given[2])))

    def generating(raw):
        return json.dumps(json.loads(raw) | {"max_tokens": 99}).encode()

    agent = busy(ClaudeCode(link))
    for model in ("claude-opus-5-6", "claude-sonnet-5-6", "claude-sonnet-5-6"):
        agent.extra["model"] = model
        come_back(agent, 1000)
    (made,) = [manifest for manifest in link.manifests if manifest.refresh]
    assert made.usage[0].output and "max_tokens" in made.warnings[0]


@pytest.mark.parametrize("status", [0, 504])
def test_one_that_times_out_is_recorded_and_two_bring_a_rest(link, provider, store, status):
    agent = busy(ClaudeCode(link))
    made = []
    for _ in range(3):
        refresh, _ = link.schedule.take_due(float("inf"))
        provider.clock.now = refresh.due_at
        if exchange := link.engine.prepare_refresh(refresh, link.settings):
            made.append(link.engine.finish(exchange, Ending(status)))
        come_back(agent, 1)
    assert [each.refresh for each in made] == [None, None]
    assert [manifest.status for manifest in manifests(store) if manifest.refresh] == [status] * 2


def job(link, number):
    """A script that ends with a call, and so seems to wait for a tool."""
    agent = script(link)
    agent.history = [Part("user", f"Review change {number}.")]
    agent.run(f"cat change{number}.py", module(number))
    agent.run("submit", "ok")
    return agent


def test_a_batch_that_never_returns_is_soon_left_alone_but_not_for_ever_nor_other_clients(link, provider, monkeypatch):
    monkeypatch.setattr("headroom_core.cache.refresh.MIN_TOKENS", 2000)

    def refreshes_of(numbers, returns=False):
        before = len(refreshes(provider))
        for number in numbers:
            agent = job(link, number)
            link.wait(400)
            if returns:
                agent.step()
            link.wait(HOUR)
            link.restart()
        return len(refreshes(provider)) - before

    assert 0 < refreshes_of(range(20)) < 45
    assert refreshes_of(range(20, 25)) == 0
    assert come_back(busy(ClaudeCode(link)), 400).read > 30_000
    link.restart()
    assert refreshes_of(range(25, 30), returns=True) > 0


@pytest.mark.parametrize(("seconds", "changes_prompt"), [(290, False), (400, True)], ids=["in time", "misses anyway"])
def test_a_client_whose_returns_gain_nothing_from_them_is_soon_left_alone(link, provider, seconds, changes_prompt):
    agent = work(ClaudeCode(link), files=5)
    counts = []
    for pause in range(20):
        if changes_prompt:
            agent.system += f" It is {pause} o'clock."
            agent.history = [part for part in agent.history if part.kind != "thinking"]
        come_back(agent, seconds)
        counts.append(len(refreshes(provider)))
    assert 0 < counts[14] == counts[-1]


def test_a_turn_in_a_fork_leaves_its_parents_refreshes_alone(link, provider):
    parent = busy(ClaudeCode(link))
    fork = parent.fork()
    waiting = come_back(parent, 1, Turn("The parent's own."))
    come_back(fork, 1, Turn("The fork's."))
    assert come_back(parent, 600).read == waiting.size


@pytest.mark.parametrize(("kind", "is_possible"), [("custom", True), ("web_search_20250305", False)])
def test_a_server_tool_that_the_history_adds_counts_too(kind, is_possible):
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"type": kind, "name": "t"}}}
    body = json.dumps({"max_tokens": 9, "messages": [{"role": "system", "content": [added]}]}).encode()
    wire = wire_for("/v1/messages")
    assert bool(wire.refresh(read_envelope(wire, "/v1/messages", body))) == is_possible
