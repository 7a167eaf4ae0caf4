"""The one hash function: 24 hex digits of BLAKE3."""

from typing import Any

import orjson
from blake3 import blake3


def digest(data: bytes | memoryview) -> str:
    return blake3(data).hexdigest(12)


def fingerprint(*values: Any) -> str:
    """A digest of JSON values that ignores their formatting and key order."""
    return digest(orjson.dumps(values, option=orjson.OPT_SORT_KEYS))
