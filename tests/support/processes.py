"""Real servers, each in a process of its own on a free loopback port."""

import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def bare_environment(home):
    return {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8"}


class Process:
    ready = ""
    """What it logs once it can serve."""

    def __init__(self, command, home, environment=None, host=None):
        """`host` is a network namespace to run it in."""
        self.command, self.home = list(map(str, [*(host.enter if host else ()), *command])), home
        self.environment = bare_environment(home) | {"PYTHONUNBUFFERED": "1"} | (environment or {})
        self._log = home / f"{self.port}.log"
        self.start()

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        with self._log.open("a") as log:
            before = len(self.log)
            self.process = subprocess.Popen(self.command, env=self.environment, stdout=log, stderr=log, cwd=self.home)
        eventually(lambda: self.ready in self.log[before:] or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()

    def memory_mb(self, kind="VmRSS"):
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split(f"{kind}:")[1].split()[0]) // 1024


class Mitmproxy(Process):
    def __init__(self, home, server, *arguments, addon=True, program="mitmdump", trusts=None, script=None, **options):
        """Keyword arguments are `headroom_*` options."""
        self.port = free_port()
        self.url, self.ca_file = f"http://127.0.0.1:{self.port}", home / ".mitmproxy/mitmproxy-ca-cert.pem"
        self.ready = "Headroom is ready" if addon else "listening at"
        command = [
            BIN / program,
            "-p",
            self.port,
            "--set",
            f"ssl_verify_upstream_trusted_ca={trusts or server.ca_file}",
        ]
        if addon:
            command += ["-s", script or ROOT / "headroom_addon.py"]
            for name, value in ({"hosts": f"localhost:{server.port}"} | options).items():
                command += ["--set", f"headroom_{name}={value}"]
        else:
            command += ["--listen-host", "127.0.0.1"]
        super().__init__([*command, *arguments], home)
        eventually(self.ca_file.with_name("mitmproxy-dhparam.pem").exists)  # The last file of a new CA.


class Redis(Process):
    ready = "eady to accept"

    def __init__(self, home, *arguments, host=None):
        self.port = free_port()
        self.address = host.address if host else "127.0.0.1"
        self.url = f"redis://{self.address}:{self.port}/0"
        options = ["--bind", self.address, "--port", self.port, "--save", "", "--dbfilename", f"{self.port}.rdb"]
        super().__init__(["redis-server", *options, *arguments], home, host=host)


class Serve(Process):
    ready = "Headroom is ready"

    def __init__(self, home, server, *arguments):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.options = ["--port", self.port, "--set", f"headroom_hosts=localhost:{server.port}"]
        command = [BIN / "headroom", "serve", *self.options, *arguments]
        super().__init__(command, home, {"SSL_CERT_FILE": str(server.ca_file)})
        self.ca_file = re.search("NODE_EXTRA_CA_CERTS=(.*?)  #", self.log)[1]
