"""Transcripts in the form that Claude Code and Codex write."""

import json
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
