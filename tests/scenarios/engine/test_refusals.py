"""We must never be why a request keeps failing."""

import json

import pytest

from headroom_core.conversation import keys
from headroom_core.exchange import Ending
from tests.support.agent import Agent, Rejected
from tests.support.dialects import CHAT, HOUR, RESPONSES
from tests.support.outputs import build_log
from tests.support.provider import MARKER, Turn, retrieve
from tests.support.today import INLINE, ClaudeCode, come_back

THIRD_PARTY = Turn(status=400, error="Third-party apps now draw from your extra usage, not your plan limits.")
LIMITS = "anthropic-ratelimit-unified-"


def statuses(agent, tries, *, new_prompt=False):
    """Try until a request succeeds. Claude Code does not resend after a 400: its user writes another prompt."""
    seen = []
    for attempt in range(tries):
        try:
            agent.step()
        except Rejected as rejection:
            seen.append(rejection.status)
            if new_prompt:
                agent.say(f"Please, {attempt}.")
        else:
            return [*seen, 200]
    return seen


def refuse(provider, turn, when):
    provider.policy = lambda received: turn if when(received) else Turn("Done.")


def has_tool(received):
    return "headroom_retrieve" in received.tools


def warnings(link):
    return " ".join(warning for manifest in link.manifests for warning in manifest.warnings)


@pytest.mark.parametrize("betas", ["", INLINE], ids=["at the start", "late"])
def test_a_login_that_refuses_our_tool_fails_once_and_the_user_is_told(link, provider, store, betas):
    refuse(provider, THIRD_PARTY, has_tool)
    agent = ClaudeCode(link, login=True, betas=betas)
    if betas:
        agent.run("pytest", build_log())
    assert statuses(agent, 3, new_prompt=True) == [400, 200]
    assert "did not take the retrieval tool" in warnings(link)

    link.restart()
    link.wait(24 * HOUR)
    for each in (agent, ClaudeCode(link, login=True, betas=betas)):
        each.say("Test.")
        each.run("pytest again", build_log(1))
        assert statuses(each, 1) == [200] and not MARKER.search(provider.last.results[-1])

    provider.policy = lambda received: Turn("Done.")
    ClaudeCode(link, betas="").step()
    assert has_tool(provider.last)
    store.clear(keys.REFUSALS)
    ClaudeCode(link, login=True, betas="").step()
    assert has_tool(provider.last)


def test_a_tool_that_is_refused_in_unknown_words_fails_two_conversations_and_no_third(link, provider):
    refuse(provider, Turn(status=400, error="No."), has_tool)
    tries = [statuses(ClaudeCode(link, betas=""), 3, new_prompt=True) for _ in range(3)]
    assert tries == [[400, 200], [400, 200], [200]]


def test_if_only_the_late_form_is_refused_later_conversations_have_the_tool_from_the_start(link, provider):
    refuse(provider, Turn(status=400, error="No."), lambda received: b"tool_addition" in received.raw)
    agent = ClaudeCode(link)
    seen = []
    for number in range(3):
        agent.say("Test.")
        agent.run(f"pytest {number}", build_log(number))
        seen += statuses(agent, 2)
    assert seen == [400, 200, 400, 200, 200]
    later = ClaudeCode(link)
    later.run("pytest", build_log())
    assert later.retrieve() == build_log()


def test_a_tool_that_is_refused_after_it_was_accepted_goes_with_its_markers(link, provider):
    agent = Agent(link, CHAT)
    agent.run("pytest", build_log(), ids=["call_0"])
    agent.step(Turn("Seen."))
    error = "Invalid 'tools': array too long. Expected an array with maximum length 128, but got 129."
    refuse(provider, Turn(status=400, error=error), has_tool)
    agent.say("Go on.")
    assert statuses(agent, 3) == [400, 200]
    assert provider.last.results == [build_log()]


def test_our_tool_is_never_the_one_too_many(link, provider):
    agent = Agent(link, CHAT)
    agent.tools = [f"tool{number}" for number in range(128)]
    agent.step()
    assert len(provider.last.tools) == 128


