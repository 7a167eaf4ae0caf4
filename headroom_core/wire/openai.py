"""What OpenAI's two shapes have in common."""

import re

from headroom_core.wire.reply import Json, Usage, count_in
from headroom_core.wire.shape import Envelope, Warmth, Wire
from headroom_core.wire.spans import dumps
from headroom_core.wire.splice import Edit, append

# From GPT-5.6 on the key no longer routes a request; it only keeps caches apart.
_ROUTES_BY_KEY = re.compile(r"o\d|gpt-4|gpt-5(\.[0-5])?(-|$)")


class OpenAI(Wire):
    beta_header = "openai-beta"

    def cache_lifetime(self, envelope: Envelope) -> tuple[int, bool]:
        long = envelope.fields.members("prompt_cache_options").text("ttl") == "12h"
        return 12 * 3600 if long else 1800, long

    def keep_warm(self, path: str, sent: Envelope, warmth: Warmth) -> list[Edit]:
        # Azure's dated deployment paths refuse parameters that are newer than their date.
        if "prompt_cache_key" in sent.fields or not _ROUTES_BY_KEY.match(sent.model) or "/deployments/" in path:
            return []
        return [append(sent.root, b'"prompt_cache_key":' + dumps(warmth.key))]


def usage_of(counts: Json, input_key: str, output_key: str) -> Usage:
    read, written = (count_in(counts, f"{input_key}_details", key) for key in ("cached_tokens", "cache_write_tokens"))
    return Usage(count_in(counts, input_key) - read - written, read, written, output=count_in(counts, output_key))


def server_error(message: str) -> Json:
    return {"error": {"message": message, "type": "server_error", "param": None, "code": "server_error"}}
