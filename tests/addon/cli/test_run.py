"""`run`, `serve`, `env`, `doctor`, and the CA behind them."""

import json
import os
import pty
import select
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError
from mitmproxy.certs import CertStore

from headroom_mitm import hosts
from headroom_mitm.trust import authority, variables
from tests.support.agent import Agent, converse
from tests.support.links import Https
from tests.support.outputs import build_log
from tests.support.processes import BIN, ROOT, Serve, bare_environment, free_port
from tests.support.provider import Turn, retrieve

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

    def run(url=server.url, **environment):
        environment |= {"SSL_CERT_FILE": str(server.ca_file), "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-c", CLIENT, url]
        return headroom("run", "--set", f"headroom_hosts={server.url}", "--", *command, environment=environment)

    return run


def test_several_runs_at_once_each_end_with_one_line_and_edit_nothing(run_client, provider, home):
    with ThreadPoolExecutor() as pool:
        for done in pool.map(lambda _: run_client(), range(3)):
            (line,) = done.stderr.splitlines()
            assert not done.stdout and line.startswith("Headroom: Saved $") and "3 requests" in line
    assert "<<ccr:" in provider.last.results[0]
    assert [path.name for path in home.iterdir()] == [".local"]


def test_the_childs_other_hosts_are_tunnelled_and_its_own_roots_still_count(run_client, server, provider):
    assert "No requests" in run_client(f"https://127.0.0.1:{server.port}").stderr
    assert len(provider.received) == 3 and "headroom_retrieve" not in provider.last.tools


def test_a_company_proxy_is_chained_also_under_another_headroom(run_client, start_proxy, headroom):
    company = start_proxy("--proxyauth", "me:p@ss", "--ignore-hosts", ".*", addon=False)
    url = company.url.replace("//", "//me:p%40ss@")
    assert "3 requests" in run_client(HTTPS_PROXY=url).stderr
    assert company.log.count("server connect") == 3
    inner = variables.routes("http://127.0.0.1:1", [], {"HTTPS_PROXY": url})
    assert variables.chained(inner, 2).items() >= {("mode", f"upstream:{company.url}"), ("upstream_auth", "me:p@ss")}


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


def test_the_child_gets_the_proxy_s_password_and_a_busy_metrics_port_stops_nothing(run_client, home, server):
    (home / ".mitmproxy").mkdir()
    (home / ".mitmproxy/config.yaml").write_text(f"proxyauth: me:p@ss\nheadroom_metrics_port: {server.port}\n")
    told = run_client().stderr
    assert "3 requests" in told and "Metrics cannot" in told


def test_a_run_that_saved_nothing_says_why(headroom, run_client):
    environment = {"NO_PROXY": ".anthropic.com", "OPENAI_BASE_URL": "https://gateway.example/v1"}
    told = headroom("run", "true", environment=environment).stderr
    assert "sends api.anthropic.com past" in told and "gateway.example is not decrypted" in told
    headroom("pause")
    assert "paused" in run_client().stderr


def test_warnings_are_told_when_the_child_has_ended(headroom):
    lines = headroom("run", "--store", "unix:///nonexistent/redis.sock", "true").stderr.splitlines()
    assert "cannot be used" in lines[0] and lines[1].endswith("run.log.") and len(lines) == 3


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -TERM $$", -15), ("kill -KILL $$", -9)])
def test_the_exit_status_is_the_childs(headroom, script, status):
    assert headroom("run", "sh", "-c", script, check=False).returncode == status


def test_the_child_has_standard_input_and_a_missing_one_gets_a_message(headroom):
    assert headroom("run", "--", "cat", input="hello").stdout == "hello"
    done = headroom("run", "no-such-agent", check=False)
    assert (done.returncode, done.stderr) == (127, "Error: There is no command no-such-agent on the PATH.\n")


