"""`headroom doctor`."""

import subprocess

import pytest

from headroom_mitm import config
from headroom_mitm.cli import doctor
from tests.support.processes import bare_environment, free_port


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


def test_a_default_port_that_is_taken_is_no_fault(home, server, monkeypatch):
    monkeypatch.setattr(doctor, "SERVE_PORT", server.port)
    (finding,) = doctor._shell(config.load(), None)
    assert "another program has" in finding.state and not finding.fix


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


def test_doctor_asks_before_it_goes_live(headroom):
    done = headroom("doctor", "--port", free_port(), "--live", "claude", input="n\n", check=False)
    assert done.returncode == 1 and "on your account" in done.stdout and "Aborted" in done.stderr


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        (".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "https://gw.example/v1"}}', "=https://gw.example."),
        (".claude/settings.json", '{"env": {"HTTPS_PROXY": "socks5://127.0.0.1:1"}}', "not through the socks5"),
        (".codex/.env", "export HTTPS_PROXY='http://127.0.0.1:1'", "names a proxy"),
        (".codex/.env", "NO_PROXY=openai.com", "sends api.openai.com past"),
        (".codex/config.toml", 'model_provider = "a"\n[model_providers.a]\nbase_url = "http://a:81"', "=http://a:81."),
    ],
)
def test_doctor_reads_the_clients_settings(headroom, home, name, content, told):
    (home / name).parent.mkdir()
    (home / name).write_text(content)
    done = headroom("doctor", "--port", free_port(), check=False)
    assert done.returncode == 1 and told in done.stdout


def test_doctor_finds_a_daemon_that_holds_a_dead_port(headroom, home, started):
    port = free_port()
    (home / "daemon").write_text("read line")
    environment = bare_environment(home) | {"HTTPS_PROXY": f"http://127.0.0.1:{port}"}
    command = ["claude", "daemon", "run"]
    daemon = started(subprocess.Popen(command, executable="sh", env=environment, cwd=home, stdin=subprocess.PIPE))
    told = headroom("doctor", "--port", free_port(), check=False).stdout
    assert f"Claude Code's daemon (process {daemon.pid}): points at port {port}" in told
    assert "claude daemon stop --any" in told