@pytest.mark.parametrize(("status", "error"), [(422, "No."), (403, "No."), (400, "The field is too long.")])
def test_an_edit_that_the_provider_objects_to_fails_one_request(link, provider, status, error):
    agent = ClaudeCode(link)
    agent.run("pytest", build_log())
    refuse(provider, Turn(status=status, error=error), lambda received: MARKER.search(received.results[-1]))
    assert statuses(agent, 4) == [status, 200]


@pytest.mark.parametrize("code", ["thread_not_found", "thread_already_continued", "thread_fingerprint_mismatch"])
def test_routine_thread_errors_cost_nothing(link, provider, code):
    agent = Agent(link, held=True)
    for _ in range(2):
        agent.parent = None
        provider.script += [Turn(status=400, code=code)] * 3
        assert statuses(agent, 3) == [400] * 3
        agent.run("pytest", build_log())
    assert MARKER.search(provider.last.results[0])


@pytest.mark.parametrize("errors", [[403], [400], [529, 529, 529]])
def test_a_passing_error_does_not_take_back_an_answer(link, provider, errors):
    agent = ClaudeCode(link)
    agent.run("pytest", build_log())
    agent.step(Turn(calls=[retrieve()]))
    provider.script += [Turn(status=status) for status in errors]
    assert statuses(agent, 4) == [*errors, 200]
    assert provider.last.results[-1] == build_log()


def test_an_answer_that_is_itself_refused_is_given_up_at_the_second_failure(link, provider):
    agent = ClaudeCode(link)
    agent.run("pytest", build_log())
    agent.step(Turn(calls=[retrieve()]))
    refuse(provider, Turn(status=400), lambda received: build_log() in received.results)
    assert statuses(agent, 4) == [400, 400, 200]


@pytest.mark.parametrize("held", [False, True])
def test_a_beta_that_sets_an_entitlement_is_never_added(link, provider, held):
    agent = Agent(link, held=held)
    agent.headers["anthropic-beta"] = "a,context-1m-2025-08-07,fast-mode-2026-02-01"
    agent.run("ls", "a")
    agent.headers["anthropic-beta"] = "a"
    agent.step()
    assert provider.last.headers["anthropic-beta"] == "a"


@pytest.mark.parametrize(("status", "error"), [(429, "No."), (400, "You have reached your usage limit."), (402, "No.")])
def test_any_client_error_on_a_request_with_an_added_beta_ends_the_adding(link, provider, status, error):
    agent = Agent(link)
    agent.headers["anthropic-beta"] = "a,costly"
    agent.run("ls", "a")
    agent.headers["anthropic-beta"] = "a"
    refuse(provider, Turn(status=status, error=error), lambda received: "costly" in received.headers["anthropic-beta"])
    assert statuses(agent, 1) == [status]
    link.restart()
    assert statuses(agent, 1) == [200]
    assert come_back(agent, HOUR).headers["anthropic-beta"] == "a"


@pytest.mark.parametrize(
    ("limits", "stops"),
    [
        ({"status": "allowed", "5h-utilization": "0.2", "overage-in-use": "true"}, True),
        ({"status": "allowed", "7d-utilization": "0.5", "representative-claim": "overage"}, True),
        ({"status": "rejected", "5h-utilization": "1.0", "overage-in-use": "true"}, False),
        ({"status": "allowed", "5h-utilization": "0.2", "representative-claim": "five_hour"}, False),
    ],
)
def test_extra_usage_while_the_plan_has_room_stops_new_edits_for_that_login(link, provider, limits, stops):
    provider.headers = {LIMITS + name: value for name, value in limits.items()}
    agent = ClaudeCode(link, login=True)
    agent.run("pytest", build_log())
    assert not warnings(link)
    agent.step()
    assert ("billed as extra usage" in warnings(link)) == stops

    other = ClaudeCode(link, login=True)
    other.extra["model"] = "claude-sonnet-5-6"
    other.run("pytest", build_log())
    sent = other.request()[2]
    other.step()
    assert (json.loads(sent) == provider.last.body) == stops


