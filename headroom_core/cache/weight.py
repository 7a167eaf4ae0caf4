"""About how many tokens a history item takes. An image counts by its pixels, not by its base64."""

import base64
import io
import math
import re
from typing import Any

import imagesize

from headroom_core.compress import tokens
from headroom_core.wire.shape import Item

PIXELS_PER_TOKEN = 750
LARGEST_IMAGE_TOKENS = 1600  # Providers scale larger ones down.
UNREAD_KEYS = frozenset(
    {"type", "role", "id", "call_id", "tool_use_id", "tool_call_id", "cache_control"}
    | {"signature", "thoughtSignature", "encrypted_content", "internal_chat_message_metadata_passthrough"}
)
_BASE64 = re.compile(r"(?:data:[\w/+.-]+;base64,)?([A-Za-z0-9+/]{64,}+=*)")


def item_tokens(item: Item) -> int:
    if item.tokens is None:
        item.tokens = _tokens(item.node.value, "")
    return item.tokens


def _tokens(value: Any, key: str) -> int:
    if isinstance(value, dict):
        return sum(_tokens(member, name) for name, member in value.items() if name not in UNREAD_KEYS)
    if isinstance(value, list):
        return sum(_tokens(member, key) for member in value)
    if key in ("data", "url", "image_url") and (encoded := _BASE64.fullmatch(str(value))):
        return _image_tokens(encoded[1])
    return tokens.count(str(value))


def _image_tokens(encoded: str) -> int:
    try:
        width, height = imagesize.get(io.BytesIO(base64.b64decode(encoded)))
    except ValueError:
        return LARGEST_IMAGE_TOKENS
    return (
        min(math.ceil(width * height / PIXELS_PER_TOKEN), LARGEST_IMAGE_TOKENS) if width > 0 else LARGEST_IMAGE_TOKENS
    )
