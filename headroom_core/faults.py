"""Promise 4: a fault of ours costs savings, never the request or the edits already made."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)

_traced: set[tuple[str, int | None]] = set()
"""The places whose faults have been logged with all their frames."""


@contextmanager
def contained(consequence: str) -> Iterator[None]:
    """Log an exception with what it costs, and go on after the block.

    The first fault at each place comes with its frames, for a bug report. Its message is never logged: that may quote
    the request, which may hold secrets.
    """
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = (frames[-1].filename, frames[-1].lineno)
        trace = "" if place in _traced else "\n" + "".join(frames.format()).rstrip()
        _traced.add(place)
        logger.warning("%s at %s:%s. %s%s", type(error).__name__, *place, consequence, trace)
