"""JSON and JSON Lines, whole or cut off."""

from headroom_core.compress.kinds.json.documents import DOCUMENTS
from headroom_core.compress.kinds.json.fragments import FRAGMENTS

__all__ = ["DOCUMENTS", "FRAGMENTS"]
