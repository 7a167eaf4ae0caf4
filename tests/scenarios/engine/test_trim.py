"""Trims, against a provider whose cache expires and whose signatures bind the history."""

from dataclasses import replace
from email.utils import formatdate
from unittest.mock import patch

import pytest

from headroom_core.cache import trim
from headroom_core.compress import tokens
from headroom_core.exchange import Ending
from headroom_core.store.base import StoreError
from headroom_core.usage.codes import CacheState, TrimCause
from tests.support.agent import Agent, Rejected
from tests.support.dialects import GEMINI, HOUR, Part
from tests.support.links import Direct, InProcess
from tests.support.outputs import build_log, source
from tests.support.provider import MARKER, Turn, retrieve
from tests.support.today import INLINE, ClaudeCode, Codex, Resending, come_back, module, work

COLD = HOUR + 60
CLIENTS = {
    "claude": lambda link: ClaudeCode(link, login=True),
    "claude, thread": lambda link: ClaudeCode(link, login=True, held=True, betas=INLINE),
    "codex": lambda link: Codex(link),
    "codex, held": lambda link: Codex(link, held=True),
    "script": lambda link: Agent(link, cli=False),
}
every_client = pytest.mark.parametrize("client", CLIENTS)


def trimmed(received):
    return [n for n, result in enumerate(received.results) if result.startswith("[Old output of")]


def thinking(received):
    return [part for part in received.parts if part.kind == "thinking"]


@every_client
def test_after_a_pause_old_results_become_notes_that_stay_and_can_be_retrieved(link, provider, client):
    agent = work(CLIENTS[client](link))
    cut = come_back(agent, COLD)
    assert trimmed(cut) == list(range(30 - trim.SPARED_RESULTS))
    assert "m0.py" in cut.results[0] and f"{module(0).count(chr(10)) + 1} lines" in cut.results[0]
    assert bool(thinking(cut)) == client.startswith("codex")
    assert link.manifest.trim.cause is TrimCause.COLD
    assert not link.manifest.drift and not link.manifest.warnings

    link.restart()
    agent.say("Look again.")
    assert agent.retrieve() == module(0)
    assert provider.last.extends(cut) and provider.last.read >= cut.size - 200
    fork = agent.fork()
    fork.parent = None
    assert come_back(fork, 0).extends(cut)
    assert not link.manifest.trim and not link.manifest.drift and not provider.refusals


@pytest.mark.parametrize("client", ["claude, thread", "codex, held"])
def test_a_held_history_is_asked_for_once_and_only_if_it_is_worth_a_trim(link, client):
    come_back(work(CLIENTS[client](link), files=14), COLD)
    assert not any(manifest.resend_asked for manifest in link.manifests)

    agent = work(CLIENTS[client](link))
    link.wait(COLD)
    agent.say("Go on.")
    assert link.send(*agent.request())[0] in (400, 404)
    assert link.send(*agent.request())[0] == 200


def test_a_script_whose_history_the_server_holds_is_never_given_an_error(link):
    assert not trimmed(come_back(work(Agent(link, cli=False, held=True)), COLD))


@pytest.mark.parametrize(
    ("client", "seconds", "trims"),
    [
        (lambda link: ClaudeCode(link, login=True), HOUR - 60, False),
        (lambda link: ClaudeCode(link, login=True), HOUR + 60, True),
        (lambda link: ClaudeCode(link), 14 * 60, False),
        (lambda link: ClaudeCode(link), 16 * 60, True),
        (lambda link: Codex(link), 59 * 60, False),
        (lambda link: Codex(link), 61 * 60, True),
    ],
)
def test_the_cache_has_to_have_expired_and_the_pause_to_be_long(link, client, seconds, trims):
    link.restart(refresh=False)
    assert bool(trimmed(come_back(work(client(link)), seconds))) == trims


def test_each_request_renews_the_cache_also_one_of_a_fork_or_a_chore(link):
    agent = work(ClaudeCode(link, login=True))
    for request_class in ("main", "auxiliary"):
        other = agent.fork()
        other.headers["x-claude-code-request-class"] = request_class
        come_back(other, HOUR - 60)
    assert not trimmed(come_back(agent, HOUR - 60))
    assert link.manifest.cache is CacheState.WARM


