"""A scripted client. Like the real ones, it keeps the originals and resends them."""

import copy
import json
import secrets
from dataclasses import replace

from tests.support.dialects import ANTHROPIC, GEMINI, RESPONSES, Part, decode_events
from tests.support.outputs import build_log
from tests.support.provider import MARKER, Turn, retrieve

SYSTEM = "You are a careful engineer. " * 200
USER_AGENTS = {ANTHROPIC: "claude-cli/2.1.358", RESPONSES: "codex_exec/0.177.4", GEMINI: "GeminiCLI/0.72.0"}
REFUSAL = "Error: No such tool available: {}"


class Rejected(Exception):
    def __init__(self, status, error):
        super().__init__(status, error)
        self.status, self.error = status, error


class Agent:
    def __init__(self, link, dialect=ANTHROPIC, *, cli=None, stream=True, held=False, prompt="Fix the build."):
        """A `cli` survives unknown tools and places its own cache markers. With `held`, the server has the history."""
        self.link, self.dialect, self.stream, self.held = link, dialect, stream, held
        self.cli = dialect in USER_AGENTS if cli is None else cli
        self.headers = {"content-type": "application/json", "x-api-key": "dummy"}
        self.headers["user-agent"] = USER_AGENTS[dialect] if self.cli else "Script/1.0"
        self.system, self.tools, self.extra = SYSTEM, ["Bash", "Read"], {}
        self.cache_lifetime = 300
        self.history = [Part("user", prompt)]
        self.parent, self.on_server, self.context_size = None, 0, 0
        self._new_session()

    def fork(self):
        fork = copy.copy(self)
        fork.history, fork.headers, fork.extra = list(self.history), dict(self.headers), dict(self.extra)
        fork._new_session()
        return fork

    def subagent(self, prompt):
        child = self.fork()
        child.history, child.headers, child.parent = [Part("user", prompt)], dict(self.headers), None
        if self.dialect is ANTHROPIC and self.cli:
            child.headers["x-claude-code-agent-id"] = secrets.token_hex(8)
        return child

    def say(self, text):
        self.history.append(Part("user", text))

    def run(self, command, output, **turn):
        """The model calls the shell, and the result waits to be sent."""
        self.step(Turn(calls=[("Bash", {"command": command})], **turn), outputs=[output])

    def retrieve(self, **arguments):
        """The model asks for an original, and then answers. Returns what it got."""
        asking, answering = Turn(calls=[retrieve(**arguments)]), Turn("Got it.")
        if self.cli:
            self.step(asking)
            self.step(answering)
        else:
            self.step(asking, answering)
        return self.link.provider.last.results[-1]

    def step(self, *turns, outputs=()):
        """Send one request, and take in the response. Returns its parts."""
        self.link.provider.script.extend(turns)
        status, is_stream, content = self.link.send(*self.request())
        document = self.read(status, is_stream, content)
        self.parent, parts, self.context_size = self.dialect.reply(document)
        self.history += parts
        self.on_server, outputs = len(self.history), iter(outputs)
        for call in (part for part in parts if part.kind == "call"):
            known = call.name in self.tools
            assert known or self.cli, f"a script would crash on {call.name}"
            text = next(outputs, "ok") if known else REFUSAL.format(call.name)
            self.history.append(Part("result", text, call.id, call.name, error=not known))
        return parts

    def read(self, status, is_stream, content):
        if not is_stream:
            if status != 200:
                raise Rejected(status, json.loads(content))
            return json.loads(content)
        events = decode_events(content)
        if isinstance(events[-1], dict) and "error" in events[-1]:
            raise Rejected(status, events[-1])
        return self.dialect.assemble(events)

    def request(self):
        continues = self.held and self.parent
        parts = self.history[self.on_server :] if continues else self.history
        if self.cli:
            parts = [*parts[:-1], replace(parts[-1], marked=self.cache_lifetime)]
        path, body = self.dialect.request(self.system, self.tools, parts, self.stream)
        if self.dialect is RESPONSES:
            body |= {"previous_response_id": self.parent} if continues else {"store": self.held}
        elif continues:
            body = {key: value for key, value in body.items() if self.cli or key not in ("system", "tools")}
            body["thread"] = {"type": "continue", "previous_message_id": self.parent}
        elif self.held:
            body["thread"] = {"type": "create"}
        return path, self.headers, json.dumps(body | self.extra, ensure_ascii=False).encode(errors="backslashreplace")

    def _new_session(self):
        if self.cli and self.dialect is not GEMINI:
            self.headers["x-claude-code-session-id" if self.dialect is ANTHROPIC else "session-id"] = secrets.token_hex(
                16
            )


def converse(agent):
    """A shortened result, a retrieval, and a turn that has to extend them."""
    provider = agent.link.provider
    agent.run("pytest", build_log())
    assert agent.retrieve() == build_log()
    before = provider.last
    assert MARKER.search(before.results[0])
    agent.say("Go on.")
    agent.step()
    assert provider.last.extends(before)
