"""Running a command as if we were not there: the terminal, the signals and the exit status are its own."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import FrameType
from typing import NoReturn

# A terminal sends these to the child and to us alike.
_FROM_KEYBOARD = ("SIGINT", "SIGQUIT", "SIGTSTP")
_FROM_ELSEWHERE = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def run(command: Sequence[str], environment: Mapping[str, str], folder: str | None = None) -> int:
    """Run a command, and return its exit status, or minus the signal that ended it."""
    early: list[int] = []
    numbers = _signals_to_relay()
    for number in numbers:
        signal.signal(number, lambda number, _: early.append(number))
    child = subprocess.Popen(command, env=environment, cwd=folder, close_fds=False)
    if sys.platform == "win32":
        return child.wait()

    def relay(number: int, _: FrameType | None = None) -> None:
        if signal.Signals(number).name in _FROM_ELSEWHERE or not _in_foreground():
            with suppress(ProcessLookupError):
                os.kill(child.pid, number)

    for number in numbers:
        signal.signal(number, relay)
    for number in early:
        relay(number)
    while True:
        _, status = os.waitpid(child.pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            break
        os.kill(os.getpid(), signal.SIGSTOP)  # The shell watches us, not the child.
        os.kill(child.pid, signal.SIGCONT)
    child.returncode = os.waitstatus_to_exitcode(status)
    return child.returncode


def exit_like(status: int) -> NoReturn:
    """End this process with a status that `run` returned."""
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status)


def _signals_to_relay() -> list[int]:
    if sys.platform == "win32":
        return [signal.SIGINT]
    numbers = [getattr(signal, name) for name in _FROM_KEYBOARD + _FROM_ELSEWHERE]
    # What we were told to ignore, as by nohup, the child inherits as ignored.
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb") as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
