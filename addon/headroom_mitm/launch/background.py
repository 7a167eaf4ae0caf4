"""The one background proxy, as a command finds, starts and stops it. It is a keeper (see `standby`) and a worker."""

import os
import random
import re
import secrets
import site
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from headroom_core.store.paths import state_folder
from headroom_mitm import files, options
from headroom_mitm.config import Config
from headroom_mitm.launch import processes, record, runs, service_managers
from headroom_mitm.launch.command import Launch
from headroom_mitm.launch.processes import wait_until
from headroom_mitm.launch.record import ProxyRecord, Running, Spec
from headroom_mitm.launch.runs import Run
from headroom_mitm.options import PREFIX, PROXY_OPTIONS, BadOption
from headroom_mitm.standby import control, locks
from headroom_mitm.standby.control import OWN_USER
from headroom_mitm.trust import variables

WORKER = "headroom_mitm.launch.worker"
KEEPER = "headroom_mitm.standby.keeper"
OTHER_PYTHONS = [
    str(Path(folder, f"python3.{sys.version_info.minor}").expanduser())
    for folder in ("", "/opt/homebrew/bin", "/usr/local/bin", "~/.local/bin")
]
"""Where a Python of this version may be found once an upgrade has removed this one. A service has a short PATH."""
PORTS = range(20_000, 32_000)
"""These are below the ports that systems hand to outgoing connections, so ours is rarely taken while we are down."""
ANSWER_TIMEOUT_S = 10
START_TIMEOUT_S = 120
RELEASE_S = 3
WATCH_INTERVAL_S = 0.5
# The proxy outlives the shell, so it is given none of the shell's keys.
_PASSED_ON = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|PYTHON\w+|(DY)?LD_LIBRARY_PATH"
    r"|SYSTEMROOT|USERPROFILE|(LOCAL)?APPDATA|TEMP|TMP"
)


class CannotEdit(BadOption):
    """A command cannot go through Headroom, for a reason that need not keep it from running."""


class Joined(NamedTuple):
    """A run, and how its command is to be started."""

    record: ProxyRecord
    run: Run
    arguments: list[str]
    environment: dict[str, str]


def is_running() -> bool:
    return locks.is_held(record.lock_file())


def health(found: ProxyRecord, patience: float = 0) -> dict[str, str]:
    """As `control.health`. A proxy that is starting is given `patience` seconds."""
    deadline = time.monotonic() + patience
    while is_running():  # Whoever else has the port must not be sent the password.
        answer = control.health(found.port, f"{OWN_USER}:{found.password}", ANSWER_TIMEOUT_S)
        if answer["trouble"] != "starting" or time.monotonic() >= deadline:
            return answer
        time.sleep(0.02)
    return {"trouble": "down"}


def ask[T](found: ProxyRecord, question: str, kind: type[T], user: str = OWN_USER, seconds: float = 0) -> T | None:
    """The proxy's answer to a control request, or None if it gives none."""
    with suppress(OSError, msgspec.DecodeError):
        if is_running():
            answer = control.ask(found.port, f"{user}:{found.password}", question, seconds or ANSWER_TIMEOUT_S)
            return msgspec.json.decode(answer, type=kind)
    return None


def join(config: Config, launch: Launch) -> Joined:
    """Begin a run on the proxy, which is started or brought up to date if need be."""
    variables.check_proxy(launch.network, launch.client)
    client = launch.client.command if launch.client else ""
    network = variables.about_network(launch.network)
    run = Run.begin(options.request_values(config.values), list(config.values["hosts"]), network, client)
    # The other options, and the hosts, are each run's own.
    values = {name: value for name, value in config.outside_files().items() if name in PROXY_OPTIONS.keys() - {"hosts"}}
    found, running = _ready_for(Spec.of(config, values, network), run)
    return Joined(found, run, *launch.through(found.url(run.user), running, run.client_settings))


def _ready_for(spec: Spec, run: Run) -> tuple[ProxyRecord, Running]:
    def if_ready() -> tuple[ProxyRecord, Running] | None:
        found = record.load()
        if not found or _misfits(spec, found) or not (found.profiles or found.commands[:1] == [_own_worker()]):
            return None
        running = ask(found, "describe", Running, run.user)
        return (found, running) if running and running.is_current else None

    if joined := if_ready():
        return joined
    with changing():
        if joined := if_ready():
            return joined
        found = record.load()
        if found and (misfits := _misfits(spec, found)) and _is_in_use(found):
            raise BadOption(
                f"The background proxy is in use with another value of {misfits[0]}, and there is only one. "
                "Put the option in config.toml, or use `headroom serve`, or first `headroom stop` or `uninstall`."
            )
        if not found or not found.profiles:
            found = replace(with_free_port(found, spec), spec=spec, commands=worker_commands())
        try:
            bring_up(replace(found, commands=found.commands or worker_commands()), strictly=not found.profiles)
        except BadOption as error:
            if found.profiles:  # The run's own options are not at fault, as they do not reach the proxy's start.
                raise CannotEdit(str(error)) from None
            raise
    running = ask(found, "describe", Running, run.user)
    if not running:
        raise CannotEdit(f"The proxy does not answer. See {record.log_file()}.")
    return found, running


