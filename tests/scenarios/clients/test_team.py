"""A team's deployment, with each part on a host of its own, through the loss of its replicas and of its Redis master.

The members' host has only loopback, on which the balancer listens.
"""

import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest

from headroom_core.conversation.usage_records import manifests
from headroom_core.store import open_store, users
from tests.support import altered
from tests.support.dialects import HOUR
from tests.support.gateway import Certificate, Gateway
from tests.support.network import Network
from tests.support.outputs import build_log
from tests.support.processes import ROOT, Process, bare_environment, eventually
from tests.support.provider import MARKER, Turn, retrieve
from tests.support.redis_groups import Watched
from tests.support.server import Server
from tests.support.today import API_KEY, module

PORT = 8443
FILES = 30
COMMANDS = ["cat build.log", *(f"cat m{number}.py" for number in range(FILES)), "sh wait.sh"]
KILL_REPLICA_AT = 8
KILL_MASTER_AT = 16
KILL_OTHER_REPLICA_AT = 24
STREAM_JSON = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]


class Balancer(Process):
    """HAProxy, as scripts/haproxy.cfg sets it up."""

    port = PORT

    def __init__(self, home, host, members):
        text = (ROOT / "scripts/haproxy.cfg").read_text()
        text = text.replace(f"bind :{PORT}", f"bind 127.0.0.1:{PORT} namespace {members.name}")
        (home / "haproxy.cfg").write_text(re.sub("resolvers system|parse-resolv-conf", "", text))  # There is no DNS.
        super().__init__(["haproxy", "-db", "-f", home / "haproxy.cfg"], home, host=host)


