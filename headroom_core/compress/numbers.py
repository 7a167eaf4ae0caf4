"""The values of a series that a view has to show, whether they stand in JSON rows or in a logger's records."""

import statistics

_SPREADS = 3
"""The distance of an outlier beyond the quartiles, in interquartile ranges."""
_MAX_SHARE = 0.2
"""More values than this share are not outliers, but a second level."""


def standing_out(values: dict[int, float]) -> list[int]:
    """Returns the keys of the lowest and the highest value, and of the outliers."""
    if len(values) < 2:
        return list(values)
    extremes = [min(values, key=values.__getitem__), max(values, key=values.__getitem__)]
    low, _, high = statistics.quantiles(values.values())
    reach = _SPREADS * (high - low)
    outliers = [key for key, value in values.items() if not low - reach <= value <= high + reach]
    if len(outliers) > len(values) * _MAX_SHARE:
        return extremes
    return extremes + outliers
