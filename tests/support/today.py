"""Scripted clients that look as Claude Code and Codex do with current models, and work for them to do."""

import json

from tests.support.agent import Agent, Rejected
from tests.support.dialects import ANTHROPIC, HOUR, RESPONSES
from tests.support.outputs import source
from tests.support.provider import Turn

BY_NAME = "mid-conversation-tool-changes-2026-07-01"
INLINE = "inline-tools-2026-09-15"
API_KEY = "sk-ant-api03-dummy"


class Resending(Agent):
    """When the server has lost the history, it sends all of it."""

    def step(self, *turns, outputs=()):
        try:
            return super().step(*turns, outputs=outputs)
        except Rejected as rejection:
            if "_not_found" not in json.dumps(rejection.error):
                raise
        self.parent = None
        return super().step(outputs=outputs)


class ClaudeCode(Resending):
    def __init__(self, link, *, login=False, betas=BY_NAME, **options):
        super().__init__(link, ANTHROPIC, **options)
        self.extra = {"model": "claude-opus-5-6"}
        self.headers |= {"anthropic-beta": betas, "x-api-key": API_KEY}
        if login:
            del self.headers["x-api-key"]
            self.headers["authorization"] = "Bearer sk-ant-oat01-dummy"
            self.cache_lifetime = HOUR


class Codex(Resending):
    """Its tools are the first item of its history."""

    def __init__(self, link, **options):
        super().__init__(link, RESPONSES, **options)
        link.provider.binds_reasoning = False

    def request(self):
        path, headers, raw = super().request()
        body = json.loads(raw)
        functions = {"type": "namespace", "name": "functions", "tools": body.pop("tools")}
        if "previous_response_id" not in body:
            body["input"].insert(0, {"type": "additional_tools", "role": "developer", "tools": [functions]})
        return path, headers, json.dumps(body).encode()


def module(number):
    """About 4,000 tokens of source."""
    return source(number, 130)


def work(agent, files=30, first=0):
    """The agent reads files, and finishes its turn."""
    for number in range(first, first + files):
        agent.run(f"cat m{number}.py", module(number))
    agent.step(Turn(f"Read up to {first + files}."))
    return agent


def come_back(agent, seconds, *turns):
    """After a pause the user writes again. Returns what the provider received."""
    agent.link.wait(seconds)
    agent.say("Go on.")
    agent.step(*turns)
    return agent.link.provider.last
