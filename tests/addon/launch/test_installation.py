"""`headroom install` and `uninstall` without a service manager. `scenarios/clients` has a real one."""

import json
import os
import shutil
import socket
import subprocess
import sys

import dotenv
import pytest

from headroom_mitm import config
from headroom_mitm.clients import CODEX
from headroom_mitm.launch import background, record
from headroom_mitm.launch.client_settings import codex
from headroom_mitm.launch.client_settings.edits import INSTALLED
from headroom_mitm.launch.client_settings.source import Start
from headroom_mitm.launch.installation import Installation
from headroom_mitm.launch.processes import is_listening
from headroom_mitm.options import BadOption
from headroom_mitm.standby.control import PLAN
from headroom_mitm.trust.variables import SAVED, SAVED_NAMES
from tests.support.agent import Agent, converse
from tests.support.background import RARE_TRUST, ByVariables, OpenRun, proxies, workers
from tests.support.outputs import build_log
from tests.support.processes import bare_environment, eventually, free_port
from tests.support.provider import MARKER


@pytest.fixture
def user(home, headroom, server):
    """Runs `headroom` on a machine whose clients have the mock as their provider."""
    write(home / "bin/systemctl", '#!/bin/sh\n[ "$2" = "$WORKS" ] || { echo Job failed. >&2; exit 1; }')
    (home / "bin/systemctl").chmod(0o755)
    usual = {"PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}", "SSL_CERT_FILE": str(server.ca_file)}
    usual |= {"ANTHROPIC_BASE_URL": server.url, "OPENAI_BASE_URL": server.url, "HEADROOM_HOSTS": server.url}
    usual[RARE_TRUST] = str(server.ca_file)

    def run(*arguments, check=True, input=None, **environment):
        return headroom(*arguments, check=check, input=input, environment=usual | environment)

    return run


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def clients_files(home):
    return {path: path.read_bytes() for folder in (".claude", ".codex") for path in home.glob(f"{folder}/*")}


def claudes_settings(home):
    return json.loads((home / ".claude/settings.json").read_text())


def status_line(home):
    command = claudes_settings(home)["statusLine"]["command"]
    return subprocess.check_output(
        command, shell=True, input='{"session_id": "a"}', env=bare_environment(home), text=True
    )


def is_edited(home, server):
    agent = Agent(ByVariables(server, claudes_settings(home)["env"]))
    agent.run("pytest", build_log())
    agent.step()
    agent.link.close()
    return MARKER.search(server.provider.last.results[0]) is not None


def test_install_is_safe_to_repeat_and_uninstall_leaves_nothing(user, home, server, started):
    write(home / ".claude/settings.json", '{"theme": "dark"}')
    before = clients_files(home)
    question = user("install", input="y\n").stdout.split("Go ahead?")[0]
    for told in ("env.HTTPS_PROXY", ".codex/.env", "statusLine", "Claude Desktop", "legal/aup", "headroom advise"):
        assert told in question
    assert is_edited(home, server) and "no request seen" in status_line(home)
    converse(Agent(ByVariables(server, dotenv.dotenv_values(home / ".codex/.env"))))
    assert user("doctor", "--port", free_port()).stdout.count("gets through") == 2

    installed = clients_files(home)
    processes = proxies(home) + workers(home)
    user("install", "--yes")
    run = started(OpenRun(home, server))
    run.end()
    assert clients_files(home) == installed and proxies(home) + workers(home) == processes

    user("uninstall")
    assert clients_files(home) == before and not (home / ".codex").exists() and not record.folder().exists()
    assert not proxies(home) and not workers(home)
    assert "not installed" in user("uninstall").stdout


def test_nothing_changes_without_a_yes_or_without_a_proxy(user, home):
    assert "Aborted" in user("install", input="n\n", check=False).stderr
    assert "Job failed." in user("install", "--yes", WORKS="show-environment", check=False).stderr
    assert "store URL" in user("install", "--yes", "--store", "x", check=False).stderr
    assert not clients_files(home) and not list(home.glob(".config/systemd/user/*")) and not record.load()