def test_a_cache_that_refreshes_have_kept_is_not_trimmed(link):
    received = come_back(work(ClaudeCode(link)), 17 * 60)
    assert not trimmed(received) and received.read > received.size * 0.99


@pytest.mark.parametrize("change", ["model", "system", "tools"])
def test_a_change_that_may_last_one_turn_is_no_reason(link, change):
    agent = work(Codex(link))
    if change == "model":
        agent.extra["model"] = "gpt-6.1-sol"
    elif change == "system":
        agent.system += "Be brief."
    else:
        agent.tools = [*agent.tools, "Edit"]
    assert not trimmed(come_back(agent, 1))


def test_a_request_to_any_model_keeps_the_history_from_being_cold(link):
    agent = work(ClaudeCode(link, login=True))
    agent.extra["model"] = "claude-sonnet-5-6"
    come_back(agent, HOUR - 60)
    agent.extra["model"] = "claude-opus-5-6"
    assert not trimmed(come_back(agent, HOUR - 60))


def test_the_longest_marker_on_the_history_counts(link):
    link.restart(refresh=False)
    agent = work(ClaudeCode(link))
    agent.history[-3] = replace(agent.history[-3], marked=HOUR)
    come_back(agent, 1)
    agent.history = [replace(part, marked=0) for part in agent.history]
    assert not trimmed(come_back(agent, 25 * 60))
    assert trimmed(come_back(agent, COLD))


def test_a_slow_side_request_does_not_overwrite_a_newer_lease(link, provider):
    agent = work(ClaudeCode(link, login=True))
    chore = agent.fork()
    chore.headers["x-claude-code-request-class"] = "auxiliary"
    finish = link.engine.finish
    with patch.object(link.engine, "finish", return_value=None) as held_up:
        come_back(chore, 1)
    come_back(agent, 20 * 60)
    finish(*held_up.call_args.args)
    assert not trimmed(come_back(agent, HOUR - 60))


def test_a_request_that_got_no_response_may_still_have_been_cached(link):
    agent = work(ClaudeCode(link, login=True))
    link.wait(HOUR - 60)
    agent.say("Go on.")
    link.engine.finish(link.prepare(*agent.request()), Ending(0))
    assert not trimmed(come_back(agent, HOUR - 60))


def test_a_side_request_never_trims(link):
    agent = work(ClaudeCode(link, login=True))
    agent.headers["x-claude-code-request-class"] = "auxiliary"
    assert not trimmed(come_back(agent, COLD))


@pytest.mark.parametrize("wrong", ["behind, then put right", "the second proxy's is ahead"])
def test_the_providers_date_is_trusted_over_our_clock(link, provider, store, wrong):
    provider.headers = {"date": formatdate(provider.clock() + 2, usegmt=True)}
    other = InProcess(provider, store)
    if wrong == "behind, then put right":
        link.engine.clock = lambda: provider.clock() - 2 * HOUR
    else:
        other.engine.clock = lambda: provider.clock() + 2 * HOUR
        Agent(other).step()
    agent = work(ClaudeCode(link, login=True))
    agent.link = other
    assert not trimmed(come_back(agent, 0))


def test_a_clock_that_is_always_ahead_still_shows_a_pause(link, provider):
    provider.headers = {"date": formatdate(provider.clock() + 2, usegmt=True)}
    link.engine.clock = lambda: provider.clock() + 2 * HOUR
    assert trimmed(come_back(work(ClaudeCode(link, login=True)), COLD))


@every_client
@pytest.mark.parametrize("relative", ["parent", "sibling"])
def test_a_trim_reaches_no_parent_or_sibling(link, provider, client, relative):
    agent = work(CLIENTS[client](link))
    before = provider.last
    fork = agent.fork()
    fork.parent = None
    if relative == "sibling":
        fork.headers = agent.headers
    link.wait(COLD)
    fork.say("Go on." if relative == "parent" and agent.cli else "Something else.")
    fork.step(Turn("The fork's."))
    assert trimmed(provider.last)
    own = come_back(agent, 10, Turn("Its own."))
    provider.forget_responses()
    assert own.extends(before) and come_back(agent, 10).extends(own)


