"""What OpenAI's two shapes have in common."""

import re
from collections.abc import Sequence

from headroom_core.wire.reply import Json, Usage, count_in
from headroom_core.wire.shape import TWELVE_HOURS, UNKNOWN_LIFETIME, CacheHints, Envelope, Item, Lifetime, Wire
from headroom_core.wire.spans import dumps
from headroom_core.wire.splice import Edit, append

UP_TO_AN_HOUR = Lifetime(3600)
"""The 30 minutes that OpenAI states are a minimum. Hits are common for an hour, and rare after that."""
FAST_TIERS = ("priority", "fast")

_OWN_MODEL = re.compile(r"(openai/)?(o\d|gpt-\d|codex)")
# From GPT-5.6 on the key no longer routes a request; it only keeps caches apart.
_ROUTES_BY_KEY = re.compile(r"o\d|gpt-4|gpt-5(\.[0-5])?(-|$)")


class OpenAI(Wire):
    beta_header = "openai-beta"
    max_tools = 128
    counts_as_we_do = True

    def cache_lifetime(self, envelope: Envelope, items: Sequence[Item]) -> Lifetime:
        if envelope.fields.members("prompt_cache_options").text("ttl") == "12h":
            return TWELVE_HOURS
        if _OWN_MODEL.match(envelope.model) and envelope.fields.text("prompt_cache_retention") != "24h":
            return UP_TO_AN_HOUR
        return UNKNOWN_LIFETIME

    def cache_hints(self, path: str, sent: Envelope, items: Sequence[Item], hints: CacheHints) -> list[Edit]:
        # Azure's dated deployment paths refuse parameters that are newer than their date.
        if "prompt_cache_key" in sent.fields or not _ROUTES_BY_KEY.match(sent.model) or "/deployments/" in path:
            return []
        return [append(sent.root, b'"prompt_cache_key":' + dumps(hints.key))]


def usage_of(counts: Json, input_key: str, output_key: str) -> Usage:
    """A usage object, whose cached and written tokens are parts of its input."""
    details = f"{input_key}_details"
    read = count_in(counts, details, "cached_tokens")
    written = count_in(counts, details, "cache_write_tokens")
    written_long = count_in(counts, details, "cache_write_tokens_details", "ttl_12h_tokens")
    return Usage(
        uncached=count_in(counts, input_key) - read - written,
        read=read,
        written=written - written_long,
        written_long=written_long,
        output=count_in(counts, output_key),
    )


def server_error(message: str) -> Json:
    """The body of a server error."""
    return {"error": {"message": message, "type": "server_error", "param": None, "code": "server_error"}}
