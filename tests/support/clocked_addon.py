"""The addon with a clock that a test can move: it is ahead by the seconds in the file `~/ahead`."""

import time
from pathlib import Path

from headroom_mitm.addon import create
from headroom_mitm.hooks.service import Service

addons = create()


class Clock:
    def running(self):
        (service,) = [addon for addon in addons if isinstance(addon, Service)]
        service.engine.clock = lambda: time.time() + float((Path.home() / "ahead").read_text())


addons.insert(0, Clock())
