"""Headroom without a proxy: bytes in, bytes out. Start reading at `engine`.

`__init__.pyi` lists all that the addon may import. Each name is loaded when it is first used, so that a command which
needs little starts quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
