"""How many tokens a provider counts for one of ours.

We count in o200k_base, and current Claude models make much more of the same text. Their tokenizer is not public, but
the usage figures show it: a prompt grows by the last response, and by the new results as the provider counts them.
"""

import statistics
from collections import deque

MIN_TOKENS = 400
"""In a smaller sample, what the client and the API put around a result would weigh too much."""
FRAMING_TOKENS = 30
SAMPLES = 15
BOUNDS = (1.0, 2.0)


class TokenScale:
    """The median of the latest samples of one model, or 1 until there is one."""

    def __init__(self) -> None:
        self.value = 1.0
        self._samples: deque[float] = deque(maxlen=SAMPLES)

    def observe(self, counted: int, growth: int) -> None:
        """Learn that a prompt grew by so many tokens, the last response aside, for results that we `counted`."""
        if counted < MIN_TOKENS:
            return
        sample = (growth - FRAMING_TOKENS) / counted
        # Far outside the bounds, something else has changed too.
        if BOUNDS[0] * 0.8 < sample < BOUNDS[1] * 1.25:
            self._samples.append(sample)
            self.value = round(min(max(statistics.median_low(self._samples), BOUNDS[0]), BOUNDS[1]), 2)
