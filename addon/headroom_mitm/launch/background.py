"""Finding or starting the background proxy for a command. The proxy's own side is in `resident`."""

import itertools
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from headroom_mitm import files
from headroom_mitm.launch import processes
from headroom_mitm.launch.instances import MAIN, SERVICE, Instance, Running, Spec, every_instance
from headroom_mitm.launch.runs import Run
from headroom_mitm.options import BadOption

START_TIMEOUT_S = 90
WATCH_INTERVAL_S = 1
_OWN_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # On Windows.
# The proxy outlives the shell, so it is given none of the shell's keys.
_PASSED_ON = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|PYTHON\w+|(DY)?LD_LIBRARY_PATH"
    r"|SYSTEMROOT|USERPROFILE|(LOCAL)?APPDATA|TEMP|TMP"
)


def join(spec: Spec, values: dict[str, object]) -> tuple[Instance, Running, Run]:
    """Begin a run on an up-to-date proxy with this spec, which is started if need be."""
    if instance := _with_spec(spec):
        run = Run.begin(instance.name, values)
        # The run is on record by now, so no other command will take this proxy for an unused one.
        if running := if_current(instance):
            return instance, running, run
    with lock():
        instance = _with_spec(spec) or _unused()
        instance.write(spec)
        run = Run.begin(instance.name, values)
        return instance, if_current(instance) or start(instance), run


def if_current(instance: Instance) -> Running | None:
    """The proxy's record, if it runs the installed code with the user's present files, and answers."""
    running = instance.running()
    if running and not running.has_fallen_back and running.stamp == instance.stamp() and instance.ask("ping"):
        return running
    return None


def command(instance: Instance) -> list[str]:
    """The command line of a background proxy."""
    return [sys.executable, "-P", "-m", "headroom_mitm.launch.resident", instance.name]


def start(instance: Instance) -> Running:
    """Start a proxy, out of reach of the terminal and its signals. It takes over from any that has its port."""
    before = instance.read(Running)
    output = instance.folder / "output"
    files.write(output, b"")
    with output.open("ab") as stream:
        process = subprocess.Popen(
            command(instance),
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            cwd=Path.home().anchor,
            env={name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)},
            start_new_session=True,
            creationflags=_OWN_CONSOLE,
        )

    def is_settled() -> bool:
        return instance.read(Running) not in (before, None) or process.poll() is not None

    processes.wait_until(is_settled, START_TIMEOUT_S)
    running = instance.running()
    if not running or running == before:
        process.kill()
    elif not running.has_fallen_back:
        return running
    reason = output.read_text("utf-8", "replace").partition("Error logged during startup")[0].strip()
    raise BadOption(reason or f"The proxy did not start. See {instance.log}.")


@contextmanager
def watching(instance: Instance) -> Iterator[None]:
    """Start the proxy again if it dies meanwhile. One that is stopped deletes its record, and is left alone."""
    ended = threading.Event()

    def has_crashed() -> bool:
        record = instance.read(Running)
        return record is not None and not record.process.is_running()

    def watch() -> None:
        while not ended.wait(WATCH_INTERVAL_S):
            if has_crashed():
                with suppress(BadOption, OSError), lock():
                    if has_crashed():
                        start(instance)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def lock() -> AbstractContextManager[object]:
    """The lock that is held while a proxy is chosen, started or stopped."""
    from filelock import FileLock  # It takes 40 ms, which a command that finds its proxy running does not have.

    return FileLock(files.private_folder("proxies") / "lock")


def _with_spec(spec: Spec) -> Instance | None:
    candidates = [instance for instance in every_instance() if instance != SERVICE]
    if SERVICE.is_installed:
        candidates.insert(0, SERVICE)
    return next((instance for instance in candidates if instance.read(Spec) == spec), None)


def _unused() -> Instance:
    """The first proxy that nothing points at. Replacing it keeps proxies from piling up."""
    others = (Instance(f"{MAIN.name}-{number}") for number in itertools.count(2))
    return next(instance for instance in itertools.chain([MAIN], others) if not instance.is_in_use())
