"""The command under `headroom run` has the terminal, the signals and the exit status."""

import os
import pty
import select
import shlex
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.background import proxies, stop_proxies
from tests.support.processes import BIN, bare_environment


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """One home folder, and so one proxy, for all of these tests."""
    folder = tmp_path_factory.mktemp("home")
    yield folder
    stop_proxies(folder)


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -TERM $$", -15), ("kill -KILL $$", -9)])
def test_the_exit_status_is_the_childs(headroom, script, status):
    assert headroom("run", "sh", "-c", script, check=False).returncode == status


def test_the_child_has_standard_input_and_a_missing_one_gets_a_message(headroom):
    assert headroom("run", "--", "cat", input="hello").stdout == "hello"
    done = headroom("run", "no-such-agent", check=False)
    assert (done.returncode, done.stderr) == (127, "Error: There is no command no-such-agent on the PATH.\n")


def test_a_signal_that_is_sent_to_us_reaches_the_child(home):
    command = [BIN / "headroom", "run", "sh", "-c", "trap 'exit 9' TERM; echo up; while :; do sleep 0.1; done"]
    with subprocess.Popen(command, env=bare_environment(home), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(20) == 9


@pytest.mark.filterwarnings("ignore:.*forkpty")
def test_in_a_terminal_ctrl_c_reaches_the_child_once_and_ctrl_z_stops_the_job(home):
    (home / "child.py").write_text(
        "import os, select, signal\n"
        "signal.signal(signal.SIGINT, lambda *_: os.write(1, b'[interrupted]'))\nprint('[up]')\n"
        "while not select.select([0], [], [], 0.05)[0]: pass\nprint('[got', input() + ']')"
    )
    pid, terminal = pty.fork()
    if not pid:
        os.execvpe("bash", ["bash", "--norc", "-i"], bare_environment(home))
    screen = bytearray()

    def type_until(keys, expected):
        os.write(terminal, keys.encode())
        while expected.encode() not in screen:
            assert select.select([terminal], [], [], 20)[0], screen.decode()
            screen.extend(os.read(terminal, 4096))

    try:
        type_until(shlex.join([str(BIN / "headroom"), "run", sys.executable, str(home / "child.py")]) + "\n", "[up]")
        type_until("\x03", "[interrupted]")
        type_until("\x1a", "Stopped")
        (proxy,) = proxies(home)
        assert proxy.status() != psutil.STATUS_STOPPED
        type_until("fg\nword\n", "[got word]")
        type_until("", "Headroom: ")
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    assert screen.count(b"[interrupted]") == 1
    os.close(terminal)
    assert proxies(home) == [proxy]
