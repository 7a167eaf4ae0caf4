import gzip
import json
import re
import stat

import pytest

from headroom_core.conversation import housekeeping, keys
from headroom_core.store import users
from headroom_core.store.base import Shelf
from tests.scenarios.engine.test_upgrade import RELEASES
from tests.support.agent import Agent, Rejected
from tests.support.audits import HOSTILE, assert_shows_what_was_received, eventful, session_of
from tests.support.dialects import CHAT, HOUR
from tests.support.links import InProcess
from tests.support.outputs import build_log, records
from tests.support.provider import Turn
from tests.support.today import ClaudeCode, Codex, work


@pytest.fixture
def events(headroom):
    return lambda name="last": json.loads(headroom("audit", name, "--json").stdout)["events"]


@pytest.mark.parametrize("client", [ClaudeCode, Codex])
@pytest.mark.parametrize("held", [False, True])
def test_it_shows_exactly_what_the_provider_received(headroom, link, provider, client, held):
    agent = eventful(client(link, held=held))
    originals = [part.text for part in agent.history if part.kind == "result"]
    assert_shows_what_was_received(headroom, provider, originals)


def test_it_opens_with_one_line_and_tells_the_rest_in_order(headroom, link, events):
    eventful(ClaudeCode(link))
    first, whose, *_ = headroom("audit", "last").stdout.split("\n")
    assert re.fullmatch(
        r"1 of 2 edits left something out; 1 trim took \d+ old results and reasoning; the model asked for 1 original\.",
        first,
    )
    assert "claude-code · API key" in whose
    topics = [event["topic"] for event in events()]
    assert list(dict.fromkeys(topics)) == [
        "omission",
        "addition",
        "reformatting",
        "retrieval",
        "refresh",
        "miss",
        "trim",
    ]
    brief = headroom("audit", "last", "--brief").stdout
    assert re.search(r"Cache refresh · hit, [\d,]+ tokens read, \$0\.0\d", brief)
    assert re.search(r"Cache expired in a break · [\d,]+ tokens", brief)
    assert re.search(r"headroom_retrieve: .*190-.* answered with \d+ tokens, from Bash: pytest -v\n", brief)
    assert "PASSED" not in brief


def test_a_trim_shows_the_reasoning_that_went(headroom, link, provider):
    agent = eventful(ClaudeCode(link))
    assert "thinking" not in [part.kind for part in provider.last.parts]
    thoughts = sum(part.kind == "thinking" for part in agent.history) - 1
    assert headroom("audit", "last").stdout.count("│ Hm.\n") == thoughts


def test_a_hidden_rounds_answer_is_shown(link, events):
    agent = Agent(link, CHAT)
    agent.run("pytest", build_log())
    answer = agent.retrieve(lines="3-4")
    (retrieval,) = [event for event in events() if event["topic"] == "retrieval"]
    assert retrieval["changes"][0]["sent"] == answer
    assert '"lines":"3-4"' in retrieval["title"]


def test_an_edit_is_shown_once_and_only_if_the_model_saw_it(link, events):
    agent = ClaudeCode(link)
    agent.run("pytest", build_log())
    with pytest.raises(Rejected):
        agent.step(Turn(status=529))
    assert events() == []
    link.send(*agent.request())  # The client gives up on this response, and asks again.
    agent.step()
    assert [event["topic"] for event in events()].count("omission") == 1


def test_a_subagents_edits_are_in_its_parents_audit(link, events):
    agent = ClaudeCode(link)
    agent.run("ls", "a.py")
    child = agent.subagent("Look into it.")
    child.run("curl shop", records())
    child.step()
    heir = agent.fork()  # Some subagents go on from their parent's history.
    heir.headers = agent.headers | {"x-claude-code-agent-id": "heir"}
    heir.step()
    agent.run("curl mall", records(1))
    agent.step()
    whose = [(event.get("agent"), event["title"]) for event in events()]
    assert whose == [("subagent 1", "Bash: curl shop"), (None, "Bash: curl mall")]


