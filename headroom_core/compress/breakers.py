"""A circuit breaker per compressor: one that keeps raising is rested, and the others carry on."""

import logging
import threading
import time
from collections.abc import Callable

FAILURES = 3
"""In a row."""
REST_SECONDS = 300

logger = logging.getLogger(__name__)


class CompressorError(Exception):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


class Breakers:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._failures: dict[str, tuple[int, float]] = {}
        """How many in a row, and when the last was."""

    def resting(self) -> frozenset[str]:
        """After its rest a compressor gets one try: it is cleared if that works, and rests again if not."""
        with self._lock:
            since = self._clock() - REST_SECONDS
            return frozenset(name for name, (n, last) in self._failures.items() if n >= FAILURES and last > since)

    def call[**P, T](self, name: str, step: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return step(*args, **kwargs)
        except Exception as error:
            with self._lock:
                self._failures[name] = (self._failures.get(name, (0, 0.0))[0] + 1, self._clock())
            # Only the type is logged: the message may quote the result, which may hold secrets.
            logger.warning("The %s compressor raised %s; the result goes out whole.", name, type(error).__name__)
            raise CompressorError(name) from error

    def clear(self, names: tuple[str, ...]) -> None:
        """These compressors have just made a view."""
        with self._lock:
            for name in names:
                self._failures.pop(name, None)
