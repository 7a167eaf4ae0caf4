import os
import shutil
import subprocess
from contextlib import closing

import pytest

from headroom_core.store import open_store
from tests.support.background import stop_proxies
from tests.support.links import InProcess
from tests.support.processes import BIN, Mitmproxy, Redis, bare_environment
from tests.support.provider import Provider
from tests.support.server import Server


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home folder, for this process and for those that it starts."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith("XDG_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    yield tmp_path
    stop_proxies(tmp_path)


@pytest.fixture
def need():
    """Finds a program. Without it the test is skipped, except in CI."""

    def find(program):
        if not (path := shutil.which(program)):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
        return path

    return find


@pytest.fixture
def provider():
    return Provider()


@pytest.fixture
def store(home):
    with closing(open_store()) as opened:
        yield opened


@pytest.fixture
def link(provider, store, caplog):
    """The engine in this process. It hides its own faults from a client, so they are looked for here."""
    yield InProcess(provider, store)
    assert not [record.message for record in caplog.get_records("call") if record.name == "headroom_core.faults"]


@pytest.fixture
def started():
    processes = []
    yield lambda process: processes.append(process) or process
    for process in processes:
        process.kill()


@pytest.fixture
def redis(home, need, started):
    need("redis-server")
    return started(Redis(home))


@pytest.fixture(scope="session")
def listening(tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("provider"))) as server:
        yield server


@pytest.fixture
def server(listening, provider):
    listening.provider = provider
    listening.abandoned.clear()
    return listening


@pytest.fixture
def start_proxy(home, server, started):
    return lambda *arguments, **options: started(Mitmproxy(home, server, *arguments, **options))


@pytest.fixture(scope="session")
def shared_proxy(listening, tmp_path_factory):
    process = Mitmproxy(tmp_path_factory.mktemp("home"), listening)
    yield process
    process.kill()


@pytest.fixture
def proxy(shared_proxy):
    """Real mitmdump with the default options, shared between tests."""
    before = len(shared_proxy.log)
    yield shared_proxy
    assert not any(sign in shared_proxy.log[before:] for sign in ("Traceback", "Error at ")), shared_proxy.log[before:]


@pytest.fixture
def headroom(home):
    """Runs the installed command."""

    def run(*arguments, check=True, environment=None, **options):
        command = [BIN / "headroom", *map(str, arguments)]
        options = {"env": bare_environment(home) | (environment or {}), "cwd": home, "timeout": 120} | options
        done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    return run