def test_a_trim_that_could_not_be_stored_spoils_no_later_one(link, store):
    agent = work(ClaudeCode(link, login=True))
    with patch.object(store, "write", side_effect=StoreError("It is locked.")):
        assert not trimmed(come_back(agent, COLD))
    link.engine.store.revive()
    assert trimmed(come_back(agent, COLD)) == list(range(18))


@pytest.mark.parametrize("signature", ["", "c2lnbmF0dXJlMDAwMDAwMDAw"])
def test_thinking_without_a_signature_of_its_own_goes_only_up_to_the_trim(link, provider, monkeypatch, signature):
    say = provider._say
    monkeypatch.setattr(provider, "_say", lambda *given: [Part("thinking", signature), *say(*given)[1:]])
    agent = work(ClaudeCode(link, login=True))
    assert not thinking(come_back(agent, COLD))
    agent.say("More.")
    work(agent, files=3, first=30)
    assert len(thinking(provider.last)) == 4


@pytest.mark.parametrize(
    ("extra", "counts"),
    [
        ({}, True),
        ({"model": "claude-haiku-4-5"}, False),
        ({"context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]}}, True),
        ({"context_management": {"edits": [{"type": "clear_thinking_20251015"}]}}, False),
    ],
)
def test_thinking_that_the_provider_strips_anyway_is_no_saving(link, provider, monkeypatch, extra, counts):
    meter = provider._meter
    monkeypatch.setattr(provider, "_meter", lambda *given: (*meter(*given)[:3], 500))
    agent = ClaudeCode(link, login=True)
    agent.extra |= extra
    come_back(work(agent), COLD)
    assert bool(link.manifest.lines[-1].before) == counts


def test_results_that_end_in_a_reminder_are_trimmed_and_the_reminder_stays(link):
    agent = ClaudeCode(link, login=True)
    reminder = "\n\n<system-reminder>\n{} tokens left\n</system-reminder>"
    for number in range(30):
        agent.run(f"cat m{number}.py", module(number) + reminder.format(number))
    agent.step(Turn("Read."))
    received = come_back(agent, COLD)
    assert len(trimmed(received)) == 18 and reminder.format(0).strip() in received.results[0]


def test_a_history_that_the_server_has_lost_is_still_cold_when_a_script_resends_it(link, provider):
    agent = work(Resending(link, cli=False, held=True))
    provider.forget_responses()
    assert trimmed(come_back(agent, COLD))


@pytest.mark.parametrize(("client", "trims"), [("claude", False), ("codex", True)])
def test_while_a_call_is_open_only_a_history_without_bound_thinking_is_trimmed(link, provider, client, trims):
    agent = work(CLIENTS[client](link))
    agent.say("Run it.")
    agent.run("sleep 4000", "")
    link.wait(COLD)
    agent.step()
    assert bool(trimmed(provider.last)) == trims


@pytest.mark.parametrize("settings", [{"trim": False}, {"profile": "lossless"}, {"paused": True}])
def test_the_ways_to_turn_it_off(link, settings):
    agent = work(ClaudeCode(link, login=True))
    link.restart(**settings)
    assert not trimmed(come_back(agent, COLD))


def test_no_trim_where_too_little_would_go_or_thinking_cannot(link):
    assert not trimmed(come_back(work(Codex(link), files=16), COLD))
    assert not trimmed(come_back(work(Agent(link, GEMINI)), 48 * HOUR))


def test_the_newest_tokens_are_spared_however_many_results_they_are(link):
    agent = work(Codex(link), files=20)
    agent.say("More.")
    for number in range(60):
        agent.run(f"cat s{number}.py", source(100 + number, 20))
    agent.step()
    received = come_back(agent, COLD)
    whole = received.results[max(trimmed(received)) + 1 :]
    assert len(whole) > 40 and 28_000 < sum(map(tokens.count, whole)) < 36_000


def test_what_is_spared(link):
    link.restart(exclude=["mcp__vault__*", "Bash(./gradlew:*)"])
    agent = ClaudeCode(link, login=True)
    agent.tools += ["Skill", "AskUserQuestion", "mcp__vault__get", "Edit"]
    spared = [
        ("Skill", {"skill": "deploy"}, module(90)),
        ("AskUserQuestion", {}, module(91)),
        ("mcp__vault__get", {}, module(92)),
        ("Read", {"file_path": "/shop/AGENTS.md"}, module(93)),
        ("Read", {"file_path": "/shop/cart.py"}, module(94)),
        ("Bash", {"command": "./gradlew build"}, module(95)),
    ]
    for name, arguments, output in spared:
        agent.step(Turn(calls=[(name, arguments)]), outputs=[output])
    work(agent)
    agent.say(module(96))
    agent.step(Turn(calls=[("Edit", {"file_path": "cart.py", "new_string": module(97)})]))
    agent.step(Turn("Edited."))
    written = [part for part in link.provider.last.parts if part.kind in ("user", "call")]
    received = come_back(agent, COLD)
    assert min(trimmed(received)) == len(spared)
    assert [part for part in received.parts if part.kind in ("user", "call")][:-1] == written


def test_a_back_reference_whose_target_goes_is_expanded_or_goes_too(link, provider):
    agent = ClaudeCode(link, login=True)
    agent.run("cat a.py", module(98))
    agent.run("cat b.py", module(99))
    agent.run("cat ./a.py", module(98))
    work(agent)
    agent.say("Again.")
    agent.run("cat copy.py", module(99))
    agent.step()
    assert max(len(provider.last.results[n]) for n in (2, -1)) < 500
    received = come_back(agent, COLD)
    assert {0, 1, 2} <= set(trimmed(received)) and received.results[-1] == module(99)


def test_a_second_trim_adds_to_the_first_and_thinking_stays_out(link, provider):
    agent = work(ClaudeCode(link, login=True))
    first = come_back(agent, COLD)
    agent.say("More.")
    work(agent, files=10, first=30)
    assert len(thinking(provider.last)) == 11
    second = come_back(agent, COLD)
    assert trimmed(second) == list(range(28)) and not thinking(second)
    assert second.results[:18] == first.results[:18]
    assert [change.line.tool for change in link.exchange.changes()] == ["(thinking)", *["Bash"] * 10]


def test_a_fork_from_before_the_trim_keeps_its_history(link, provider):
    agent = work(ClaudeCode(link, login=True))
    earlier = agent.fork()
    come_back(agent, 0, Turn("Later."))
    assert trimmed(come_back(agent, COLD))
    assert not trimmed(come_back(earlier, 0))


@pytest.mark.parametrize("ending", ["overloaded", "never recorded"])
def test_a_trim_is_in_the_ledger_before_it_is_sent(link, provider, ending):
    agent = work(ClaudeCode(link, login=True))
    link.wait(COLD)
    agent.say("Go on.")
    if ending == "overloaded":
        with pytest.raises(Rejected):
            agent.step(Turn(status=529))
    else:
        link.engine.finish = lambda *_: None
        agent.run("ls", "a.py")
    cut = provider.last
    link.restart(trim=False)
    agent.step()
    assert trimmed(cut) and provider.last.extends(cut)


@every_client
def test_a_trim_that_the_provider_refuses_is_withdrawn(link, provider, client):
    agent = work(CLIENTS[client](link))
    before = provider.last
    with pytest.raises(Rejected):
        come_back(agent, COLD, Turn(status=400))
    assert trimmed(provider.last)
    agent.run("ls", "a.py")
    agent.step()
    assert provider.last.extends(before)


def test_hidden_rounds_lose_their_thinking_with_the_rest(link, provider):
    agent = Agent(link, cli=False)
    agent.run("pytest", build_log())
    agent.retrieve()
    agent.say("Read.")
    received = come_back(work(agent), COLD)
    assert trimmed(received) and build_log() in received.results and not thinking(received)


def test_a_turn_of_nothing_but_thinking_goes_whole(link):
    agent = ClaudeCode(link, login=True)
    agent.step(Turn())
    agent.say("Well?")
    assert not thinking(come_back(work(agent), COLD))


def test_a_trimmed_result_that_survives_compaction_stays_a_note(link, provider):
    agent = work(Codex(link))
    note = come_back(agent, COLD, Turn("Fine.")).results[0]
    agent.run("ls", "a.py")
    agent.step(Turn("Listed."))
    agent.history = [Part("user", "Summary."), *agent.history[1:4], *agent.history[-5:]]
    assert come_back(agent, 0).results[0] == note


def test_back_references_are_expanded_when_the_client_turns_on_clearing(link, provider):
    agent = ClaudeCode(link)
    agent.run("cat a.py", module(1))
    agent.run("ls", "a.py")
    agent.run("cat ./a.py", module(1))
    agent.step()
    assert provider.last.results[-1] != module(1)
    agent.extra["context_management"] = {"edits": [{"type": "clear_tool_uses_20250919"}]}
    expanded = come_back(agent, 0)
    assert expanded.results[-1] == module(1)
    del agent.extra["context_management"]
    assert come_back(agent, 0).extends(expanded)


@pytest.mark.parametrize("client", CLIENTS)
def test_deep_edits_trim_a_warm_cache_once_that_should_repay(link, provider, client):
    def bill(**settings):
        link.restart(**settings)
        provider.forget_cache()
        before = provider.bill
        agent = work(CLIENTS[client](link), files=40)
        for turn in range(70):
            come_back(agent, 1, Turn(f"Step {turn}."))
        return provider.bill - before

    plain = bill()
    assert not trimmed(provider.last)
    assert bill(deep_edits=True) < 0.95 * plain
    (verdict,) = [manifest.trim for manifest in link.manifests if manifest.trim][:1]
    assert verdict.cause is TrimCause.REPAYS and verdict.alive == 1 and verdict.gain > 0
    assert not provider.refusals


def test_the_users_number_of_further_reads_wins_over_the_estimate(link, provider):
    link.restart(deep_edits=True, deep_reads=1000)
    work(Codex(link), files=20)
    assert trimmed(provider.last)


def test_a_result_with_half_a_character_is_not_trimmed(link):
    agent = Codex(link)
    agent.run("cat odd.py", module(99))
    agent.history[-1] = replace(agent.history[-1], text=module(99) + "\ud83d")
    received = come_back(work(agent), COLD)
    assert trimmed(received)[0] == 1 and not MARKER.search(received.results[0])


def test_a_cache_that_was_in_use_without_us_is_not_taken_for_cold(link, provider):
    agent = work(ClaudeCode(link, login=True))
    agent.link = Direct(provider)
    come_back(agent, COLD, Turn("Alone."))
    agent.link = link
    link.restart(deep_edits=True)
    assert not trimmed(come_back(agent, 10))


def test_a_fork_keeps_the_trim_of_a_turn_that_was_interrupted(link, provider):
    agent = work(ClaudeCode(link, login=True))
    link.cut = lambda stream: [stream[: stream.index(b"event: message_delta")]]
    link._take = lambda reader, is_stream, content, take=link._take: take(reader, is_stream, content) and content
    cut = come_back(agent, COLD, Turn("Half of"))
    link.restart()
    assert trimmed(cut) and come_back(agent.fork(), 1).extends(cut)


def test_the_last_of_a_turns_hidden_rounds_starts_the_caches_lifetime(link, provider):
    link.restart(refresh=False)
    agent = work(Agent(link, cli=False))
    agent.say("Test.")
    agent.run("pytest", build_log())
    provider.policy = lambda received: Turn("Got it.") if link.wait(300) or len(received.results) > 31 else asking
    asking = Turn(calls=[retrieve()])
    agent.step()
    assert not trimmed(come_back(agent, 500, Turn("Back.")))


def test_a_turn_of_plain_text_that_we_did_not_ask_for_may_have_warmed_the_cache(link, provider):
    agent = work(ClaudeCode(link, login=True))
    agent.link = Direct(provider)
    before = come_back(agent, 3 * HOUR, Turn("Yes.", thinks=False))
    agent.link = link
    assert come_back(agent, 60).extends(before)


def test_a_fork_with_an_id_of_its_own_keeps_its_parent_warm(link, provider):
    parent = work(ClaudeCode(link, login=True))
    before = provider.last
    fork = parent.fork()
    fork.headers["x-headroom-session-id"] = "another"
    come_back(fork, 55 * 60)
    assert come_back(parent, 10 * 60).extends(before)


def test_a_lease_that_waited_for_the_store_does_not_make_a_newer_branch_look_cold(link, provider, store):
    agent = work(ClaudeCode(link, login=True))
    fork = agent.fork()
    fork.link = InProcess(provider, store)
    with patch.object(store, "write", side_effect=StoreError("It is locked.")):
        come_back(agent, 5)
    before = come_back(fork, 20 * 60)
    link.engine.store.revive()
    assert come_back(fork, 45 * 60).extends(before)