def test_a_session_is_found_by_its_id_or_the_start_of_that(headroom, link, events):
    for name, command in {"abcdef01-1": "pytest one", "abcdef01-12": "pytest two", "ABCDEF02": "pytest three"}.items():
        agent = ClaudeCode(link)
        agent.headers["x-claude-code-session-id"] = name
        agent.run(command, build_log())
        agent.step()
    titles = {name: events(name)[0]["title"] for name in ("abcdef01-1", "abcdef01-12", "Abcdef02", "last")}
    assert [title.split()[-1] for title in titles.values()] == ["one", "two", "three", "three"]
    assert "2 sessions begin with" in headroom("audit", "abcdef01", check=False).stderr
    assert "No session's id begins" in headroom("audit", "99", check=False).stderr
    assert re.findall(r"(\S+) +claude-code +2 +1 +1 +0\n", headroom("audit").stdout) == [
        "ABCDEF02",
        "abcdef01-12",
        "abcdef01-1",
    ]


def test_one_id_from_two_clients_or_users_is_several_sessions(headroom, link, provider, store):
    users.enrol(store, "alice")
    agents = [ClaudeCode(link), Codex(link), Codex(InProcess(provider, users.of_user(store, "alice")))]
    for number, agent in enumerate(agents):
        agent.headers |= {"session-id": "abcdef01", "x-claude-code-session-id": "abcdef01"}
        agent.run(f"pytest {number}", build_log())
        agent.step()
    assert "3 sessions begin with" in headroom("audit", "abcdef01", check=False).stderr
    assert re.findall(r"pytest \d", headroom("audit", "claude-code/abc", "--brief").stdout) == ["pytest 0"]
    assert re.findall(r"pytest \d", headroom("audit", "abc", "--user", "alice", "--brief").stdout) == ["pytest 2"]


def test_a_damaged_record_costs_only_itself(headroom, link, store):
    ClaudeCode(link).step()
    store.write(put={keys.new_usage(1.0): b"{", keys.new_usage(2.0): b"\xff"})
    assert "1 request" in headroom("audit", "last").stdout


def test_a_refresh_does_not_make_its_session_the_last(headroom, link):
    work(ClaudeCode(link), files=10)
    later = ClaudeCode(link, login=True)
    later.step()
    link.wait(HOUR)
    assert link.manifest.refresh
    assert session_of(later) in headroom("audit", "last").stdout


def test_hostile_text_cannot_drive_the_terminal_or_pass_for_ours(headroom, link):
    agent = ClaudeCode(link)
    agent.run(f"pytest {HOSTILE}", f"{build_log()}\n{HOSTILE}")
    agent.step()
    shown = headroom("audit", "last").stdout
    assert all(each.isprintable() for each in shown.replace("\n", ""))
    assert r"\x1b]0;" in shown
    assert not re.search(r"^─── forged", shown, re.M)


def test_a_purge_erases_the_texts_and_leaves_the_counts(headroom, link, store):
    agent = ClaudeCode(link)
    agent.run("curl secret-host", records())
    agent.step()
    assert "Item 7" in headroom("audit", "last").stdout
    assert not any(b"secret-host" in value for _, value in store.scan(Shelf.USAGE))
    headroom("purge")
    shown = headroom("audit", "last").stdout
    assert shown.startswith("0 of 1 edit left something out.") and "not in the store" in shown
    assert "Item 7" not in shown and "secret-host" not in shown


def test_the_texts_are_evicted_with_their_conversation(link, store, provider):
    eventful(ClaudeCode(link))
    assert store.count(f"{Shelf.ORIGINALS}audit/")
    housekeeping.keep_under(store, 1, provider.clock() + 48 * HOUR)
    assert not store.count(f"{Shelf.ORIGINALS}audit/")


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_store_of_an_earlier_release_has_its_counts_without_the_texts(headroom, store, release):
    recorded = json.loads(gzip.decompress(release.read_bytes()))
    store.write(put={key: value.encode() for key, value in recorded["store"].items()})
    names = re.findall(r"\d\d:\d\d +(\S+)", headroom("audit").stdout)
    shown = "".join(headroom("audit", name).stdout for name in names)
    assert re.search(r"[1-9] of \d+ edits? left something out", shown) and "from before audits" in shown
    assert "headroom show" in shown
    headroom("audit", "last", "--html", "audit.html")


def test_the_page_is_for_its_owner_only(headroom, link, home):
    ClaudeCode(link).step()
    headroom("audit", "last", "--html", "audit.html")
    assert stat.S_IMODE((home / "audit.html").stat().st_mode) == 0o600


def test_an_empty_store_says_what_to_do(headroom):
    assert "headroom run" in headroom("audit").stdout
    assert "headroom run" in headroom("audit", "last", check=False).stderr
