"""Comparing a rate between two groups, with the session as the unit.

A session's requests are far from independent, and a few sessions hold most of the traffic. So the variance is the
jackknife's, which leaves out one session at a time, and it is trusted only as far as many sessions have a part in it.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

CONFIDENCE = 0.95
POWER = 0.8
DIFFERENCE = 0.2
"""A trial is large enough once it would find a difference of this size with the chance `POWER`."""
MIN_SESSIONS = 10
"""In each group. With fewer there is no interval."""
MIN_EVENTS = 10
"""In both groups together."""

_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
_Z_POWER = NormalDist().inv_cdf(POWER)


class Sample(NamedTuple):
    """One session's part in a rate: so many dollars or events, in so many prompts, requests or calls."""

    amount: float
    base: float


class Difference(NamedTuple):
    """By what share a rate is higher with Headroom, and the interval around that."""

    estimate: float
    low: float
    high: float
    more_sessions: int
    """How many more the trial needs, in both groups together, to be large enough."""


class _Spread(NamedTuple):
    """The variance of a rate's logarithm, and its degrees of freedom."""

    variance: float
    freedom: float


def rate(samples: Sequence[Sample]) -> float | None:
    """The rate over all these sessions together, if there is one."""
    base = sum(sample.base for sample in samples)
    return sum(sample.amount for sample in samples) / base if base else None


def difference(treated: Sequence[Sample], held_out: Sequence[Sample], *, counts: bool) -> Difference | None:
    """The difference between two groups, or None if there is too little to go on. Amounts are `counts`, or dollars."""
    both = [*treated, *held_out]
    if any(_bearing(group, counts) < MIN_SESSIONS for group in (treated, held_out)):
        return None
    if counts and sum(sample.amount for sample in both) < MIN_EVENTS:
        return None
    ours, theirs, common = (_log_rate(*_totals(group), counts) for group in (treated, held_out, both))
    pooled = _spread(both, counts)
    imbalance = len(both) ** 2 / (len(treated) * len(held_out))
    # A group that has not yet drawn one of the rare, extreme sessions looks steadier than it is. So the margin is at
    # least that of a random split of all sessions, rescaled from their common rate to the mean of the two.
    of_a_split = _Z * math.sqrt(pooled.variance * imbalance) * math.exp(common - (ours + theirs) / 2)
    margin = max(_margin([_spread(treated, counts), _spread(held_out, counts)]), of_a_split)
    estimate = ours - theirs
    more = math.ceil(len(both) * (_growth_needed(pooled, imbalance) - 1))
    return Difference(math.expm1(estimate), math.expm1(estimate - margin), math.expm1(estimate + margin), max(more, 0))


def _margin(spreads: Sequence[_Spread]) -> float:
    """Half the interval around a difference, by Welch's method."""
    variance = sum(spread.variance for spread in spreads)
    if not variance:
        return 0.0
    freedom = variance**2 / sum(spread.variance**2 / spread.freedom for spread in spreads)
    return _student(freedom) * math.sqrt(variance)


def _bearing(samples: Sequence[Sample], counts: bool) -> int:
    """How many sessions have a bearing on the rate. One without an event has; one that cost nothing has not."""
    return sum(sample.base > 0 and (counts or sample.amount > 0) for sample in samples)


def _totals(samples: Sequence[Sample]) -> Sample:
    return Sample(sum(sample.amount for sample in samples), sum(sample.base for sample in samples))


def _log_rate(amount: float, base: float, counts: bool) -> float:
    """Half an event is added, so that a group without any can be compared too."""
    return math.log((amount + 0.5 * counts) / base)


def _spread(samples: Sequence[Sample], counts: bool) -> _Spread:
    amount, base = _totals(samples)
    size = len(samples)
    without_each = [_log_rate(amount - sample.amount, base - sample.base, counts) for sample in samples]
    mean = sum(without_each) / size
    squares = [(each - mean) ** 2 for each in without_each]
    variance = sum(squares) * (size - 1) / size
    freedom = size - 1.0
    if fourth_powers := sum(square**2 for square in squares):
        # Of normal data this gives `size`, and of data that one session dominates, 3.
        freedom = min(freedom, 3 * sum(squares) ** 2 / fourth_powers)
    if counts:  # Events that came by pure chance would vary this much.
        variance = max(variance, 1 / (amount + 0.5))
    return _Spread(variance, freedom)


def _growth_needed(pooled: _Spread, imbalance: float) -> float:
    """How many times its present size a trial needs. A spread that is known only roughly counts as larger."""
    caution = 1 + math.sqrt(1 / pooled.freedom)
    return pooled.variance * imbalance * caution * ((_Z + _Z_POWER) / math.log1p(DIFFERENCE)) ** 2


def _student(freedom: float) -> float:
    """Student's t for the interval, by Fisher's series. From 3 degrees of freedom on it is within 1%."""
    terms = (
        _Z,
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))
