"""The background proxy's life: it stays, is replaced without a gap, and does not pile up."""

import http.client
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine

from headroom_mitm.launch import instances, resident, runs
from headroom_mitm.launch.instances import MAIN, SERVICE, Address, Installed, Instance, Spec
from headroom_mitm.launch.processes import ProcessId
from tests.support.agent import Agent, converse
from tests.support.background import ByVariables, OpenRun, proxies
from tests.support.processes import ROOT, bare_environment, eventually, free_port
from tests.support.provider import Turn


@pytest.fixture
def open_run(home, server, started):
    return lambda *options, **environment: started(OpenRun(home, server, *options, **environment))


def test_what_a_command_left_behind_still_works_and_stop_names_it(open_run, headroom, home, server, started):
    assert headroom("status", check=False).returncode == 1
    run = open_run(ANTHROPIC_API_KEY="sk-dummy")
    left_behind = started(subprocess.Popen(["sleep", "600"], env=run.variables))
    run.end()
    converse(Agent(ByVariables(server, run.variables)))
    (proxy,) = proxies(home)
    assert "ANTHROPIC_API_KEY" not in proxy.environ()

    status = headroom("status").stdout
    assert f"127.0.0.1:{run.port} (process {proxy.pid}" in status and f"'sleep' (process {left_behind.pid})" in status
    assert f"'sleep' (process {left_behind.pid})" in headroom("stop").stdout
    assert not proxies(home) and not instances.is_listening(run.port)
    assert "where nothing listens" in headroom("status", check=False).stdout

    assert open_run().port == run.port
    converse(Agent(ByVariables(server, run.variables)))


def test_only_the_user_can_use_or_control_it(open_run, home, server):
    run = open_run()
    for path in ("", "ping", "summary", "release"):
        connection = http.client.HTTPConnection("127.0.0.1", run.port)
        connection.request("GET", f"http://headroom.invalid/{path}")
        assert connection.getresponse().status == 407
    guessed = run.variables["HTTPS_PROXY"].replace(run.link.url.password, "0" * 32)
    with pytest.raises(OSError, match="407"):
        Agent(ByVariables(server, run.variables | {"HTTPS_PROXY": guessed})).step()
    files = filter(Path.is_file, home.rglob("*"))
    holders = [path for path in files if run.link.url.password.encode() in path.read_bytes()]
    assert holders and not any(path.stat().st_mode & 0o077 for path in holders)
    assert run.link.url.password not in " ".join(proxies(home)[0].cmdline())


def test_an_upgrade_takes_over_the_port_and_a_response_under_way_is_finished(open_run, home, provider):
    package = home / "installed/headroom_mitm"
    shutil.copytree(ROOT / "addon/headroom_mitm", package)
    first = open_run(PYTHONPATH=str(package.parent))
    (old,) = proxies(home)
    agent = Agent(first.link)
    may_end = threading.Event()
    with ThreadPoolExecutor() as pool:
        try:
            under_way = pool.submit(agent.step, Turn("Slow.", before_end=may_end))
            eventually(lambda: provider.received)
            with (package / "addon.py").open("a") as source:
                source.write("\nprint('the new version', flush=True)\n")
            second = open_run(PYTHONPATH=str(package.parent))
        finally:
            may_end.set()
        assert under_way.result()[-1].text == "Slow."
    assert second.port == first.port and "the new version" in (MAIN.folder / "output").read_text()
    first.link.close()
    eventually(lambda: old not in proxies(home))
    agent.say("Go on.")
    agent.step()
    assert "2 requests" in first.end()


def test_a_successor_takes_the_metrics_port_and_one_that_fails_leaves_the_proxy_running(headroom, home):
    port = free_port()
    options = home / ".config/headroom/config.toml"
    options.parent.mkdir(parents=True)
    options.write_text(f"metrics_port = {port}\n")
    headroom("run", "true")
    (first,) = proxies(home)
    options.write_text(f"metrics_port = {port}\nprofile = 'lossless'\n")
    headroom("run", "true")
    eventually(lambda: first not in proxies(home))
    assert instances.is_listening(port)

    options.write_text(f"metrics_port = {port}\nstore = 'x'\n")
    assert "store URL" in headroom("run", "true", check=False).stderr
    assert MAIN.ask("ping")


