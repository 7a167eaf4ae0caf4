"""Headroom without a proxy: bytes in, bytes out. Start reading at `engine`."""
