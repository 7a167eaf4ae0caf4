"""Real Claude Code and Codex, with dummy keys and an empty home folder, in a network that has only loopback.

Installing needs the network, so it is done outside. Each test then runs again, in a pytest of its own, inside.
"""

import os
import shlex
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import platformdirs
import pytest

from tests.support.processes import ROOT
from tests.support.server import Server
from tests.support.users import new_user

PINNED = ("@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.4")
CLIENTS = platformdirs.user_cache_path("headroom-tests") / "+".join(name.rpartition("/")[2] for name in PINNED)
HOSTS = ("api.anthropic.com", "api.openai.com", "chatgpt.com")
INSIDE = "HEADROOM_TEST_PROGRAMS"


def call(*command, **environment):
    done = subprocess.run(list(map(str, command)), env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return Path(os.environ.get(INSIDE) or tmp_path_factory.mktemp("installed"))


@pytest.fixture
def programs(installed, need):
    """A folder with the clients in `clients`, and Headroom as installed from a wheel and from Git."""
    if INSIDE in os.environ or (installed / "clients").exists():
        return installed
    uv, npm, _ = need("uv"), need("npm"), need("ip")
    if subprocess.run([need("unshare"), "--map-root-user", "--net", "--mount", "true"]).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("network namespaces are not allowed here")
    if not (CLIENTS / "node_modules/.package-lock.json").exists():
        call(npm, "install", "--ignore-scripts", "--prefix", CLIENTS, *PINNED)
    call(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", installed, ROOT)
    for name, source in {"wheel": next(installed.glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}.items():
        folders = {"UV_TOOL_DIR": str(installed / f"{name}-tool"), "UV_TOOL_BIN_DIR": str(installed / name)}
        call(uv, "tool", "install", "--python", sys.executable, source, **folders)
    (installed / "clients").mkdir()
    (installed / "clients/claude").symlink_to(next(CLIENTS.glob("node_modules/@anthropic-ai/claude-code-*/claude")))
    (installed / "clients/codex").symlink_to(CLIENTS / "node_modules/.bin/codex")
    return installed


@pytest.fixture
def server(programs, provider, tmp_path):
    """The mock, under the providers' own names."""
    if INSIDE not in os.environ:
        yield None
        return
    with closing(Server(tmp_path, HOSTS, 443)) as mock:
        mock.provider = provider
        yield mock


@pytest.fixture
def user(programs, server, home):
    return server and new_user(programs, server, home)


def pytest_pyfunc_call(pyfuncitem):
    if INSIDE in os.environ:
        return None
    programs, hosts = pyfuncitem.funcargs["programs"], pyfuncitem.funcargs["tmp_path"] / "hosts"
    hosts.write_text(f"127.0.0.1 localhost {os.uname().nodename} {' '.join(HOSTS)}\n")
    again = shlex.join([sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"{ROOT}/{pyfuncitem.nodeid}"])
    script = f"ip link set lo up && mount --bind {shlex.quote(str(hosts))} /etc/hosts && exec {again}"
    namespaces = ["--map-root-user", "--net", "--mount", "--pid", "--cgroup", "--fork", "--kill-child", "--mount-proc"]
    call("unshare", *namespaces, "sh", "-c", script, **{INSIDE: str(programs)})
    return True
