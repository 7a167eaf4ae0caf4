"""The old place of `basename`."""

from headroom_core.compress.intent.shell import basename

__all__ = ["basename"]
