"""`headroom install` and `headroom uninstall`. A script stands in for `systemctl --user`, which needs a login."""

import json
import os
import shutil
import subprocess
import sys

import dotenv
import pytest

from headroom_mitm.launch.instances import SERVICE
from tests.support.agent import Agent, converse
from tests.support.background import ByVariables, OpenRun, proxies
from tests.support.outputs import build_log
from tests.support.processes import BIN, bare_environment, eventually, free_port

UNIT = ".config/systemd/user/headroom.service"
SYSTEMCTL = f"""#!{sys.executable}
import os, pathlib, shlex, signal, subprocess, sys

verb = sys.argv[2]
print(*sys.argv[2:], file=open("systemctl.log", "a"))
if verb == os.environ.get("FAILS"):
    sys.exit("Job failed.")
pid = pathlib.Path("service.pid")
if verb in ("restart", "disable") and pid.exists():
    os.kill(int(pid.read_text()), signal.SIGTERM)
    pid.unlink()
if verb == "restart":
    command = shlex.split(open("{UNIT}").read().split("ExecStart=")[1].splitlines()[0])
    quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    pid.write_text(str(subprocess.Popen(command, env=dict(HOME=os.environ["HOME"]), **quiet).pid))
"""


@pytest.fixture
def user(home, headroom, server):
    """Runs `headroom` on a machine with systemd."""
    (home / "bin").mkdir()
    (home / "bin/systemctl").write_text(SYSTEMCTL)
    (home / "bin/systemctl").chmod(0o755)

    def run(*arguments, check=True, input=None, **environment):
        environment |= {"PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}", "SSL_CERT_FILE": str(server.ca_file)}
        if arguments[0] == "install":
            arguments += ("--set", f"headroom_hosts={server.url}")
        return headroom(*arguments, check=check, input=input, environment=environment)

    return run


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


def clients_files(home):
    return {path: path.read_bytes() for folder in (".claude", ".codex") for path in home.glob(f"{folder}/*")}


def claudes_settings(home):
    return json.loads((home / ".claude/settings.json").read_text())


def test_install_is_safe_to_repeat_and_uninstall_leaves_nothing(user, home, server, started):
    write(home / ".claude/settings.json", '{"theme": "dark"}')
    before = clients_files(home)
    shown = user("install", input="y\n").stdout
    assert all(name in shown.split("Go ahead?")[0] for name in (UNIT, "env.HTTPS_PROXY", ".codex/.env", "statusLine"))
    assert "enable headroom.service" in (home / "systemctl.log").read_text()
    settings = claudes_settings(home)
    assert settings["statusLine"] == {"type": "command", "command": str(BIN / "headroom-statusline")}
    converse(Agent(ByVariables(server, settings["env"])))
    converse(Agent(ByVariables(server, dotenv.dotenv_values(home / ".codex/.env"))))
    assert "fix " not in user("doctor", "--port", free_port()).stdout

    installed = clients_files(home)
    (proxy,) = proxies(home)
    user("install", "--yes")
    run = started(OpenRun(home, server))
    run.end()
    assert clients_files(home) == installed and proxies(home) == [proxy] and run.port == SERVICE.port()

    user("uninstall")
    assert clients_files(home) == before and not (home / ".codex").exists() and not (home / UNIT).exists()
    eventually(lambda: not proxies(home))
    assert "not installed" in user("uninstall").stdout


def test_nothing_changes_without_a_yes_or_without_a_proxy(user, home):
    assert "Aborted" in user("install", input="n\n", check=False).stderr
    assert "Job failed." in user("install", "--yes", FAILS="restart", check=False).stderr
    assert "store URL" in user("install", "--yes", "--store", "x", FAILS="show-environment", check=False).stderr
    assert not clients_files(home) and not (home / UNIT).exists() and not SERVICE.is_installed


