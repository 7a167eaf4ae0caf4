"""Headroom without a proxy: bytes in, bytes out. Start reading at `engine`, which needs only a store to run on."""

from headroom_core.store import open_store

__all__ = ["open_store"]
