"""How many tokens a provider counts for one of ours.

We count in o200k_base, and current Claude models make much more of the same text. Their tokenizer is not public, but
the usage figures show it: a prompt grows by the last response, and by the new results as the provider counts them.
"""

MIN_TOKENS = 400
"""In a smaller sample, what the client and the API put around a result would weigh too much."""
FRAMING_TOKENS = 30
SAMPLES = 101
MIN_SCALE = 1.0
MAX_SCALE = 2.0


class TokenScale:
    """The median of one model's first samples, or 1 until there is one."""

    def __init__(self) -> None:
        self.value = 1.0
        self.is_settled = False
        self._samples: list[float] = []

    def observe(self, counted: int, growth: int) -> None:
        """Learn that a prompt grew by so many tokens, the last response aside, for results that we `counted`."""
        if counted < MIN_TOKENS or self.is_settled:
            return
        sample = (growth - FRAMING_TOKENS) / counted
        # Far outside the bounds, something else has changed too.
        if MIN_SCALE * 0.8 < sample < MAX_SCALE * 1.25:
            self._samples.append(sample)
            median = sorted(self._samples)[(len(self._samples) - 1) // 2]
            self.value = round(min(max(median, MIN_SCALE), MAX_SCALE), 2)
            self.is_settled = len(self._samples) >= SAMPLES
