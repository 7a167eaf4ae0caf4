"""Transcripts in the form that Claude Code and Codex write."""

import json
import time
import uuid
from collections import Counter
from datetime import UTC, datetime

from tests.support.dialects import ANTHROPIC
from tests.support.links import Direct
from tests.support.provider import Provider

FOLDER = "/projects/shop"


class Transcribing(Direct):
    """A direct link that writes down one agent's conversation, on the provider's clock."""

    def __init__(self, dialect=ANTHROPIC, provider=None, folder=FOLDER):
        super().__init__(provider or Provider())
        self.dialect = dialect
        self.session = str(uuid.uuid4())
        self.rows = []
        self.about = {"sessionId": self.session, "cwd": folder}
        """What Claude Code puts in every row."""
        self._written = 0
        self._total = Counter()
        if dialect is not ANTHROPIC:
            self._write("session_meta", payload={"id": self.session, "cwd": folder})

    @property
    def data(self):
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in self.rows).encode()

    def send(self, path, headers, body):
        answer = self.provider.answer(path, headers, body)
        write = self._write_as_claude_code if self.dialect is ANTHROPIC else self._write_as_codex
        write(json.loads(body), answer.document)
        return 200, True, b"".join(answer.chunks)

    def _write(self, kind, **fields):
        when = datetime.fromtimestamp(self.provider.clock(), UTC).isoformat()
        self.rows.append({"type": kind, **fields, "timestamp": when})

    def _write_as_claude_code(self, request, response):
        for message in request["messages"][self._written :]:
            blocks = [{key: block[key] for key in block if key != "cache_control"} for block in message["content"]]
            self._write("user", message=message | {"content": blocks}, **self.about)
        for block in response["content"]:
            self._write("assistant", message=response | {"content": [block]}, **self.about)
        self._written = len(request["messages"]) + 1

    def _write_as_codex(self, request, response):
        items = request["input"] + response["output"]
        usage = response["usage"]
        counts = {
            "input_tokens": usage["input_tokens"],
            "cached_input_tokens": usage["input_tokens_details"]["cached_tokens"],
            "cache_write_input_tokens": usage["input_tokens_details"]["cache_write_tokens"],
            "output_tokens": usage["output_tokens"],
        }
        self._total.update(counts)
        self._write("turn_context", payload={"model": request["model"]})
        for item in items[self._written :]:
            self._write("response_item", payload=item)
        info = {"last_token_usage": counts, "total_token_usage": dict(self._total)}
        self._write("event_msg", payload={"type": "token_count", "info": info})
        self._written = len(items)


class Sized:
    """A transcript of today's Claude Code, written from sizes. A word of its opening is a token."""

    def __init__(self, tools=None, skills=None, *, login=True, subagent="", session="", start=None, instructions=0):
        """`tools` and `skills` give the tokens of each."""
        self.about = {"sessionId": session or str(uuid.uuid4()), "cwd": FOLDER, "version": "2.1.358"}
        self.about |= {"isSidechain": True, "agentId": subagent} if subagent else {}
        self.model = "claude-opus-5-6"
        self.lifetime = 3600 if login and not subagent else 300
        self.now = start or time.time() - 3600
        self.rows = [{"type": "api-request-route", "credential": "login" if login else "key"}]
        tools = [{"name": name, "description": "word " * size} for name, size in (tools or {"Bash": 2000}).items()]
        listing = "\n".join(f"- {name}: {'word ' * size}" for name, size in (skills or {}).items())
        system = [f"These skills are available for use with the Skill tool:\n\n{listing}", "word " * 2000]
        system += [f"Contents of {FOLDER}/CLAUDE.md (yours):\n{'word ' * instructions}"]
        self._write("api-request-shape", shape={"tools": tools, "system": system})
        self.size = json.dumps([tools, system]).count("word ") + 100
        self.cached = 0
        self._last_request = self.now

    def task(self, *calls, steps=3, growth=200, prompt="Go.", result="Fine.", **row):
        """The user writes, and the model calls these tools and then the shell."""
        self._write("user", message={"role": "user", "content": prompt}, **{"promptSource": "typed"} | row)
        for call in [*calls, *["Bash"] * steps]:
            name, arguments = (call, {}) if isinstance(call, str) else call
            key = f"toolu_{uuid.uuid4().hex}"
            self.respond({"type": "tool_use", "id": key, "name": name, "input": arguments})
            block = {"type": "tool_result", "tool_use_id": key, "content": result}
            self._write("user", message={"role": "user", "content": [block]})
            self.size += growth
        self.respond({"type": "text", "text": "Done."})
        return self

    def respond(self, block):
        read = self.cached if self.now - self._last_request <= self.lifetime else 0
        written = {"ephemeral_1h_input_tokens": (self.size - read) * (self.lifetime > 300)}
        usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": self.size - read, "output_tokens": 100}
        message = {"id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "model": self.model, "content": [block]}
        self._write("assistant", message=message | {"usage": usage | {"cache_creation": written}})
        self.cached = self.size
        self.size += 100
        self._last_request = self.now
        self.now += 5

    def suggest(self):
        """A prompt suggestion leaves nothing but the last reply in the cache."""
        self.cached = self.size
        return self

    def step_away(self):
        self._write("system", subtype="away_summary")
        return self

    def compact(self, summary, size):
        self._write("system", subtype="compact_boundary")
        self._write("user", message={"role": "user", "content": "text" * summary}, isCompactSummary=True)
        self.size, self.cached = size, 0
        return self

    def save(self, home):
        name = self.about["sessionId"] + (f"/subagents/{self.about['agentId']}" if "agentId" in self.about else "")
        path = home / f".claude/projects/shop/{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(row) + "\n" for row in self.rows))
        return path

    def _write(self, kind, **fields):
        when = datetime.fromtimestamp(self.now, UTC).isoformat()
        self.rows.append({"type": kind, **fields, **self.about, "timestamp": when})
