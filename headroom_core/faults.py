"""Promise 4: a fault of ours costs savings, never the request or the edits already made."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)


@contextmanager
def contained(consequence: str) -> Iterator[None]:
    """Log an exception with what it costs, and go on after the block."""
    try:
        yield
    except Exception as error:
        # Only the type and the place are logged: the message may quote the request, which may hold secrets.
        place = traceback.extract_tb(error.__traceback__)[-1]
        logger.warning("%s at %s:%s. %s", type(error).__name__, place.filename, place.lineno, consequence)
