"""The background proxy's life: it stays, is replaced without a gap, and there is only one."""

import http.client
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import psutil
import pytest
import time_machine

from headroom_mitm.launch import background, record, runs
from headroom_mitm.launch.processes import is_listening
from tests.support.agent import Agent, converse
from tests.support.background import ByVariables, OpenRun, proxies, workers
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
    (proxy,) = workers(home)
    assert "ANTHROPIC_API_KEY" not in proxy.environ()

    status = headroom("status").stdout
    assert f"127.0.0.1:{run.port} (process {proxy.pid}" in status and f"'sleep' (process {left_behind.pid})" in status
    assert f"'sleep' (process {left_behind.pid})" in headroom("stop").stdout
    assert not proxies(home) and not workers(home) and not is_listening(run.port)
    assert "where nothing listens" in headroom("status", check=False).stdout

    assert open_run().port == run.port
    converse(Agent(ByVariables(server, run.variables)))


def test_only_the_user_can_use_or_control_it(open_run, home, server):
    run = open_run()
    for path in ("", "health", "summary", "restart", "stop"):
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
    (old,) = workers(home)
    agent = Agent(first.link)
    may_end = threading.Event()
    with ThreadPoolExecutor() as pool:
        try:
            under_way = pool.submit(agent.step, Turn("Slow.", before_end=may_end))
            eventually(lambda: provider.received)
            with (package / "addon.py").open("a") as source:
                source.write(f"\nopen({str(home / 'upgraded')!r}, 'w')\n")
            second = open_run(PYTHONPATH=str(package.parent))
        finally:
            may_end.set()
        assert under_way.result()[-1].text == "Slow."
    assert second.port == first.port and (home / "upgraded").exists()
    first.link.close()
    eventually(lambda: old not in workers(home))
    agent.say("Go on.")
    agent.step()
    assert "2 requests" in first.end()


def test_a_successor_takes_the_metrics_port_and_one_that_fails_leaves_the_proxy_running(headroom, home):
    port = free_port()
    options = home / ".config/headroom/config.toml"
    options.parent.mkdir(parents=True)
    options.write_text(f"metrics_port = {port}\n")
    headroom("run", "true")
    (first,) = workers(home)
    options.write_text(f"metrics_port = {port}\nprofile = 'lossless'\n")
    headroom("run", "true")
    eventually(lambda: first not in workers(home))
    assert is_listening(port)

    options.write_text(f"metrics_port = {port}\nstore = 'x'\n")
    assert "store URL" in headroom("run", "true", check=False).stderr
    assert background.health(record.load())["trouble"] == "last-good" and is_listening(port)


@pytest.mark.parametrize("victims", [proxies, workers])
def test_a_proxy_that_is_killed_under_a_command_comes_back(open_run, home, victims):
    run = open_run()
    agent = Agent(run.link)
    agent.step()
    (first,) = victims(home)
    first.kill()
    eventually(lambda: set(victims(home)) - {first} and is_listening(run.port), 60)
    run.link.close()
    converse(Agent(run.link))
    assert "5 requests" in run.end()


def test_a_command_is_told_when_its_port_is_taken_from_a_proxy_that_died(open_run, home):
    run = open_run()
    run.process.send_signal(signal.SIGSTOP)
    proxies(home)[0].kill()
    eventually(lambda: not is_listening(run.port))
    with socket.create_server(("127.0.0.1", run.port)):
        run.process.send_signal(signal.SIGCONT)
        assert f"another program has taken port {run.port}" in run.process.stderr.readline()
    eventually(lambda: proxies(home) and is_listening(run.port))
    converse(Agent(run.link))


def test_a_worker_that_is_out_of_date_has_itself_replaced(open_run, home):
    (home / "patch").mkdir()
    hurry = "import asyncio; sleep = asyncio.sleep; asyncio.sleep = lambda seconds: sleep(min(seconds, 1))"
    (home / "patch/sitecustomize.py").write_text(hurry)
    run = open_run(PYTHONPATH=str(home / "patch"))
    (first,) = workers(home)
    (home / ".config/headroom").mkdir(parents=True)
    (home / ".config/headroom/config.toml").write_text("store_mb = 5")
    eventually(lambda: first not in workers(home), 60)
    converse(Agent(run.link))


def test_a_keeper_that_hangs_is_replaced(open_run, home):
    run = open_run()
    run.end()
    (first,) = proxies(home)
    first.send_signal(signal.SIGSTOP)
    (home / "patch").mkdir()
    impatient = "from headroom_mitm.launch import background; background.ANSWER_TIMEOUT_S = 2"
    (home / "patch/sitecustomize.py").write_text(f"import sys\nif 'run' in sys.orig_argv: {impatient}")
    assert open_run(PYTHONPATH=str(home / "patch")).port == run.port
    assert first not in proxies(home)


def test_a_clock_correction_does_not_make_it_look_dead(open_run, home, monkeypatch):
    open_run()
    monkeypatch.setattr(psutil.Process, "create_time", lambda self: 0.0)
    with time_machine.travel(timedelta(hours=-5)):
        assert background.is_running() and [run.is_going for run in runs.every_run()] == [True]


def test_another_store_replaces_an_unused_proxy_and_is_refused_beside_one_in_use(open_run, headroom, home):
    first = open_run("--store", "sqlite://one.db")
    refused = headroom("run", "--store", "sqlite://two.db", "true", check=False)
    assert refused.returncode == 1 and "another value of headroom_store" in refused.stderr
    converse(Agent(first.link))
    first.end()
    assert open_run("--store", "sqlite://three.db").port == first.port
    assert sorted(path.name for path in home.glob("*.db")) == ["one.db", "three.db"] and len(proxies(home)) == 1


def test_a_host_is_decrypted_only_for_the_run_that_named_it(open_run, server, provider):
    without = open_run()
    named = open_run("--set", f"headroom_hosts=127.0.0.1:{server.port}")
    assert named.port == without.port
    for run, requests in ((without, "No requests"), (named, "1 request")):
        Agent(ByVariables(server, run.variables, host="127.0.0.1")).step()
        assert requests in run.end()


def test_a_port_that_another_program_has_taken_is_given_up_with_its_password(open_run, headroom):
    first = open_run()
    first.end()
    headroom("stop")
    with socket.create_server(("127.0.0.1", first.port)):
        second = open_run()
    assert second.port != first.port and second.link.url.password != first.link.url.password


def test_the_log_rotates(home):
    script = "from headroom_mitm.launch.worker import _log_to_file, logger; _log_to_file()"
    script += "; logger.warning('x' * 10**6)" * 9
    subprocess.run([sys.executable, "-c", script], env=bare_environment(home), check=True)
    logs = sorted(record.log_file().parent.iterdir())
    assert [path.name for path in logs] == ["proxy.log", "proxy.log.1"]
    assert all(path.stat().st_size <= 2 << 20 for path in logs)


def test_old_runs_are_deleted_unless_they_are_still_going(home):
    going = runs.Run.begin({}, [], {})
    script = "from headroom_mitm.launch.runs import Run; Run.begin({}, [], {})"
    subprocess.run([sys.executable, "-c", script], env=bare_environment(home), check=True)
    runs.delete_old()
    assert len(list(runs.every_run())) == 2
    with time_machine.travel(timedelta(days=31)):
        runs.delete_old()
    assert list(runs.every_run()) == [going]
