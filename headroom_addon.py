"""Headroom, for `mitmdump -s headroom_addon.py` and `mitmweb -s headroom_addon.py`."""

from headroom_mitm.addon import create

addons = create()