def test_a_ca_in_an_administrators_settings_rolls_install_back_and_keeps_run_from_the_proxy(user, home, server):
    write(home / ".claude/remote-settings.json", json.dumps({"env": {"NODE_EXTRA_CA_CERTS": str(server.ca_file)}}))
    before = clients_files(home)
    done = user("install", "--yes", check=False)
    assert done.returncode == 1 and "replaces our NODE_EXTRA_CA_CERTS" in done.stderr
    assert clients_files(home) == before and not proxies(home)

    write(home / "bin/claude", '#!/bin/sh\necho "$* $https_proxy."')
    (home / "bin/claude").chmod(0o755)
    done = user("run", "claude", "-p")
    assert done.stdout == "-p .\n" and "remote-settings.json" in done.stderr


def test_on_windows_install_refuses(home, monkeypatch):
    chosen = config.load()
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(BadOption, match="start the proxy at login"):
        Installation(chosen, [CODEX], status_line=True)


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_codexs_commands_get_the_variables_of_the_day_and_the_users_own_start_up_file(home, need, shell):
    write(home / "mine/.zshenv", "export MINE=1")
    write(home / ".codex/config.toml", 'shell_environment_policy.exclude = ["NO_*"]')
    trust = {"SSL_CERT_FILE": "/ours/bundle"}
    plan = codex.for_install(Start([], home, home / ".codex"), {"HTTPS_PROXY": "ours"}, trust, {}, False)
    ((script, text),) = plan.scripts.items()
    write(script, text.decode())
    own = {
        "SSL_CERT_FILE": "/a b/$c",
        "NO_PROXY": "hidden",
        "ZDOTDIR": f"{home}/mine",
        "BASH_ENV": f"{home}/mine/.zshenv",
    }
    saved = "".join(f"{own.get(name, '')}|" for name in SAVED_NAMES)
    given = {"PATH": os.environ["PATH"], SAVED: saved * 2, "ZDOTDIR": str(script.parent), "BASH_ENV": str(script)}
    output = subprocess.check_output([need(shell), "-c", "env"], env=given, stdin=subprocess.DEVNULL, text=True)
    seen = dict(line.split("=", 1) for line in output.splitlines())
    assert {name: seen.get(name) for name in (*own, SAVED, "MINE")} == own | {
        "NO_PROXY": None,
        SAVED: None,
        "MINE": "1",
    }


def test_being_offline_is_no_reason_to_roll_back_and_doctor_tells_it(user, home):
    offline = dict.fromkeys(("ANTHROPIC_BASE_URL", "HEADROOM_HOSTS"), f"https://localhost:{free_port()}")
    assert "cannot without Headroom either" in user("install", "claude", "--yes", **offline).stdout
    assert "cannot reach localhost" in user("doctor", "--port", free_port(), check=False, **offline).stdout


def test_each_client_and_each_profile_is_installed_and_taken_back_by_itself(user, home):
    work = home / "work/settings.json"
    user("install", "claude", "--yes")
    user("install", "--yes", CLAUDE_CONFIG_DIR=str(work.parent))
    assert claudes_settings(home) == json.loads(work.read_text()) and not (home / ".codex").exists()
    user("install", "codex", "--yes")
    user("uninstall", "claude")
    assert not work.exists() and not (home / ".claude").exists()
    assert list(record.load().profiles.values()) == ["codex"] and background.health(record.load()) == {"trouble": ""}


def test_after_stop_traffic_passes_unedited_for_the_user_alone_and_everything_says_so(user, home, server):
    user("install", "--yes")
    assert "passes the installed clients' traffic through" in user("stop").stdout
    assert not workers(home) and not is_edited(home, server)
    assert "passes traffic through unedited: run `headroom install`" in status_line(home)
    for command in (["status"], ["doctor", "--port", free_port()]):
        done = user(*command, check=False)
        assert done.returncode == 1 and "is stopped" in done.stdout
    guessed = claudes_settings(home)["env"] | {"HTTPS_PROXY": f"http://headroom-:guess@127.0.0.1:{record.load().port}"}
    with pytest.raises(OSError, match="407"):
        Agent(ByVariables(server, guessed)).step()
    user("install", "--yes")
    assert is_edited(home, server)


