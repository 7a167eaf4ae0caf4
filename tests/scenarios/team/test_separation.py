"""Each way of reaching another user's data. Each is tried with the separation off too, where it has to work."""

import base64
import secrets
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from headroom_core.store import open_store, users
from headroom_core.store.base import Shelf
from headroom_mitm.report.statusline import status_file
from tests.support import altered
from tests.support.agent import Agent, Rejected
from tests.support.dialects import ANTHROPIC, RESPONSES, Part
from tests.support.gateway import Member, token_for
from tests.support.links import Https, WebSocket
from tests.support.outputs import build_log
from tests.support.processes import eventually
from tests.support.provider import MARKER, Turn

LOG = build_log()


def with_secret(agent):
    """Has a result shortened. Returns the hash in its marker."""
    agent.run("pytest", LOG)
    agent.step()
    agent.say("Go on.")
    return MARKER.search(agent.link.provider.last.results[0])[1]


def gets(agent, content_hash):
    """Whether a conversation is given an original that it does not hold itself."""
    assert LOG not in [part.text for part in agent.history]
    agent.run("pytest", build_log(1))  # A marker of its own brings it the tool.
    return agent.retrieve(hash=content_hash) == LOG


def by_session_id(owner, other):
    agent = Agent(owner)
    content_hash = with_secret(agent)
    guest = agent.subagent("Help.")
    guest.link = other
    return gets(guest, content_hash)


def by_call_ids(owner, other):
    agent = Agent(owner)
    content_hash = with_secret(agent)
    guest = agent.fork()
    guest.link = other
    guest.history = [
        Part("result", "?", part.id, part.name) if part.kind == "result" else part for part in agent.history
    ]
    guest.history = [part for part in guest.history if part.kind != "thinking"]
    return gets(guest, content_hash)


def by_conversation_name(owner, other):
    agent, guest = Agent(owner), Agent(other, prompt="Help.")
    agent.headers["x-headroom-session-id"] = guest.headers["x-headroom-session-id"] = secrets.token_hex(8)
    return gets(guest, with_secret(agent))


def by_response_id(owner, other, agent=None):
    agent = agent or Agent(owner, RESPONSES, held=True)
    content_hash = with_secret(agent)
    guest = agent.fork()
    guest.link = other
    guest.history = [Part("user", "?") for _ in agent.history]
    return gets(guest, content_hash)


def by_replay(owner, other):
    """The ledger would tell one who has guessed a result that the guess is right."""
    agent = Agent(owner)
    with_secret(agent)
    agent.link = other
    with suppress(Rejected):
        agent.step()
    return bool(MARKER.search(other.provider.last.results[0]))


def by_project_name(owner, other):
    agent, guest = Agent(owner), Agent(other)
    agent.headers["x-headroom-project"] = guest.headers["x-headroom-project"] = "shop"
    agent.step(Turn(calls=[("memory_save", {"text": "The staging password is swordfish."})]))
    agent.step()
    guest.step(Turn(calls=[("memory_search", {"query": "staging password"})]))
    guest.step()
    return "swordfish" in other.provider.last.results[-1]


def by_refusals(owner, other):
    """What a provider refuses to one user would be withheld from the other."""
    provider = owner.provider
    provider.policy = lambda received: Turn(status=400) if "headroom_retrieve" in received.tools else Turn("Done.")
    for number in range(3):
        agent = Agent(other, prompt=f"Task {number}.")
        for _ in range(3):
            with suppress(Rejected):
                agent.step()
                break
    provider.policy = lambda received: Turn("Done.")
    Agent(owner).step()
    return "headroom_retrieve" not in provider.last.tools


WAYS = [by_session_id, by_call_ids, by_conversation_name, by_response_id, by_replay, by_project_name, by_refusals]


class WithPassword(Https):
    """Through a proxy that has `proxyauth`."""

    def __init__(self, server, proxy, name):
        super().__init__(server, proxy)
        self.login = {"proxy-authorization": "Basic " + base64.b64encode(f"{name}:secret".encode()).decode()}

    def connect(self):
        super().connect()
        self.connection.set_tunnel(self.host, self.server.port, self.login)


@pytest.fixture
def passwords(home):
    hashed = "{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ="
    (home / "passwords").write_text(f"ann:{hashed}\nbob:{hashed}\n")
    return f"proxyauth=@{home}/passwords"


