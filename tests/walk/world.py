"""Where a walk takes place: two proxies on one store before one provider, and a second provider that is used directly.

Each branch of a conversation is played to both providers in step, so the true saving is the difference of two bills.
"""

import copy
import logging
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import formatdate

from headroom_core import open_store
from headroom_core.exchange import Ending
from tests.support.agent import Agent, Rejected
from tests.support.dialects import ANTHROPIC, ASSISTANT, CHAT
from tests.support.links import Direct, InProcess
from tests.support.provider import Provider
from tests.support.today import API_KEY, BY_NAME, INLINE, ClaudeCode, Codex
from tests.walk.promises import Broken, Witness


def script(link):
    agent = Agent(link, cli=False)
    agent.headers["x-api-key"] = API_KEY
    agent.extra["model"] = "claude-opus-5-6"
    return agent


CLIENTS = {
    "claude, key": ClaudeCode,
    "claude, key, inline": lambda link: ClaudeCode(link, betas=INLINE),
    "claude, login": lambda link: ClaudeCode(link, login=True),
    "claude, thread": lambda link: ClaudeCode(link, login=True, held=True, betas=BY_NAME),
    "claude, thread, inline": lambda link: ClaudeCode(link, login=True, held=True, betas=INLINE),
    "codex": Codex,
    "codex, socket": lambda link: Codex(link, held=True),
    "script": script,
    "script, chat": lambda link: Agent(link, CHAT, cli=False),
}


class Clock:
    """Time passes only when the walk says so, however slow the machine."""

    now = 1_799_000_000.0

    def __call__(self):
        return self.now


class Proxy(InProcess):
    """One whose clock may be behind, and which may hear less of a response than the client does."""

    behind = 0
    mishap = None

    def restart(self, **settings):
        super().restart(**settings)
        self.engine.clock = lambda: self.provider.clock() - self.behind

    def send(self, path, headers, body):
        self.provider.headers = {"date": formatdate(self.provider.clock(), usegmt=True)}
        return super().send(path, headers, body)

    def _take(self, reader, is_stream, content):
        if self.mishap == "cut":
            super()._take(reader, is_stream, content[: content.rindex(b"event:")])
            return content
        return super()._take(reader, is_stream, content)

    def _finish(self, exchange, ending, path, headers):
        if self.mishap == "kill" and ending.status == 200:
            self.restart()
        elif self.mishap == "abort" and ending.status == 200:
            super()._finish(exchange, Ending(0), path, headers)
        else:
            super()._finish(exchange, ending, path, headers)


@dataclass(eq=False)
class Branch:
    """One agent, as it goes through a proxy and as it goes direct."""

    proxied: Agent
    direct: Agent
    family: object
    """Forks of one conversation have the same."""
    last: object = None
    """What the provider received for its latest request through a proxy."""

    def __iter__(self):
        return iter((self.proxied, self.direct))

    @property
    def is_idle(self):
        return self.proxied.history[-1].kind in ASSISTANT

    def say(self, text):
        for agent in self:
            agent.say(text)

    def resend_whole(self):
        for agent in self:
            agent.parent = None

    def fork(self, *, same_session):
        forks = [agent.fork() for agent in self]
        for fork, agent in zip(forks, self, strict=True):
            fork.parent = None
            if same_session:
                fork.headers = dict(agent.headers)
        return Branch(*forks, self.family, self.last)


class World:
    def __init__(self, folder, client):
        self.clock = Clock()
        self.provider = Provider(remembers=4)
        self.direct = Provider(remembers=1)
        for provider in (self.provider, self.direct):
            provider.clock = self.clock
            provider.binds_reasoning = False
        self.proxies = [Proxy(self.provider, open_store(f"sqlite://{folder}/store.db")) for _ in range(2)]
        self.store = self.proxies[0].store
        first = Branch(CLIENTS[client](self.proxies[0]), CLIENTS[client](Direct(self.direct)), object())
        self.branches = [first]
        self.is_claude = first.proxied.dialect is ANTHROPIC
        self.tally = Counter()
        self.witness = Witness(self.provider, self.tally)

    def close(self):
        for proxy in self.proxies:
            proxy.store.close()

    def wait(self, seconds):
        """Let time pass, and have each proxy make the refreshes that fall due."""
        end = self.clock.now + seconds
        while due := [proxy for proxy in self.proxies if (proxy.schedule.next_due or end) < end]:
            proxy = min(due, key=lambda each: each.schedule.next_due)
            self.provider.received.clear()
            proxy.wait(max(proxy.schedule.next_due - self.clock.now, 0))
            self.witness.saw_own_requests(self.provider.received)
        self.clock.now = end

    def step(self, branch, *turns, outputs=(), only_proxied=False, mishap=None):
        """One request to each provider. The model's last turn is all that the direct one gets."""
        self.clock.now += 1
        if not only_proxied:
            self.direct.script.clear()
            with suppress(Rejected):
                _step(branch.direct, turns[-1:], outputs, keeps_response=mishap != "abort")
        agent = branch.proxied
        proxy = agent.link
        asked = self.witness.before(branch)
        self.provider.script.clear()
        proxy.mishap = mishap
        try:
            _step(agent, turns, outputs, keeps_response=mishap != "abort")
        except Rejected as rejection:
            if rejection.status != turns[0].status or self.provider.refusals:
                raise Broken(f"a request was rejected: {rejection.error}") from None
        finally:
            proxy.mishap = None
        rounds = list(self.provider.received)[-len(turns) :]
        self.witness.after(asked, rounds, proxy.exchange, turns[0].status, was_kept=mishap != "abort")
        branch.last = self.provider.last


def _step(agent, turns, outputs, *, keeps_response):
    if not keeps_response:
        agent.parent = None
        agent = copy.copy(agent)
        agent.history = list(agent.history)
    agent.step(*turns, outputs=outputs)


@contextmanager
def watching_for_faults():
    """The engine hides its own faults from a client, and logs them."""

    class Handler(logging.Handler):
        def emit(self, record):
            if record.name == "headroom_core.faults":
                faults.append(record.getMessage())

    faults = []
    handler = Handler()
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
    if faults:
        raise Broken(f"the engine had a fault: {faults[0]}")
