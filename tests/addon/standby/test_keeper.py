"""The keeper by itself, with scripts in the place of a worker."""

import ast
import json
import resource
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from headroom_mitm import standby
from headroom_mitm.launch.processes import is_listening
from headroom_mitm.standby import control
from tests.support.processes import eventually, free_port

FOLDER = Path(standby.__file__).parent
LOGIN = "headroom-:secret"


@pytest.fixture
def keeper(home, started):
    """Starts one, without the package or any other library, whose worker is this code. Returns its port."""

    def start(code, **options):
        port = free_port()
        record = {"port": port, "password": "secret", "commands": [["/gone/python"], [sys.executable, "-c", code]]}
        (home / control.RECORD).write_text(json.dumps(record))
        started(subprocess.Popen([sys.executable, "-S", "-m", "standby.keeper", home], cwd=FOLDER.parent, **options))
        eventually(lambda: is_listening(port))
        return port

    return start


def tunnel(port, target):
    connection = socket.create_connection(("127.0.0.1", port), 60)
    connection.sendall(
        f"CONNECT {target} HTTP/1.1\r\nProxy-Authorization: Basic aGVhZHJvb20tOnNlY3JldA==\r\n\r\n".encode()
    )
    return connection


def test_it_needs_only_the_standard_library_of_python_3_9():
    for path in FOLDER.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 9))):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            modules += [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
            assert {module.partition(".")[0] for module in modules} <= sys.stdlib_module_names, path


def test_it_tells_why_no_worker_starts_and_carries_more_tunnels_than_launchd_allows_files(keeper, server):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    port = keeper("exit('It broke.')", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard)))
    with ExitStack() as stack:
        for _ in range(150):
            assert b" 200 " in stack.enter_context(tunnel(port, f"127.0.0.1:{server.port}")).recv(100)
    assert control.health(port, LOGIN, 30) == {"trouble": "failing", "detail": "It broke."}


def test_workers_that_keep_ending_as_soon_as_they_listen_count_as_a_failure(keeper):
    port = keeper(f"print('headroom-ready {free_port()}')")
    eventually(lambda: control.health(port, LOGIN, 30)["trouble"] == "failing")


@pytest.mark.parametrize(
    "head", [b"", b"\xff\x00\r\n\r\n", b"GET http://[ HTTP/1.1\r\n\r\n", b"CONNECT a:b HTTP/1.1\r\n\r\n"]
)
def test_what_is_no_request_costs_only_its_connection(keeper, head):
    port = keeper("exit(1)")
    with socket.create_connection(("127.0.0.1", port), 60) as connection:
        connection.sendall(head)
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(100) == b""
    eventually(lambda: control.health(port, LOGIN, 30)["trouble"] == "failing")
