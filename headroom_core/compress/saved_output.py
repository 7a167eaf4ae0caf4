"""Claude Code saves a result that is too large to a file, which the agent then reads. It is still that result."""

import re

from headroom_core.compress.context import Context
from headroom_core.compress.intent import Intent

_NOTICE = re.compile(r"<persisted-output>\n.{0,100}? saved to: (.+)")


def intent_behind(intent: Intent, context: Context) -> Intent:
    """`intent`, or if it reads a saved result, that of the call which produced it."""
    for seen in reversed(context.history if len(intent.files) == 1 else ()):
        if (notice := _NOTICE.match(seen.text)) and notice[1] == intent.files[0]:
            return seen.intent
    return intent