def with_free_port(found: ProxyRecord | None, spec: Spec) -> ProxyRecord:
    """The record that there is, unless another program has taken its port. That program may know the password."""
    _dismiss_0_2()
    if found and (is_running() or wait_until(lambda: _is_free(found.port), RELEASE_S)):
        return found
    return ProxyRecord(next(filter(_is_free, random.sample(PORTS, len(PORTS)))), secrets.token_hex(16), spec)


def bring_up(wanted: ProxyRecord, *, strictly: bool) -> None:
    """Have a new worker run by this record. If none can, the earlier record is put back, and its worker goes on.

    `strictly`, a worker that has to use the last good options does not count.
    """
    earlier = record.load()
    was_running = is_running()
    wanted.save()
    failure = None
    if health(wanted)["trouble"] in ("down", "hung"):
        _start_keeper(wanted)
    else:
        failure = ask(wanted, "restart", str, seconds=START_TIMEOUT_S)
    state = health(wanted, START_TIMEOUT_S)
    is_editing = state["trouble"] in ("", "store-down", "proxy-down", "last-good")
    if not failure and is_editing and not (strictly and state["trouble"] == "last-good"):
        return
    if earlier and earlier.port == wanted.port:
        earlier.save()
    if not was_running and not wanted.profiles:
        stop()
    elif state["trouble"] == "last-good":
        ask(wanted, "restart", str, seconds=START_TIMEOUT_S)
    raise BadOption(failure or state.get("detail") or f"The proxy did not start. See {record.log_file()}.")


def stop() -> None:
    """End the proxy, and leave nothing on its port."""
    _dismiss_0_2()
    found = record.load()
    if found and is_running():
        pid = keepers_pid()
        with suppress(OSError):
            os.truncate(record.lock_file(), 0)
        ask(found, "stop", object)
        processes.end(pid, lambda: not is_running())


def keepers_pid() -> int | None:
    """It is known while the keeper runs and after it has crashed, unless the disk was full when it started."""
    return files.load(record.lock_file(), int)


@contextmanager
def watching(found: ProxyRecord, tell: Callable[[str], None]) -> Iterator[None]:
    """Start the proxy again if it dies meanwhile. One that has been stopped is left alone."""
    ended = threading.Event()

    def watch() -> None:
        has_told = False
        while not ended.wait(WATCH_INTERVAL_S):
            if is_running() or not keepers_pid() or service_managers.defined():
                continue
            with suppress(BadOption, OSError), changing():
                if _is_free(found.port) and (present := record.load()) and present.port == found.port:
                    _start_keeper(present)
                elif not has_told and not is_running():
                    has_told = True
                    tell(f"The proxy has died, and another program has taken port {found.port}. Restart this command.")

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def changing() -> AbstractContextManager[object]:
    """Makes the commands that change the record take turns."""
    from filelock import FileLock  # It takes 40 ms, which a command that finds the proxy running does not have.

    return FileLock(files.private_folder() / "changing")


def worker_commands() -> list[list[str]]:
    """This Python, and then any other of its version with our packages."""
    code = f"import runpy, site; site.addsitedir({site.getsitepackages()[-1]!r}); "
    code += f"runpy.run_module({WORKER!r}, run_name='__main__')"
    return [_own_worker(), *([python, "-I", "-c", code] for python in OTHER_PYTHONS)]


def _own_worker() -> list[str]:
    return [sys.executable, "-P", "-m", WORKER]


def _misfits(spec: Spec, found: ProxyRecord) -> list[str]:
    """The options in which a command differs from the proxy. An installed proxy's hold unless it names others."""
    ours = spec.fixed
    theirs = found.spec.fixed
    names = ours.keys() if found.profiles else ours.keys() | theirs.keys()
    differing = sorted(name for name in names if ours.get(name) != theirs.get(name))
    return [name.partition("=")[0] if "=" in name else PREFIX + name for name in differing]


def _is_in_use(found: ProxyRecord) -> bool:
    if found.profiles:
        return True
    has_other_run = any(run.pid != os.getpid() and run.is_going for run in runs.every_run())
    return is_running() and (has_other_run or bool(processes.users(found)))


def _start_keeper(found: ProxyRecord) -> None:
    """Start it out of reach of the terminal and its signals, in the place of any that hangs."""
    _dismiss_0_2()
    if is_running():
        processes.end(keepers_pid(), lambda: not is_running(), patience=0)
    if found.profiles and (manager := service_managers.defined()):
        manager.start()
    elif not wait_until(lambda: _is_free(found.port), RELEASE_S):
        raise BadOption(f"Another program has port {found.port}. Run `headroom install` to move to another.")
    else:
        subprocess.Popen(
            [sys.executable, "-P", "-m", KEEPER, str(record.folder())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=Path.home().anchor,
            env={name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    wait_until(lambda: health(found)["trouble"] != "down", 3 * ANSWER_TIMEOUT_S)


def _dismiss_0_2() -> None:
    """A proxy of version 0.2 leaves when this file of its own has gone."""
    for path in state_folder().glob("proxies/*/running.json"):
        path.unlink()


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