def test_a_proxy_that_is_down_is_told_and_install_moves_every_profile_off_a_taken_port(user, home, server):
    user("install", "claude", "--yes")
    user("install", "claude", "--yes", CLAUDE_CONFIG_DIR=str(home / "work"))
    first = record.load()
    proxies(home)[0].kill()
    eventually(lambda: not is_listening(first.port))
    assert "is down" in status_line(home) and "is down" in user("doctor", "--port", free_port(), check=False).stdout
    with socket.create_server(("127.0.0.1", first.port)):
        user("install", "--yes")
    assert is_edited(home, server) and first.password not in (home / "work/settings.json").read_text()


def test_after_a_bad_edit_a_new_worker_goes_on_with_the_last_good_options(user, home, server):
    user("install", "--yes")
    write(home / ".config/headroom/config.toml", "profil = 'lossless'")
    workers(home)[0].terminate()
    eventually(lambda: "last good ones" in status_line(home), 60)
    done = user("doctor", check=False)
    assert is_edited(home, server) and done.returncode == 1 and "no option profil" in done.stdout


@pytest.mark.parametrize("is_laid_out_anew", [False, True])
def test_what_is_left_can_be_removed_without_the_package(user, home, is_laid_out_anew):
    write(home / ".claude/settings.json", '{"theme": "dark", "env": {"SSL_CERT_FILE": "mine"}}')
    write(home / ".codex/config.toml", "# Mine.\nmodel = 'a'\n")
    before = clients_files(home)
    user("install", "--yes", SSL_CERT_DIR="none", CURL_CA_BUNDLE=str(home / "none"))
    if is_laid_out_anew:
        write(home / ".claude/settings.json", json.dumps(claudes_settings(home) | {"theme": "light"}, sort_keys=True))
        with (home / ".codex/config.toml").open("a") as file:
            file.write("[tui]\nseen = true\n")
    subprocess.run(["sh", record.folder() / "start", "removal"], env=bare_environment(home), check=True)
    if is_laid_out_anew:
        assert claudes_settings(home) == {"theme": "light", "env": {"SSL_CERT_FILE": "mine"}}
        assert (home / ".codex/config.toml").read_text() == "# Mine.\nmodel = 'a'\n[tui]\nseen = true\n"
    else:
        assert clients_files(home) == before
    eventually(lambda: not proxies(home) and not workers(home))
    assert not INSTALLED.made() and not record.folder().exists()


def test_removal_without_the_package_keeps_what_the_user_changed_before_one_client_was_taken_back(user, home):
    write(home / ".claude/settings.json", '{"theme": "dark"}')
    user("install", "--yes")
    write(home / ".claude/settings.json", json.dumps(claudes_settings(home) | {"theme": "light"}))
    user("uninstall", "codex")
    subprocess.run(["sh", record.folder() / "start", "removal"], env=bare_environment(home), check=True)
    assert claudes_settings(home) == {"theme": "light"}


def test_the_trial_connection_goes_on_through_the_proxy_that_the_client_itself_reads(user, server, start_proxy):
    company = start_proxy("--ignore-hosts", ".*", addon=False)
    user("install", "claude", "--yes", HTTP_PROXY=company.url, ALL_PROXY=f"socks5://127.0.0.1:{free_port()}")
    assert f"server connect localhost:{server.port}" in company.log