class Deployment:
    def __init__(self, home, provider, started):
        self.home, self.provider, self.started = home, provider, started
        network = Network()
        self.members = network.island("members")
        self.server = Server(home, (network.address,), address=network.address)
        self.server.provider = provider
        self.redis = Watched(home, started, 3, hosts=[network.host(name) for name in ("redis1", "redis2", "watchers")])
        self.certificate = Certificate(home)
        self.ahead = 0
        self.skip(0)
        self.replicas = [self._replica(network.host(f"gateway{number}")) for number in (1, 2)]
        self.balancer = started(Balancer(home, network.host("balancer"), self.members))

    def _replica(self, host):
        with Path("/etc/hosts").open("a") as hosts:
            print(host.address, host.name, file=hosts)
        options = ["--store", self.redis.url, "--provider", f"anthropic=https://{Network.address}:{self.server.port}"]
        where = {"program": altered.program("clocked"), "host": host, "port": PORT}
        return self.started(Gateway(self.home, self.server, self.certificate, *options, **where))

    def skip(self, seconds):
        """Move the replicas' clocks and the provider's."""
        self.ahead += seconds
        self.provider.clock.now += seconds
        (self.home / "soon").symlink_to(str(self.ahead))
        (self.home / "soon").replace(self.home / "ahead")

    def start_client(self, name, headroom, *command):
        """Add a user, and start their client with the settings that this prints."""
        told = headroom("user", "add", name, "--url", f"https://localhost:{PORT}", "--store", self.redis.url).stdout
        settings = json.loads(re.search(r"^\{.*?^\}", told, re.DOTALL | re.MULTILINE)[0])["env"]
        home = self.home / name
        home.mkdir()
        (home / "build.log").write_text(build_log())
        (home / "wait.sh").write_text(f"until [ -e {self.home}/go ]; do sleep 0.1; done; echo ended")
        for number in range(FILES):
            (home / f"m{number}.py").write_text(module(number))
        trust = dict.fromkeys(["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"], str(self.certificate.ca_file))
        environment = bare_environment(home) | settings | trust
        environment |= {"ANTHROPIC_API_KEY": f"{API_KEY}-{name}", "SHELL": "/bin/bash"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return self.started(subprocess.Popen([*self.members.enter, *command], env=environment, cwd=home, **pipes))


class Model:
    """It runs the commands and then, asked again, retrieves. At each of `stops` its responses wait for the test."""

    def __init__(self, stops):
        self.stops = {stop: threading.Event() for stop in stops}
        self.waiting = {stop: set() for stop in stops}

    def __call__(self, received):
        done = len(received.results)
        if done in self.stops:
            self.waiting[done].add(received.headers["user-agent"])
        if done < len(COMMANDS):
            return Turn(calls=[("Bash", {"command": COMMANDS[done]})], before_end=self.stops.get(done))
        if done > len(COMMANDS):
            return Turn("Found it.")
        if any("What failed?" in part.text for part in received.parts):
            return Turn(calls=[retrieve()])
        return Turn("Read.")

    def reach(self, stop):
        """Wait until both users have a response in flight."""
        eventually(lambda: len(self.waiting[stop]) == 2, 60)
        return self.stops[stop]


def ask_claude(claude, prompt):
    print(json.dumps({"type": "user", "message": {"role": "user", "content": prompt}}), file=claude.stdin, flush=True)
    return next(event for event in map(json.loads, claude.stdout) if event["type"] == "result")["result"]


def ask_script(script, prompt):
    print(prompt, file=script.stdin, flush=True)
    return script.stdout.readline().strip()


@pytest.fixture
def deployment(server, home, provider, started, need):
    need("haproxy")
    need("redis-server")
    if not server:
        yield None
        return
    made = Deployment(home, provider, started)
    with closing(made.server):
        yield made


def test_two_users_lose_no_history(deployment, programs, provider, headroom, home):
    last_command = len(COMMANDS) - 1
    provider.policy = model = Model([KILL_REPLICA_AT, KILL_MASTER_AT, KILL_OTHER_REPLICA_AT, last_command])
    claude = [programs / "clients/claude", "-p", "--allowedTools", "Bash", *STREAM_JSON]
    script = [sys.executable, ROOT / "tests/support/sdk_agent.py"]
    clients = {
        ask_claude: deployment.start_client("ann", headroom, *claude),
        ask_script: deployment.start_client("bob", headroom, *script),
    }
    pool = ThreadPoolExecutor(2)
    answers = [pool.submit(ask, client, "Read everything.") for ask, client in clients.items()]

    release = model.reach(KILL_REPLICA_AT)
    second, first = sorted(deployment.replicas, key=lambda replica: len(replica.log))
    first.kill()
    release.set()

    release = model.reach(KILL_MASTER_AT)
    deployment.redis.master.kill()
    release.set()

    # From here on a replica that remembers nothing has only the promoted Redis to go by.
    release = model.reach(KILL_OTHER_REPLICA_AT)
    eventually(lambda: deployment.redis.has_failed_over and second.log.count(" is back") >= 2)
    first.start()
    eventually(lambda: " is UP" in deployment.balancer.log)
    second.kill()
    release.set()

    release = model.reach(last_command)
    deployment.skip(275)
    release.set()
    eventually(lambda: first.log.count("cache refresh") == 2, 60)
    (home / "go").touch()
    assert [answer.result(120) for answer in answers] == ["Read."] * 2

    deployment.skip(2 * HOUR)
    assert [ask(client, "What failed?") for ask, client in clients.items()] == ["Found it."] * 2

    assert not provider.refusals
    assert not any("hr-" in repr(received.headers) for received in provider.received)
    for name in ("ann", "bob"):
        check_history([each for each in provider.received if f"{API_KEY}-{name}" in repr(each.headers) and each.tools])
    with closing(open_store(deployment.redis.url)) as store:
        recorded = {name: list(manifests(part)) for name, part in users.everyone(store).items()}
    assert {name: {each.client for each in found} for name, found in recorded.items()} == {
        "": set(),
        "ann": {"claude-code"},
        "bob": {"anthropic-sdk"},
    }
    assert not any("Traceback" in replica.log for replica in deployment.replicas)


def check_history(received):
    """One user's requests show a view, one refresh, a trim and a retrieval, and each extends the last but the trim."""
    *before, trimmed, retrieving = received
    assert MARKER.search(before[-1].results[0]) and len(before[-1].results[0]) < len(build_log()) / 5
    (refresh,) = [each for each in received if each.body["max_tokens"] == 0]
    assert refresh.read == refresh.size
    assert [later for earlier, later in pairwise(received) if not later.extends(earlier)] == [trimmed]
    assert "[Old output of" in trimmed.results[1]
    assert retrieving.results[-1].count("größe") == build_log().count("größe")