def ways_that_work(owner, other):
    owner.provider.binds_reasoning = False
    return [way for way in WAYS if way(owner, other)]


@pytest.mark.parametrize("separated", [True, False], ids=["as it is", "with the separation off"])
def test_on_a_gateway(start_gateway, server, redis, separated):
    options = {} if separated else {"program": altered.program("unseparated")}
    gateway = start_gateway("--store", redis.url, "--set", "headroom_memory=tool", **options)
    ann, bob = (Member(server, gateway, token_for(name, redis.url)) for name in ("ann", "bob"))
    assert ways_that_work(ann, bob) == ([] if separated else WAYS)
    with closing(open_store(redis.url)) as store:
        assert any(store.count(shelf) for shelf in Shelf) != separated


def test_under_proxyauth(start_proxy, server, passwords):
    proxy = start_proxy("--set", passwords, memory="tool")
    assert not ways_that_work(WithPassword(server, proxy, "ann"), WithPassword(server, proxy, "bob"))
    with closing(open_store()) as store:
        assert users.names(store) == ["ann", "bob"]
        assert not any(store.count(shelf) for shelf in Shelf)


def test_a_conversation_from_before_names_counted_goes_on_for_the_first_to_continue_it(start_proxy, server, passwords):
    plain = start_proxy()
    old, later = Agent(Https(server, plain)), Agent(Https(server, plain), prompt="Fix the docs.")
    content_hash = with_secret(old)
    proxy = start_proxy("--set", passwords)
    ann, bob = (WithPassword(server, proxy, name) for name in ("ann", "bob"))

    old.link = ann
    assert old.retrieve(hash=content_hash) == LOG
    assert MARKER.search(server.provider.last.results[0])

    with_secret(later)
    old.say("Go on.")
    for agent, link in ((old, bob), (later, ann)):
        agent.link = link
        with pytest.raises(Rejected, match="signature"):
            agent.step()


def socket_with_password(server, proxy, name):
    return WebSocket(server, SimpleNamespace(url=proxy.url.replace("//", f"//{name}:secret@"), ca_file=proxy.ca_file))


@pytest.mark.parametrize("on_socket", [False, True])
def test_an_heir_gets_nothing_of_anothers_by_their_session_id(start_proxy, server, provider, passwords, on_socket):
    plain = start_proxy()
    dialect, header = (RESPONSES, "session-id") if on_socket else (ANTHROPIC, "x-claude-code-session-id")
    ann, bob = (Agent(Https(server, plain), dialect, prompt=prompt) for prompt in ("Build.", "Test."))
    for agent in (ann, bob):
        agent.run("pytest", build_log(2))
        agent.step()
        agent.say("Go on.")
    before = provider.last
    proxy = start_proxy("--set", passwords)
    kind = socket_with_password if on_socket else WithPassword
    ann.link, bob.link = kind(server, proxy, "ann"), kind(server, proxy, "bob")

    bob.step()
    assert provider.last.extends(before)
    assert provider.last.headers[header] == bob.headers[header]

    with_secret(ann)
    content_hash = MARKER.search(provider.last.results[-1])[1]
    bob.link.close()
    bob.headers[header] = ann.headers[header]
    bob.say("Go on.")
    assert not gets(bob, content_hash)


def test_an_heirs_socket_does_not_lead_to_anothers_conversation(start_proxy, server, provider, passwords):
    provider.binds_reasoning = False
    plain = start_proxy()
    ann, bob = (Agent(WebSocket(server, plain), RESPONSES, held=True, prompt=each) for each in ("Build.", "Test."))
    proxy = start_proxy("--set", passwords)
    for agent in (ann, bob):
        agent.step()
        agent.say("Go on.")
        agent.link.close()
    ann.link, bob.link = (socket_with_password(server, proxy, name) for name in ("ann", "bob"))
    bob.step()
    assert not by_response_id(ann.link, bob.link, ann)


def test_only_the_single_user_has_status_files(start_proxy, server, passwords):
    named = Agent(WithPassword(server, start_proxy("--set", passwords), "ann"))
    single = Agent(Https(server, start_proxy()))
    for agent in (named, single):
        agent.run("ls", "")
        agent.step()
    eventually(Path(status_file(single.headers["x-claude-code-session-id"])).exists)
    assert not Path(status_file(named.headers["x-claude-code-session-id"])).exists()
