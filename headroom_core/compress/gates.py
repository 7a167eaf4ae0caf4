"""The four gates that every result passes: size, content, marker, tokens.

The same result in the same context gets the same outcome in any process. A fault costs that result's saving only.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

from headroom_core.compress import origins, router, second_look, tokens, wrappers
from headroom_core.compress.breakers import Breakers, CompressorError
from headroom_core.compress.codes import CompressorName, Whole
from headroom_core.compress.context import Context, Outcome
from headroom_core.compress.exclusions import is_excluded
from headroom_core.compress.intent import Intent, intent_of
from headroom_core.compress.kinds.base import TextRun
from headroom_core.compress.marker import marker
from headroom_core.compress.shapes import shape_of

MIN_BYTES = 512
OVERSIZED_CHARS = 2_000_000
"""Up to here the usual compressors are quick enough: they take up to half a second and 40 MB for each million."""
MAX_CHARS = 12_000_000
"""A larger result goes out whole at once."""
MIN_SAVED_TOKENS = 12
MIN_LOSSY_SHARE = 0.1
"""A view that leaves something out may cost a retrieval, so it also has to save this share."""

logger = logging.getLogger(__name__)


class Compressor:
    """The way into this package: it decides on the view of one result at a time."""

    def __init__(self, exclude: Sequence[str] = ()) -> None:
        """`exclude` holds the rules for results that are never edited."""
        self._exclude = tuple(exclude)
        self._breakers = Breakers()

    def shorten(self, text: str, context: Context) -> Outcome:
        """Returns the decision about a result. It never raises, and may be called from several threads."""
        if len(text) < MIN_BYTES and len(text.encode(errors="replace")) < MIN_BYTES:
            return Outcome(None, Whole.TOO_SMALL)
        if len(text) > MAX_CHARS:
            return Outcome(None, Whole.TOO_LARGE)
        try:
            intent = intent_of(context.call)
            wrapped = wrappers.unwrap(text)
            outcome = self._decide(text, wrapped, intent, context)
            return replace(outcome, shape=shape_of(wrapped.text, context.call, intent))
        except CompressorError as error:
            return Outcome(None, Whole.FAULT, (error.name,))
        except Exception as error:
            logger.warning("Shortening raised %s; the result goes out whole.", type(error).__name__)
            return Outcome(None, Whole.FAULT, (CompressorName.GATES,))

    def _decide(self, text: str, wrapped: wrappers.Wrapped, intent: Intent, context: Context) -> Outcome:
        if context.call and is_excluded(self._exclude, context.call, context.history):
            return Outcome(None, Whole.EXCLUDED)
        if len(text) > OVERSIZED_CHARS:
            return _oversized(text, wrapped, origins.intent_behind(intent, context.history), context)
        reason = second_look.reason(intent, context)
        if reason:
            return Outcome(None, reason)

        intent = origins.intent_behind(intent, context.history)
        if intent.excerpts:
            context = replace(context, profile="lossless")
        resting = self._breakers.resting()
        outcome = Outcome(None, Whole.NOTHING_TO_SHORTEN)
        if resting:
            outcome = Outcome(None, Whole.RESTING, tuple(sorted(resting)))
        for draft in router.drafts(_runs(wrapped, intent, context), self._breakers, resting):
            self._breakers.clear(draft.compressors)
            view = wrapped.around(draft.texts)
            # A wrapper that the user pasted is their own text, bookkeeping and all.
            if view == text or not (context.call or draft.compressors):
                break
            outcome = _counted(text, view, draft)
            if outcome.view is not None:
                break
        return outcome


def _oversized(text: str, wrapped: wrappers.Wrapped, intent: Intent, context: Context) -> Outcome:
    """Returns the outcome for a result that fits no window, so that a second look at all of it would not help."""
    if context.call is None or context.profile == "lossless" or intent.shows_source or intent.diffs:
        return Outcome(None, Whole.TOO_LARGE)
    draft = router.oversized_draft(_runs(wrapped, intent, context))
    return _counted(text, wrapped.around(draft.texts), draft)


def _runs(wrapped: wrappers.Wrapped, intent: Intent, context: Context) -> list[TextRun]:
    return [TextRun(output.text, output.first_line, intent, context) for output in wrapped.outputs]


def _counted(original: str, view: str, draft: router.Draft) -> Outcome:
    """Returns the outcome of the last two gates: the view with its marker, if it then has clearly fewer tokens."""
    if draft.lossy:
        view += "\n" + marker(original)
    names = draft.compressors or (CompressorName.WRAPPER,)
    before, after = tokens.count_both(original, view)
    saved = before - after
    if saved < MIN_SAVED_TOKENS or (draft.lossy and saved < before * MIN_LOSSY_SHARE):
        return Outcome(None, Whole.TOO_LITTLE_GAIN, names)
    return Outcome(view, "", names, draft.lossy, draft.abridged, draft.targets, before, after)