def test_a_proxy_that_is_killed_under_a_command_comes_back(open_run, home):
    run = open_run()
    (first,) = proxies(home)
    first.kill()
    eventually(lambda: MAIN.ask("ping"), 60)
    converse(Agent(run.link))
    assert "4 requests" in run.end()


def test_a_proxy_that_hangs_is_replaced(open_run, home):
    run = open_run()
    run.end()
    (first,) = proxies(home)
    first.send_signal(signal.SIGSTOP)
    (home / "patch").mkdir()
    impatient = "from headroom_mitm.launch import instances; instances.ANSWER_TIMEOUT_S = 2"
    (home / "patch/sitecustomize.py").write_text(impatient)
    assert open_run(PYTHONPATH=str(home / "patch")).port == run.port
    assert first not in proxies(home)


def test_other_options_replace_an_unused_proxy_and_leave_one_in_use_alone(open_run, home):
    first = open_run("--store", "sqlite://one.db")
    second = open_run("--store", "sqlite://two.db")
    assert first.port != second.port and (home / "one.db").exists()
    converse(Agent(first.link))
    first.end()
    assert open_run("--store", "sqlite://three.db").port == first.port
    eventually(lambda: len(proxies(home)) == 2)


def test_a_port_that_another_program_has_taken_is_given_up_with_its_password(open_run, headroom):
    first = open_run()
    first.end()
    headroom("stop")
    with socket.create_server(("127.0.0.1", first.port)):
        second = open_run()
    assert second.port != first.port and second.link.url.password != first.link.url.password


def resident_in_a_hurry(home, started, instance, *arguments):
    """A proxy that thinks in tenths of a second about whether to leave."""
    script = (
        "import asyncio, sys; from headroom_mitm.launch import resident;"
        "resident.TICK_S = resident.REVIEW_INTERVAL_S = resident.UNUSED_S = 0.1;"
        "sys.exit(asyncio.run(resident.main(sys.argv[1:])))"
    )
    command = [sys.executable, "-c", script, instance.name, *arguments]
    process = started(subprocess.Popen(command, env=bare_environment(home)))
    eventually(instance.running, 60)
    return process


def test_a_further_proxy_leaves_when_nothing_points_at_it(home, started):
    instance = Instance("run-2")
    instance.write(Spec({}, [], {}, ""))
    instance.pin()
    process = resident_in_a_hurry(home, started, instance)
    environment = bare_environment(home) | {"HTTPS_PROXY": instance.read(Address).url("headroom-shell")}
    user = started(subprocess.Popen(["sleep", "600"], env=environment))
    (instance.folder / "pinned").unlink()
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(1)
    user.kill()
    assert process.wait(30) == 0 and not instance.running()


@pytest.mark.parametrize(
    ("edit", "told"),
    [("profil = 'lossless'", "no option profil"), ("store = 'x'", "store URL")],
)
def test_the_service_has_itself_restarted_after_an_edit_and_survives_a_bad_one(home, started, edit, told):
    SERVICE.write(Spec({}, [], {}, ""))
    SERVICE.write(Installed(0, {}))
    process = resident_in_a_hurry(home, started, SERVICE, instances.SUPERVISED)
    port = SERVICE.port()
    (home / ".config/headroom").mkdir(parents=True)
    (home / ".config/headroom/config.toml").write_text(edit)
    assert process.wait(30) == resident.RESTART_STATUS
    process = resident_in_a_hurry(home, started, SERVICE, instances.SUPERVISED)
    assert SERVICE.port() == port and re.search(f"(?s){told}.*last good options", SERVICE.log.read_text())
    assert SERVICE.ask("ping")
    process.terminate()
    assert process.wait(30) == 0


def test_old_runs_are_deleted_unless_they_are_still_going(home):
    going = runs.Run.begin("run", {})
    script = "from headroom_mitm.launch.runs import Run; Run.begin('run', {})"
    subprocess.run([sys.executable, "-c", script], env=bare_environment(home), check=True)
    runs.delete_old()
    assert len(list(runs.every_run())) == 2
    with time_machine.travel(timedelta(days=31)):
        runs.delete_old()
    assert list(runs.every_run()) == [going]


def test_a_process_is_not_taken_for_an_earlier_one_with_its_number():
    current = ProcessId.current()
    assert current.is_running() and not ProcessId(current.pid, current.start - 60).is_running()
