"""Transcripts in the form that Claude Code and Codex write."""

import json

from tests.support.dialects import ANTHROPIC
from tests.support.links import Direct
from tests.support.provider import Provider

WHEN = {"timestamp": "2027-01-01T10:00:00.000Z"}


class Transcribing(Direct):
    def __init__(self, dialect=ANTHROPIC):
        super().__init__(Provider())
        self.dialect, self.rows, self.written = dialect, [], 0

    def send(self, path, headers, body):
        answer = self.provider.answer(path, headers, body)
        request, response = json.loads(body), answer.document
        if self.dialect is ANTHROPIC:
            self.rows += [
                {"type": "user", "message": message} | WHEN for message in request["messages"][self.written :]
            ]
            self.rows += [
                {"type": "assistant", "message": response | {"content": [block]}} | WHEN
                for block in response["content"]
            ]
            self.written = len(request["messages"]) + 1
        else:
            items, usage = request["input"] + response["output"], response["usage"]
            details = usage["input_tokens_details"]
            counts = usage | {
                "cached_input_tokens": details["cached_tokens"],
                "cache_write_input_tokens": details["cache_write_tokens"],
            }
            self.rows.append({"type": "turn_context", "payload": {"model": request["model"]}})
            self.rows += [{"type": "response_item", "payload": item} for item in items[self.written :]]
            self.rows.append(
                {"type": "event_msg", "payload": {"type": "token_count", "info": {"last_token_usage": counts}}} | WHEN
            )
            self.written = len(items)
        return 200, True, b"".join(answer.chunks)