def test_the_service_that_version_0_2_installed_keeps_its_port_password_and_options(user, home, server, started):
    user("install", "--yes")
    found = record.load()
    background.stop()
    shutil.rmtree(record.folder())
    old = record.folder().with_name("proxies") / "service"
    spec = {"values": {"hosts": [server.url]}, "mitmproxy_options": [], "folder": ""}
    write(old / "spec.json", json.dumps(spec | {"environment": {RARE_TRUST: str(server.ca_file)}}))
    write(old / "address.json", json.dumps({"port": found.port, "password": found.password}))
    write(old / "installed.json", json.dumps({"since": 1, "values": {"profile": "aggressive"}, "until": None}))
    command = [sys.executable, "-P", "-m", "headroom_mitm.launch.resident", "service", "--supervised"]
    started(subprocess.Popen(command, env=bare_environment(home)))
    eventually(lambda: is_listening(found.port))
    assert is_edited(home, server) and record.load().spec.values["profile"] == "aggressive"
    user("uninstall", "codex")
    assert "lacks the files" in user("doctor", "--port", free_port(), check=False).stdout
    user("uninstall")
    assert not clients_files(home) and not old.exists() and not is_listening(found.port)


def test_a_company_proxy_in_the_settings_is_chained_and_the_users_status_line_stays(user, home, server, start_proxy):
    company = start_proxy("--ignore-hosts", ".*", addon=False)
    own = {"env": {"HTTPS_PROXY": company.url, "CLAUDE_ENV_FILE": str(home / "mine.sh")}, "statusLine": {"a": 1}}
    write(home / ".claude/settings.json", json.dumps(own))
    write(home / "mine.sh", "export MINE=1")
    for _ in range(2):
        assert "no systemd or launchd" in user("install", "--yes").stdout
    settings = claudes_settings(home)
    assert settings["statusLine"] == {"a": 1}
    Agent(ByVariables(server, settings["env"], host="127.0.0.1")).step()
    assert f"server connect 127.0.0.1:{server.port}" in company.log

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
    assert not (record.folder() / PLAN).exists()  # The status line takes it for a sign of an installation.
    before = provider.last
    agent.link.close()
    agent.say("Again.")
    agent.run("pytest 1", build_log(1))
    agent.step()
    assert provider.last.extends(before) and provider.last.results[-1] == build_log(1)


def test_a_second_install_with_a_bad_option_fails_and_leaves_the_clients_their_proxy(user, home, server):
    user("install", "--yes")
    installed = clients_files(home)
    for option in ("headroom_store=x", "no_such=1"):
        assert user("install", "--yes", "--set", option, check=False).returncode == 1
    assert clients_files(home) == installed and is_edited(home, server)
    assert "fix " not in user("doctor", "--port", free_port()).stdout


@pytest.mark.parametrize("mending", [["uninstall"], ["install", "--yes"]], ids=lambda command: command[0])
def test_settings_from_another_machine_are_named_and_one_command_mends_them(user, home, server, mending):
    write(home / ".claude/settings.json", '{\n  "theme": "dark"\n}\n')
    write(home / ".codex/.env", "MINE=1\n")
    write(home / ".codex/config.toml", '[shell_environment_policy]\nexclude = ["AWS_*"]\n')
    before = clients_files(home)
    user("install", "--yes", XDG_STATE_HOME=str(home / "elsewhere"))
    user("stop", XDG_STATE_HOME=str(home / "elsewhere"))
    told = user("doctor", "--port", free_port(), check=False).stdout
    assert [f"{path}: names a Headroom proxy" in told for path in before] == [True] * 3
    user(*mending)
    assert not any(b"elsewhere" in content for content in clients_files(home).values())
    if "install" in mending:
        assert is_edited(home, server)
        user("uninstall")
    assert clients_files(home) == before


@pytest.mark.parametrize(
    ("name", "text", "environment", "told"),
    [
        (".codex/config.toml", "a = ", {}, "config.toml cannot be read"),
        (".codex/config.toml", "shell_environment_policy = 3", {}, "should hold keys and values"),
        (".codex/.env", "", {"HTTPS_PROXY": "socks5://127.0.0.1:1"}, "not through the socks5"),
    ],
)
def test_what_would_break_a_client_stops_install_before_it_starts(user, home, name, text, environment, told):
    write(home / name, text)
    assert told in user("install", "--yes", check=False, **environment).stderr
    assert list(clients_files(home)) == [home / name] and not proxies(home)