def test_a_known_client_is_told_how_to_resume(headroom, home):
    (home / "codex").symlink_to("/bin/true")
    assert headroom("run", "./codex").stderr.endswith("To resume: headroom run -- ./codex resume --last\n")


def test_a_signal_that_is_sent_to_us_reaches_the_child(home):
    command = [BIN / "headroom", "run", "sh", "-c", "trap 'exit 9' TERM; echo up; while :; do sleep 0.1; done"]
    with subprocess.Popen(command, env=bare_environment(home), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(20) == 9


@pytest.mark.filterwarnings("ignore:.*forkpty")
def test_in_a_terminal_ctrl_c_reaches_the_child_once_and_ctrl_z_stops_the_job(home):
    (home / "child.py").write_text(
        "import os, select, signal\n"
        "signal.signal(signal.SIGINT, lambda *_: os.write(1, b'[interrupted]'))\nprint('[up]')\n"
        "while not select.select([0], [], [], 0.05)[0]: pass\nprint('[got', input() + ']')"
    )
    pid, terminal = pty.fork()
    if not pid:
        os.execvpe("bash", ["bash", "--norc", "-i"], bare_environment(home))
    screen = bytearray()

    def type_until(keys, expected):
        os.write(terminal, keys.encode())
        while expected.encode() not in screen:
            assert select.select([terminal], [], [], 20)[0], screen.decode()
            screen.extend(os.read(terminal, 4096))

    try:
        type_until(shlex.join([str(BIN / "headroom"), "run", sys.executable, str(home / "child.py")]) + "\n", "[up]")
        type_until("\x03", "[interrupted]")
        type_until("\x1a", "Stopped")
        type_until("fg\nword\n", "[got word]")
        type_until("", "Headroom: ")
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    assert screen.count(b"[interrupted]") == 1


@pytest.mark.parametrize(("shell", "apply"), [("bash", 'eval "$({})"'), ("fish", "{} | source")])
def test_env_sends_a_shell_through_serve_and_doctor_agrees(home, server, started, need, headroom, shell, apply):
    odd = home / "it's a \\ $home"
    odd.mkdir()
    serve = started(Serve(home, server))
    converse(Agent(Https(server, serve)))
    options = shlex.join(map(str, serve.options))
    unset = headroom("doctor", *serve.options, check=False)
    assert unset.returncode == 1 and "fix  HTTPS_PROXY" in unset.stdout and "fix  CODEX_CA_CERTIFICATE" in unset.stdout

    script = apply.format(f"{BIN}/headroom env --shell {shell} {options}") + f"; {BIN}/headroom doctor {options}"
    (odd / "headroom").symlink_to(home / ".local/state/headroom")
    environment = bare_environment(home) | {"XDG_STATE_HOME": str(odd)}
    done = subprocess.run([need(shell), "-c", script], env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0 and "Codex will trust its CA" in done.stdout, done.stdout + done.stderr


def test_powershell_quoting():
    assert variables.assignment("powershell", "A", "it's ’$x") == "$env:A = 'it''s ’’$x'"


@pytest.mark.parametrize(
    ("arguments", "environment", "fix"),
    [
        (["--store", "unix:///nonexistent/redis.sock"], {}, "Start its server"),
        ([], {"ANTHROPIC_BASE_URL": "https://gateway.example/v1"}, "--set headroom_hosts="),
        ([], {"OPENAI_BASE_URL": "http://[x", "HTTPS_PROXY": "http://127.0.0.1:abc"}, "Correct it"),
        ([], {"HTTPS_PROXY": "socks5://127.0.0.1:{port}"}, "not through the socks5 one"),
        ([], {"no_proxy": "openai.com"}, "past the proxy"),
        (["--set", "headroom_paused=true"], {}, "headroom resume"),
        ([], {"HTTPS_PROXY": "http://127.0.0.1:{port}"}, "headroom serve --port"),
    ],
)
def test_doctor_names_the_fix(headroom, arguments, environment, fix):
    port = free_port()
    environment = {name: value.format(port=port) for name, value in environment.items()}
    done = headroom("doctor", "--port", port, *arguments, environment=environment, check=False)
    assert done.returncode == 1 and fix in done.stdout


def test_doctor_knows_a_port_that_another_program_has(headroom, server):
    assert "another program has" in headroom("doctor", "--port", server.port, check=False).stdout


def test_doctor_tells_a_company_proxy_from_plain_mitmproxy_with_a_password(headroom, start_proxy):
    company = start_proxy("--proxyauth", "me:pass", addon=False)
    assert "another proxy" in headroom("doctor", environment={"HTTPS_PROXY": company.url}).stdout
    plain = start_proxy("--proxyauth", "me:pass")
    told = headroom("doctor", "--port", plain.port, "--set", "proxyauth=me:pass", check=False).stdout
    assert "that it logged" in told and "headroom env" not in told


def test_doctor_finds_a_damaged_store(headroom, store):
    store.write(put={f"ledger/{n}": bytes(900) for n in range(300)})
    store.close()
    with open(store.name, "r+b") as file:  # noqa: PTH123
        file.seek(100_000)
        file.write(bytes(40_000))
    assert "fix  store" in headroom("doctor", "--port", free_port(), check=False).stdout


def test_a_damaged_ca_is_replaced(home):
    (first,) = authority.authorities(hosts.PROVIDERS)
    (first / authority.KEY_FILE).write_text("")
    assert first not in authority.authorities(hosts.PROVIDERS)


def test_doctor_asks_before_it_goes_live(headroom):
    done = headroom("doctor", "--port", free_port(), "--live", "claude", input="n\n", check=False)
    assert done.returncode == 1 and "on your account" in done.stdout and "Aborted" in done.stderr


@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("api.anthropic.com", True),
        ("mine.openai.azure.com", True),
        ("github.com", False),
        ("storage.googleapis.com", False),
    ],
)
def test_the_ca_can_vouch_for_the_decrypted_hosts_only(home, name, allowed):
    (folder,) = authority.authorities(hosts.PROVIDERS)
    assert not (folder.stat().st_mode | (folder / authority.KEY_FILE).stat().st_mode) & 0o077
    signer = CertStore.from_store(folder, "mitmproxy", 2048)
    leaf = signer.get_cert(name, [x509.DNSName(name)]).cert.to_cryptography()
    verifier = (
        PolicyBuilder().store(Store([signer.default_ca.to_cryptography()])).build_server_verifier(x509.DNSName(name))
    )
    if allowed:
        assert len(verifier.verify(leaf, [])) == 2
    else:
        with pytest.raises(VerificationError, match="name constraint"):
            verifier.verify(leaf, [])


def test_the_ca_is_renewed_when_the_hosts_change_and_before_it_expires(home, monkeypatch):
    (first,) = authority.authorities(hosts.PROVIDERS)
    assert authority.authorities(hosts.PROVIDERS) == [first]
    assert first not in authority.authorities([*hosts.PROVIDERS, hosts.parse("10.0.0.7:8000")])
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + authority.LIFETIME_S - 60)
    old, new = authority.authorities(hosts.PROVIDERS)
    monkeypatch.setattr(time, "time", lambda: now + authority.LIFETIME_S + 60)
    assert old == first and authority.authorities(hosts.PROVIDERS) == [new] and not first.exists()


def test_mitmdump_and_the_command_share_their_options(home, headroom, server, start_proxy):
    (home / ".mitmproxy").mkdir()
    (home / ".mitmproxy/config.yaml").write_text(f"headroom_store: sqlite://{home}/mine.db\nheadroom_exclude: [Re*]\n")
    converse(Agent(Https(server, start_proxy())))
    assert (home / "mine.db").exists() and json.loads(headroom("stats", "--json").stdout)["total"]["requests"] == 4
