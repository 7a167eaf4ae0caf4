"""Time as far as it can be trusted. A machine's clock jumps, and two machines' clocks differ.

The provider's `Date` header shows how far ours is off. Where the two disagree, the shorter pause is taken: a cache that
is wrongly taken for warm costs a little, and one that is wrongly taken for cold costs the cache and the reasoning.
"""

from email.utils import mktime_tz, parsedate_tz

import msgspec

SLACK_S = 10
"""The provider sees a request a little after we send it, so a difference this small means nothing."""


class Moment(msgspec.Struct, frozen=True, array_like=True):
    """A time by our wall clock."""

    at: float
    skew: float = 0.0
    """How far the provider's clock was last seen to be ahead of ours."""

    def since(self, earlier: "Moment") -> float:
        """The least time that can have passed: our clock may have stayed as it was, or have been put right."""
        by_our_clock = self.at - earlier.at
        by_the_providers = by_our_clock + self.skew - earlier.skew
        if_put_right = by_our_clock - earlier.skew
        return min(by_our_clock, by_the_providers, if_put_right)


def skew_shown(date: str, sent_at: float) -> float | None:
    """The skew that a response's `Date` header shows, if it has one."""
    parsed = parsedate_tz(date)
    if not parsed:
        return None
    skew = mktime_tz(parsed) - sent_at
    return skew if abs(skew) > SLACK_S else 0.0