def test_a_tool_that_is_refused_once_another_model_has_moved_it_goes(link, provider):
    agent = ClaudeCode(link)
    agent.run("pytest", build_log())
    agent.step(Turn("Seen."))
    agent.extra["model"] = "claude-sonnet-4-5"
    agent.history = [part for part in agent.history if part.kind != "thinking"]
    agent.say("Go on.")
    refuse(provider, Turn(status=400), has_tool)
    assert statuses(agent, 4) == [400, 200]
    assert come_back(agent, 1).results == [build_log()]


def test_a_threads_deferred_tool_that_is_refused_fails_two_conversations_and_no_third(link, provider):
    refuse(provider, Turn(status=400), lambda received: b"defer_loading" in received.raw)
    assert [statuses(ClaudeCode(link, held=True), 2) for _ in range(3)] == [[400, 200], [400, 200], [200]]


def test_a_thread_that_holds_a_refused_tool_is_asked_for_again(link, provider):
    agent = ClaudeCode(link, login=True, held=True, betas=INLINE)
    agent.run("pytest", build_log())
    agent.run("ls", "a.py")
    refuse(provider, THIRD_PARTY, has_tool)
    assert statuses(agent, 1) == [400]
    assert link.prepare(*agent.request()).instead.status == 404


def test_an_error_in_the_place_of_a_streams_content_is_a_failure(link, provider):
    agent = Agent(link, RESPONSES)
    agent.run("pytest", build_log())
    for code in ("server_error", "server_error", "invalid_prompt"):
        exchange = link.prepare(*agent.request())
        assert MARKER.search(exchange.body.decode())
        exchange.response.take_event({"type": "response.failed", "response": {"error": {"code": code}}})
        link.engine.finish(exchange, Ending(200))
    agent.step()
    assert provider.last.results == [build_log()]


@pytest.mark.parametrize("extra", [{"speed": "fast"}, {"model": "claude-fable-5-2"}])
def test_what_is_billed_as_extra_with_or_without_us_stops_nothing(link, provider, extra):
    provider.headers = {f"{LIMITS}status": "allowed", f"{LIMITS}overage-in-use": "true"}
    agent = ClaudeCode(link, login=True)
    agent.extra |= extra
    for number in range(3):
        agent.run(f"pytest {number}", build_log(number))
    assert MARKER.search(provider.last.results[-1]) and not warnings(link)


@pytest.mark.parametrize(
    ("headers", "account", "is_barred"),
    [
        ({}, "a", True),
        ({"authorization": "Bearer sk-ant-oat01-renewed"}, "a", True),
        ({}, "b", False),
        ({"host": "gateway.example"}, "a", False),
    ],
    ids=["the same", "a renewed token", "another login", "another host"],
)
def test_what_one_login_or_host_refuses_holds_for_it_alone(link, provider, store, headers, account, is_barred):
    def client(letter):
        agent = ClaudeCode(link, login=True, betas="")
        uuid = f"{letter * 8}-0000-4000-8000-{letter * 12}"
        agent.extra["metadata"] = {"user_id": json.dumps({"device_id": "d", "account_uuid": uuid})}
        return agent

    provider.script.append(THIRD_PARTY)
    assert statuses(client("a"), 1) == [400]
    other = client(account)
    other.headers |= headers
    other.step()
    assert has_tool(provider.last) != is_barred
    assert not [key for key, value in store.scan("") if b"sk-ant" in key.encode() + value]


def test_what_one_key_refuses_does_not_hold_for_another(link, provider):
    provider.script.append(THIRD_PARTY)
    assert statuses(ClaudeCode(link, betas=""), 1) == [400]
    other = ClaudeCode(link, betas="")
    other.headers["x-api-key"] += "2"
    other.step()
    assert has_tool(provider.last)
