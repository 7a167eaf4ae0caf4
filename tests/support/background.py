"""The background proxy that `headroom run` and `headroom install` leave running, and ways to talk through it."""

import base64
import http.client
import json
import ssl
import subprocess
import sys
from contextlib import suppress
from urllib.parse import urlsplit

import psutil

from tests.support.links import Https
from tests.support.processes import BIN, bare_environment

RARE_TRUST = "CODEX_CA_CERTIFICATE"
"""For the mock's CA where the test's process is the client: an SSL_CERT_FILE in its shell wins over the proxy's."""
PRINT_AND_WAIT = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"


def proxies(home):
    """The keepers that were started with this home folder."""
    return _processes(home, "standby.keeper", "launch.resident")


def workers(home):
    return _processes(home, "launch.worker")


def stop_proxies(home):
    if not any(home.glob("**/headroom/proxy")) and not any(home.glob("**/headroom/logs")):
        return
    for process in (*proxies(home), *workers(home)):
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _processes(home, *modules):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            command = " ".join(process.cmdline()[:7])
            if any(module in command for module in modules) and process.environ().get("HOME") == str(home):
                found.append(process)
    return found


class ByVariables(Https):
    """A link that knows only what a client's variables tell it."""

    def __init__(self, server, variables, host="localhost"):
        super().__init__(server, host=host)
        self.url = urlsplit(variables["HTTPS_PROXY"])
        self._tls = ssl.create_default_context(cafile=variables["SSL_CERT_FILE"])

    def connect(self):
        login = base64.b64encode(f"{self.url.username}:{self.url.password}".encode()).decode()
        self.connection = http.client.HTTPSConnection("127.0.0.1", self.url.port, context=self._tls, timeout=60)
        self.connection.set_tunnel(self.host, self.server.port, {"Proxy-Authorization": f"Basic {login}"})


class OpenRun:
    """A `headroom run` whose command waits, so that a test can make the command's requests itself."""

    def __init__(self, home, server, *options, program=sys.executable, **environment):
        command = [BIN / "headroom", "run", "--set", f"headroom_hosts={server.url}", *options, "--", program]
        self.process = subprocess.Popen(
            [*command, "-c", PRINT_AND_WAIT],
            env=bare_environment(home) | {"SSL_CERT_FILE": str(server.ca_file)} | environment,
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        self.variables = json.loads(line)
        self.link = ByVariables(server, self.variables)
        self.port = self.link.url.port

    def end(self):
        """Let the command exit, and return what `headroom run` printed."""
        self.link.close()
        _, told = self.process.communicate(timeout=60)
        assert self.process.returncode == 0 and "Traceback" not in told, told
        return told

    def kill(self):
        self.process.stdin.close()
        self.process.kill()
        self.process.wait()
