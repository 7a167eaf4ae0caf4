"""What a call set out to do, as far as its name and arguments tell."""

from headroom_core.compress.intent.base import Intent
from headroom_core.compress.intent.calls import intent_of

__all__ = ["Intent", "intent_of"]
