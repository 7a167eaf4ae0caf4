"""What the background proxy adds to `headroom serve`: its keeper's relay, and finding each connection's caller."""

import json
import statistics
import subprocess
from contextlib import closing

import psutil

from tests.bench import wires
from tests.bench.measure import median_ms
from tests.support.agent import Agent
from tests.support.background import ByVariables, proxies, stop_proxies
from tests.support.links import Https
from tests.support.processes import BIN, Serve, bare_environment
from tests.support.server import Server


def run(home, results):
    with closing(Server(home)) as server:
        # Without systemctl on the PATH, `install` starts the proxy itself.
        environment = bare_environment(home) | {"PATH": "", "SSL_CERT_FILE": str(server.ca_file)}
        environment |= {"ANTHROPIC_BASE_URL": server.url, "HEADROOM_HOSTS": server.url}
        serve = Serve(home, server, "--store", f"sqlite://{home}/serve.db")
        try:
            subprocess.run(
                [BIN / "headroom", "install", "claude", "-y"], env=environment, check=True, capture_output=True
            )
            settings = json.loads((home / ".claude/settings.json").read_text())
            _compare(results, Https(server, serve), ByVariables(server, settings["env"]))
            line = {"input": b'{"session_id": "a"}', "env": environment, "capture_output": True, "check": True}
            shown_ms = median_ms(lambda: subprocess.run(settings["statusLine"]["command"], shell=True, **line), 9)
            results.table("The installed proxy", "", "")
            results.row("Status line, ms", shown_ms)
            results.row("Keeper's memory, MB", psutil.Process(proxies(home)[0].pid).memory_info().rss / 2**20)
        finally:
            serve.kill()
            stop_proxies(home)


def _compare(results, *links):
    results.table("Delay until the provider has a request, ms (median)", "", "`serve`", "Installed")
    for name, turns in wires.LENGTHS.items():
        timed = [wires.Timed(link) for link in links]
        wires.converse([Agent(each) for each in timed], turns)
        medians = [statistics.median(each.delays[-16:]) for each in timed]
        results.row(f"A {name} conversation", *medians)
        results.at_most(f"the keeper's delay in a {name} conversation, in ms,", medians[1] - medians[0], 2)

    def reconnect(link):
        link.close()
        link.connect()
        link.connection.connect()

    results.row("A new connection", *(median_ms(lambda link=link: reconnect(link), 30) for link in links))
