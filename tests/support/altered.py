"""The `headroom` command with one thing altered: `python -m tests.support.altered HOW ARGUMENTS...`."""

import os
import sys
import time
from pathlib import Path

from tests.support.processes import ROOT


def program(how):
    """The start of a command line."""
    return ["env", f"PYTHONPATH={ROOT}", sys.executable, "-m", __name__, how]


def unseparated():
    """All users have the same keys."""
    from headroom_core.store import users

    users.of_user = lambda store, name: store


def clocked():
    """Its clock is ahead by the seconds that the link `~/ahead` points at."""
    from headroom_core.engine import Engine

    Engine.__init__.__defaults__ = (lambda: time.time() + float(os.readlink(Path.home() / "ahead")),)  # noqa: PTH115


if __name__ == "__main__":
    from headroom_mitm.cli import main

    {"unseparated": unseparated, "clocked": clocked}[sys.argv.pop(1)]()
    main()