def test_a_company_proxy_in_the_settings_is_chained_and_the_users_status_line_stays(user, home, server, start_proxy):
    company = start_proxy("--ignore-hosts", ".*", addon=False)
    own = {"env": {"HTTPS_PROXY": company.url, "CLAUDE_ENV_FILE": str(home / "mine.sh")}, "statusLine": {"a": 1}}
    write(home / ".claude/settings.json", json.dumps(own))
    write(home / "mine.sh", "export MINE=1")
    for _ in range(2):
        assert "no systemd or launchd" in user("install", "--yes", FAILS="show-environment").stdout
    settings = claudes_settings(home)
    assert settings["statusLine"] == {"a": 1}
    Agent(ByVariables(server, settings["env"], host="127.0.0.1")).step()
    assert "server connect" in company.log

    script = '. "$CLAUDE_ENV_FILE"; echo "$HTTPS_PROXY,$https_proxy,$NODE_EXTRA_CA_CERTS,$SSL_CERT_FILE,$MINE"'
    seen = subprocess.check_output(["sh", "-c", script], env=settings["env"], text=True)
    assert seen == f"{company.url},,,{server.ca_file},1\n"
    user("uninstall")
    assert claudes_settings(home) == own


def test_a_client_that_is_running_keeps_a_proxy_after_uninstall(user, home, server, provider, started):
    # Claude Code takes up the settings while it runs.
    client = started(subprocess.Popen(["claude", "600"], executable="sleep", env=bare_environment(home)))
    assert f"(process {client.pid}) uses it from now on" in user("install", "--yes", "--no-status-line").stdout
    assert "statusLine" not in claudes_settings(home)
    agent = Agent(ByVariables(server, claudes_settings(home)["env"]))
    converse(agent)
    assert f"Claude Code (process {client.pid})" in user("uninstall").stdout
    before = provider.last
    agent.link.close()
    agent.say("Again.")
    agent.run("pytest 1", build_log(1))
    agent.step()
    assert provider.last.extends(before) and provider.last.results[-1] == build_log(1)


@pytest.mark.parametrize("fails", ["", "show-environment"], ids=["systemd", "no service manager"])
def test_a_second_install_with_a_bad_option_fails_and_leaves_the_clients_their_proxy(user, home, server, fails):
    user("install", "--yes", FAILS=fails)
    installed = clients_files(home)
    assert user("install", "--yes", "--store", "x", check=False, FAILS=fails).returncode == 1
    assert clients_files(home) == installed
    converse(Agent(ByVariables(server, claudes_settings(home)["env"])))
    assert "last good ones" in user("doctor", "--port", free_port(), check=False).stdout


def test_settings_that_have_lost_their_record_are_named(user, home):
    user("install", "--yes")
    user("stop")
    shutil.rmtree(home / ".local/state/headroom")
    for command in (["doctor", "--port", free_port()], ["uninstall"]):
        done = user(*command, check=False)
        named = [line for line in (done.stdout + done.stderr).splitlines() if "no record of" in line]
        assert done.returncode == 1 and ".claude/settings.json" in named[0] and ".codex/.env" in named[1]


@pytest.mark.parametrize(
    ("name", "text", "environment", "told"),
    [
        (".codex/config.toml", "a = ", {}, "config.toml cannot be read"),
        (".codex/config.toml", "shell_environment_policy.set = 3", {}, "should hold keys and values"),
        (".codex/.env", "HTTPS_PROXY=http://127.0.0.1:1", {"HTTPS_PROXY": "http://127.0.0.1:2"}, "different proxies"),
        (".codex/.env", "", {"CODEX_CA_CERTIFICATE": "/company.pem"}, "SSL_CERT_FILE instead"),
    ],
)
def test_what_would_break_a_client_stops_install_before_it_starts(user, home, name, text, environment, told):
    write(home / name, text)
    assert told in user("install", "--yes", check=False, **environment).stderr
    assert list(clients_files(home)) == [home / name] and not proxies(home)
