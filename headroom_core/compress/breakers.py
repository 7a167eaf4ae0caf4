"""A circuit breaker per compressor: one that keeps raising is rested, and the others carry on."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable

FAILURES = 3
"""The number of faults in a row after which a compressor rests."""
REST_SECONDS = 300

logger = logging.getLogger(__name__)


class CompressorError(Exception):
    """The compressor of this name has raised."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


class Breakers:
    """The faults of each compressor, shared by all requests."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._faults_in_a_row: Counter[str] = Counter()
        self._last_fault: dict[str, float] = {}

    def resting(self) -> frozenset[str]:
        """Returns the compressors to leave out. After its rest each gets one try, and rests again if that fails."""
        with self._lock:
            since = self._clock() - REST_SECONDS
            failing = [name for name, faults in self._faults_in_a_row.items() if faults >= FAILURES]
            return frozenset(name for name in failing if self._last_fault[name] > since)

    def call[**P, T](self, name: str, step: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs one step of a compressor, and counts its fault if it raises."""
        try:
            return step(*args, **kwargs)
        except Exception as error:
            with self._lock:
                self._faults_in_a_row[name] += 1
                self._last_fault[name] = self._clock()
            # Only the type is logged: the message may quote the result, which may hold secrets.
            logger.warning("The %s compressor raised %s; the result goes out whole.", name, type(error).__name__)
            raise CompressorError(name) from error

    def clear(self, names: tuple[str, ...]) -> None:
        """Forgets the faults of the compressors that have just made a view."""
        with self._lock:
            for name in names:
                self._faults_in_a_row.pop(name, None)
