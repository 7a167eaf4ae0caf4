"""The four gates that every result passes: size, content, marker, tokens.

The same result in the same context gets the same outcome in any process. A fault costs that result's saving only.
"""

import dataclasses
import logging
from collections.abc import Sequence
from fnmatch import fnmatchcase

from headroom_core.compress import router, saved_output, second_look, tokens, wrappers
from headroom_core.compress.breakers import Breakers, CompressorError
from headroom_core.compress.context import Context, Outcome
from headroom_core.compress.intent import Intent, intent_of
from headroom_core.compress.kinds.base import Run
from headroom_core.compress.marker import marker
from headroom_core.compress.shapes import shape, shape_of

__all__ = ["MIN_BYTES", "Compressor", "shape"]

MIN_BYTES = 512
MIN_SAVED_TOKENS = 12
MIN_LOSSY_SHARE = 0.1
"""A view that leaves something out may cost a retrieval, so it also has to save this share."""

logger = logging.getLogger(__name__)


class Compressor:
    def __init__(self, exclude: Sequence[str] = ()) -> None:
        """`exclude` holds the names, or globs, of tools whose results are never edited."""
        self._exclude = tuple(exclude)
        self._breakers = Breakers()

    def shorten(self, text: str, context: Context) -> Outcome:
        """Never raises, and may be called from several threads."""
        if len(text) < MIN_BYTES and len(text.encode(errors="replace")) < MIN_BYTES:
            return Outcome(None, "too small")
        try:
            intent, wrapped = intent_of(context.call), wrappers.unwrap(text)
            try:
                outcome = self._decide(text, wrapped, intent, context)
            except CompressorError as error:
                outcome = Outcome(None, "compressor failed", (error.name,))
            return dataclasses.replace(outcome, shape=shape_of(wrapped.output, context.call, intent))
        except Exception as error:
            logger.warning("Shortening raised %s; the result goes out whole.", type(error).__name__)
            return Outcome(None, "compressor failed", ("gates",))

    def _decide(self, text: str, wrapped: wrappers.Wrapped, intent: Intent, context: Context) -> Outcome:
        if context.call and any(fnmatchcase(context.call.name, glob) for glob in self._exclude):
            return Outcome(None, "excluded")
        if reason := second_look.reason(intent, context):
            return Outcome(None, reason)

        resting = self._breakers.resting()
        run = Run(wrapped.output, wrapped.first_line, saved_output.intent_behind(intent, context), context)
        refused = None
        for draft in router.drafts(run, self._breakers, resting):
            self._breakers.clear(draft.compressors)
            view = wrapped.around(draft.text) if context.call or draft.compressors else text
            if view == text:
                break
            view += "\n" + marker(text) if draft.lossy else ""
            names = draft.compressors or ("wrapper",)
            before, after = tokens.count_both(text, view)
            if before - after >= max(MIN_SAVED_TOKENS, before * MIN_LOSSY_SHARE * draft.lossy):
                return Outcome(view, "", names, draft.lossy, draft.abridged, draft.targets, before, after)
            refused = Outcome(None, "token gate", names)
        if refused:
            return refused
        return Outcome(None, "breaker open" if resting else "nothing to shorten", tuple(sorted(resting)))
