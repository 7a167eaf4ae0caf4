"""The way on from the installed port, with a worker and without: each client's own, wherever the machine is."""

import asyncio
import socket
import subprocess
import sys
import urllib.request

import pytest

from headroom_mitm.clients import CLAUDE_CODE, CODEX
from headroom_mitm.standby.networks import Network, NoRoute
from headroom_mitm.standby.routes import Router
from headroom_mitm.trust import variables
from tests.support.processes import bare_environment, eventually, free_port

# Like a real client, it is started with the shell's variables and then takes those in its settings.
CLIENT = """
import json, os, sys, urllib.request
os.environ.update(json.load(open(".claude/settings.json"))["env"])
try:
    print(urllib.request.urlopen(sys.argv[1]).status)
except OSError as error:
    print(error, getattr(error, "read", bytes)())
"""


@pytest.fixture
def get(home, headroom, server):
    """Fetches a URL as an installed client whose shell has these variables."""
    trust = {"SSL_CERT_FILE": str(server.ca_file)}
    usual = trust | {"ANTHROPIC_BASE_URL": server.url, "HEADROOM_HOSTS": server.url, "PATH": "/none"}
    headroom("install", "claude", "--yes", environment=usual)

    def fetch(url, **shell):
        command = [sys.executable, "-c", CLIENT, f"{url}/ping"]
        return subprocess.check_output(command, env=bare_environment(home) | shell, cwd=home, text=True).strip()

    return fetch


def test_every_kind_of_connection_follows_the_clients_shell_and_no_proxy_that_is_there_is_gone_round(
    get, server, start_proxy, headroom
):
    company = start_proxy("--proxyauth", "me:p@ss", "--ignore-hosts", f":{server.port}$", addon=False)
    plain = start_proxy("--mode", f"reverse:{server.url}", addon=False)
    office = dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY"), company.url.replace("//", "//me:p%40ss@"))
    urls = [server.url, f"https://127.0.0.1:{server.port}", plain.url]

    def through_company(**shell):
        before = company.log.count("server connect")
        assert [get(url, **shell) for url in urls] == ["200"] * 3
        return company.log.count("server connect") - before

    assert through_company() == 0
    assert through_company(**office, NO_PROXY="localhost 127.0.0.1") == 0
    for url in urls:
        assert get(url, HTTPS_PROXY=company.url, HTTP_PROXY=company.url) != "200"
    assert through_company(**office) == 3

    headroom("stop")
    assert through_company(**office) == 3
    company.kill()
    eventually(lambda: get(server.url) == "200")
    assert through_company() == 0


def test_a_proxy_that_is_down_is_named_to_the_client_and_in_the_log(get, server, home):
    port = free_port()
    assert f"The proxy 127.0.0.1:{port} is down" in get(server.url, HTTPS_PROXY=f"http://me:secret@127.0.0.1:{port}")
    log = (home / ".local/state/headroom/logs/proxy.log").read_text()
    assert f"127.0.0.1:{port} is down" in log and "secret" not in log


def test_a_ca_that_only_a_later_shell_names_counts_for_that_shell_alone(home, headroom, server):
    usual = {"ANTHROPIC_BASE_URL": server.url, "HEADROOM_HOSTS": server.url, "PATH": "/none"}
    headroom("install", "claude", "--yes", environment=usual)
    command = [sys.executable, "-c", CLIENT, f"{server.url}/ping"]
    for shell, told in (({"NODE_EXTRA_CA_CERTS": str(server.ca_file)}, "200"), ({}, "Certificate verify failed")):
        assert told in subprocess.check_output(command, env=bare_environment(home) | shell, cwd=home, text=True)


def test_a_proxy_that_is_not_on_this_network_is_gone_round_only_if_that_helps(monkeypatch, server):
    resolve = socket.getaddrinfo

    def at_home(host, *more, **named):
        if host == "proxy.invalid":
            raise socket.gaierror
        return resolve(host, *more, **named)

    monkeypatch.setattr(socket, "getaddrinfo", at_home)
    office = Network("http://proxy.invalid:3128")
    assert asyncio.run(Router().choose(office, Network(), "https", "127.0.0.1", server.port)) is None
    with pytest.raises(NoRoute, match=r"proxy\.invalid:3128"):
        asyncio.run(Router().choose(office, Network(), "https", "127.0.0.1", free_port()))


def test_a_socks_proxy_is_an_error_only_for_the_client_that_names_it(server):
    socks = Network(f"socks5://127.0.0.1:{free_port()}")
    assert asyncio.run(Router().choose(Network(), socks, "https", "127.0.0.1", server.port)) is None
    with pytest.raises(NoRoute, match="socks5"):
        asyncio.run(Router().choose(socks, Network(), "https", "127.0.0.1", server.port))


def test_each_client_looks_for_its_proxy_where_it_does_itself(monkeypatch):
    both = {"https_proxy": "lower", "HTTPS_PROXY": "upper"}
    assert [variables.network(both, client).https for client in (CLAUDE_CODE, CODEX)] == ["lower", "upper"]
    assert [variables.network({"HTTP_PROXY": "a"}, client).https for client in (CLAUDE_CODE, CODEX)] == ["a", ""]
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(urllib.request, "getproxies_macosx_sysconf", lambda: {"https": "system"}, raising=False)
    assert [variables.network({}, client).https for client in (CLAUDE_CODE, CODEX)] == ["", "system"]
