"""`headroom env` and `headroom serve`."""

import shlex
import subprocess

import pytest

from tests.support.agent import Agent, converse
from tests.support.background import RARE_TRUST, ByVariables, OpenRun
from tests.support.links import Https
from tests.support.processes import BIN, Serve, bare_environment, free_port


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


def variables_in(output):
    return dict(shlex.split(line)[1].split("=", 1) for line in output.splitlines())


def test_env_warns_when_no_proxy_is_listening(headroom):
    port = free_port()
    done = headroom("env", "--port", port)
    assert f"No proxy is listening on port {port}" in done.stderr
    assert variables_in(done.stdout)["HTTPS_PROXY"] == f"http://127.0.0.1:{port}"


def test_env_finds_the_port_and_the_hosts_of_serve_and_stop_ends_it(headroom, home, server, started):
    serve = started(Serve(home, server))
    done = headroom("env")
    assert not done.stderr
    converse(Agent(ByVariables(server, variables_in(done.stdout))))
    assert f"Stopped the proxy on port {serve.port}" in headroom("stop").stdout
    assert serve.process.wait(30) == 0


def test_env_hands_out_the_background_proxy_with_the_hosts_of_earlier_runs(headroom, home, server, started):
    run = started(OpenRun(home, server, **{RARE_TRUST: str(server.ca_file)}))
    run.end()
    shell = variables_in(headroom("env").stdout)
    assert "fix " not in headroom("doctor", environment=shell).stdout
    headroom("run", "true")
    link = ByVariables(server, shell)
    assert link.url.port == run.port
    converse(Agent(link))
    assert "evaluated `headroom env`" in headroom("stop").stdout
