"""`headroom run`: the command's route, its options, and what is said before and after it."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from tests.support.agent import Agent
from tests.support.background import OpenRun, proxies
from tests.support.outputs import build_log
from tests.support.processes import BIN, ROOT, Redis, free_port
from tests.support.provider import MARKER, Turn, retrieve

# A client that knows only what the environment tells it.
CLIENT = """
import sys, types, urllib.request
from tests.support.agent import Agent
from tests.support.outputs import build_log

def send(path, headers, body):
    with urllib.request.urlopen(urllib.request.Request(sys.argv[1] + path, body, headers)) as response:
        return 200, True, response.read()

agent = Agent(types.SimpleNamespace(send=send, provider=types.SimpleNamespace(script=[])), cli=False)
for _ in range(3):
    agent.step(outputs=[build_log()])
"""


@pytest.fixture
def run_client(headroom, server, provider):
    provider.policy = lambda received: Turn(calls=[("Bash", {"command": f"pytest {len(received.results)}"})])

    def run(*under, url=server.url, **environment):
        environment |= {"SSL_CERT_FILE": str(server.ca_file), "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-c", CLIENT, url]
        return headroom("run", *under, "--set", f"headroom_hosts={server.url}", "--", *command, environment=environment)

    return run


def test_several_runs_at_once_each_end_with_one_line_and_edit_nothing(run_client, provider, home):
    with ThreadPoolExecutor() as pool:
        for done in pool.map(lambda _: run_client(), range(3)):
            (line,) = done.stderr.splitlines()
            assert not done.stdout and line.startswith("Headroom: Saved $") and "3 requests" in line
    assert "<<ccr:" in provider.last.results[0]
    assert [path.name for path in home.iterdir()] == [".local"]
    assert len(proxies(home)) == 1


def test_the_childs_other_hosts_are_tunnelled_and_its_own_roots_still_count(run_client, server, provider):
    assert "No requests" in run_client(url=f"https://127.0.0.1:{server.port}").stderr
    assert len(provider.received) == 3 and "headroom_retrieve" not in provider.last.tools


def test_a_company_proxy_is_chained_also_under_another_headroom(run_client, start_proxy):
    company = start_proxy("--proxyauth", "me:p@ss", "--ignore-hosts", ".*", addon=False)
    url = company.url.replace("//", "//me:p%40ss@")
    assert "3 requests" in run_client(HTTPS_PROXY=url).stderr
    assert company.log.count("server connect") == 3
    assert "3 requests" in run_client(BIN / "headroom", "run", HTTPS_PROXY=url).stderr
    assert company.log.count("server connect") == 6


def test_a_gateway_that_is_exempt_from_the_company_proxy_stays_so(run_client, start_proxy, provider):
    company = start_proxy("--proxyauth", "me:pass", addon=False)
    provider.script += [Turn(calls=[("Bash", {"command": "pytest"})]), Turn(calls=[retrieve()])]
    run_client(HTTPS_PROXY=company.url.replace("//", "//me:pass@"), NO_PROXY="localhost")
    assert provider.last.results[1] == build_log()
    assert "client connect" not in company.log


def test_so_does_a_plain_local_server(headroom, start_proxy, server, provider):
    company = start_proxy("--proxyauth", "me:pass", addon=False)
    local = start_proxy("--mode", f"reverse:{server.url}", addon=False)
    provider.script += [
        Turn(calls=[("Bash", {"command": "pytest"})]),
        Turn(calls=[retrieve()]),
        Turn(calls=[("Bash", {})]),
    ]
    environment = {"HTTPS_PROXY": company.url.replace("//", "//me:pass@"), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", CLIENT, local.url]
    headroom("run", "--set", f"headroom_hosts={local.url}", "--", *command, environment=environment)
    assert provider.last.results[1] == build_log() and "client connect" not in company.log
    assert not any("proxy-authorization" in each.headers for each in provider.received)


def test_roots_in_a_folder_count_too(headroom, server, provider, home, need):
    (home / "roots").mkdir()
    (home / "roots/company.pem").write_bytes(server.ca_file.read_bytes())
    subprocess.run([need("openssl"), "rehash", home / "roots"], check=True)
    provider.policy = lambda received: Turn(calls=[("Bash", {})])
    environment = {"SSL_CERT_DIR": str(home / "roots"), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", CLIENT, server.url]
    assert (
        "3 requests"
        in headroom("run", "--set", f"headroom_hosts={server.url}", *command, environment=environment).stderr
    )


def test_the_users_own_proxyauth_and_a_busy_metrics_port_stop_nothing(run_client, home, server):
    (home / ".mitmproxy").mkdir()
    (home / ".mitmproxy/config.yaml").write_text(f"proxyauth: me:p@ss\nheadroom_metrics_port: {server.port}\n")
    told = run_client().stderr
    assert "3 requests" in told and "Metrics cannot" in told


def test_a_way_past_the_proxy_is_told_before_the_command_starts(headroom):
    environment = {"NO_PROXY": ".anthropic.com", "OPENAI_BASE_URL": "https://gateway.example/v1"}
    before, _ = headroom("run", "sh", "-c", "echo started >&2", environment=environment).stderr.split("started")
    assert "sends api.anthropic.com past" in before and "gateway.example is not decrypted" in before


def test_a_subscriber_is_told_once_what_they_are_choosing_and_a_key_is_not(headroom, home):
    (home / "claude").symlink_to(shutil.which("true"))
    (home / ".claude.json").write_text('{"oauthAccount": {}}')
    told = [headroom("run", "./claude", environment=each).stderr for each in ({"ANTHROPIC_API_KEY": "a"}, {}, {})]
    assert ["anthropic.com/legal/aup" in each for each in told] == [False, True, False]


def test_without_a_state_folder_the_command_still_runs_and_the_user_is_told(headroom, home):
    (home / "file").touch()
    done = headroom("run", "sh", "-c", "echo $HTTPS_PROXY.", environment={"XDG_STATE_HOME": str(home / "file")})
    assert done.stdout == ".\n" and "runs without" in done.stderr


def test_a_redis_with_a_private_ca_is_trusted_as_in_the_shell(headroom, home, need, started):
    need("redis-server")
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(home / "ca.pem")
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(home / "redis.pem")
    files = ["--tls-cert-file", "redis.pem", "--tls-key-file", "redis.pem"]
    started(Redis(home, "--tls-port", port, *files, "--tls-auth-clients", "no"))
    trust = {"SSL_CERT_FILE": str(home / "ca.pem")}
    told = headroom("run", "--store", f"rediss://localhost:{port}/0", "true", environment=trust).stderr
    assert told.startswith("Headroom: No requests")


def test_a_run_that_was_paused_says_so(headroom, run_client):
    headroom("pause")
    assert "paused" in run_client().stderr


def test_options_and_counts_are_each_commands_own_on_one_proxy(home, server, provider, started):
    plain = started(OpenRun(home, server))
    excluding = started(OpenRun(home, server, "--set", "headroom_exclude=Read,Bash"))
    assert plain.port == excluding.port
    agents = [Agent(plain.link), Agent(excluding.link)]
    for agent in agents:
        agent.run("pytest", build_log())
    agents[1].step()
    assert provider.last.results == [build_log()]
    agents[0].run("ls", "ok")
    agents[0].step()
    assert MARKER.search(provider.last.results[0])
    assert "3 requests" in plain.end() and "2 requests" in excluding.end()


def test_the_resume_hint_comes_after_a_session_and_has_its_id(home, server, started):
    (home / "gemini").symlink_to(sys.executable)
    assert "resume" not in started(OpenRun(home, server, program="./gemini")).end()
    run = started(OpenRun(home, server, program="./gemini"))
    agent = Agent(run.link)
    agent.step()
    session = agent.headers["x-claude-code-session-id"]
    assert run.end().endswith(f"To resume: headroom run -- ./gemini --resume {session}\n")


@pytest.mark.parametrize(
    ("setting", "told"), [("headroom_store=x", "The store URL should"), ("no_such=1", "There is no option no_such.")]
)
def test_a_proxy_that_cannot_start_says_why_in_one_line(headroom, home, setting, told):
    done = headroom("run", "--set", setting, "touch", "ran", check=False)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and told in line and not (home / "ran").exists()


def test_warnings_are_told_when_the_child_has_ended(headroom):
    lines = headroom("run", "--store", "unix:///nonexistent/redis.sock", "true").stderr.splitlines()
    assert "cannot be used" in lines[0] and lines[1].endswith("proxy.log.") and len(lines) == 3
