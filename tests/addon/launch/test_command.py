"""The arguments and variables with which each client is started."""

import json
import subprocess
from pathlib import Path

import pytest

from headroom_mitm import hosts
from headroom_mitm.cli import findings
from headroom_mitm.clients import CLAUDE_CODE, CODEX
from headroom_mitm.launch.command import Launch
from headroom_mitm.launch.record import Running
from headroom_mitm.trust import variables

URL = "http://headroom-1:secret@127.0.0.1:20001"
PROXY = Running(1, 0, "1", "127.0.0.1", 20001, [], dict.fromkeys(variables.TRUST, "/ours.pem"))


@pytest.fixture
def start(home, monkeypatch):
    """Gives the launch, the arguments and the variables for a client, after writing files."""
    for name in (
        *variables.NETWORK,
        *CLAUDE_CODE.base_url_variables,
        CODEX.folder_variable,
        CLAUDE_CODE.folder_variable,
    ):
        monkeypatch.delenv(name, raising=False)

    def start(client, *arguments, files=None):
        for name, text in (files or {}).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        launch = Launch.of_client(client, client.command, arguments, str(home / "shop"))
        command, environment = launch.through(URL, PROXY, home / "settings.json")
        return launch, command[1:], environment

    return start


def test_claude_codes_commands_get_back_exactly_the_users_variables(start, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:it's $x@company:3128")
    launch, arguments, environment = start(CLAUDE_CODE, "-p", "Hello")
    assert environment == launch.shell and "secret" not in str(arguments)
    environment |= json.loads(Path(arguments[1]).read_text())["env"]
    assert environment["https_proxy"] == URL

    def seen(script, given):
        return set(subprocess.check_output(["/bin/sh", "-c", f"{script} env -0"], env=given).split(b"\0"))

    assert seen('. "$CLAUDE_ENV_FILE";', environment) == seen("", launch.shell)


@pytest.mark.parametrize("arguments", [["attach", "1"], ["daemon", "status"], ["--settings", "{}", "-p"]])
def test_claude_codes_subcommands_and_own_settings_are_left_alone(start, arguments):
    assert start(CLAUDE_CODE, *arguments)[1] == arguments


def test_a_proxy_in_the_users_settings_is_chained_and_one_in_a_projects_is_only_reported(start):
    settings = '{"env": {"HTTPS_PROXY": "http://company:3128"}}'
    launch, arguments, _ = start(CLAUDE_CODE, files={"shop/.claude/settings.json": settings})
    (finding,) = findings.detours(launch, hosts.PROVIDERS)
    assert "HTTPS_PROXY" not in launch.network and not arguments and "shop/.claude" in finding.subject

    launch, arguments, _ = start(
        CLAUDE_CODE, files={"shop/.claude/settings.json": "{", ".claude/settings.json": settings}
    )
    assert launch.network["HTTPS_PROXY"] == "http://company:3128" and arguments[0] == "--settings"
    assert not list(findings.detours(launch, hosts.PROVIDERS))


def test_what_the_user_hides_from_codexs_commands_stays_hidden(start, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "/company.pem")
    monkeypatch.setenv("AWS_CA_BUNDLE", "/company.pem")
    files = {
        ".codex/config.toml": '[shell_environment_policy]\nexclude = ["AWS_*"]',
        "shop/.codex/config.toml": '[shell_environment_policy.filters]\nTOKEN = "exclude"',
    }
    _, arguments, _ = start(CODEX, files=files)
    overrides = dict(argument.removeprefix("shell_environment_policy.").split("=") for argument in arguments[1::2])
    assert {"AWS_*", "TOKEN", "HTTPS_PROXY", "SSL_CERT_FILE"} <= set(json.loads(overrides.pop("exclude")))
    assert overrides == {"set.SSL_CERT_FILE": '"/company.pem"'}

    _, arguments, _ = start(CODEX, files={".codex/config.toml": '[shell_environment_policy.filters]\n"A*" = "exclude"'})
    assert 'shell_environment_policy.filters.HTTPS_PROXY="exclude"' in arguments


def test_no_password_is_put_on_codexs_command_line(start, monkeypatch):
    monkeypatch.setenv("https_proxy", "me:hunter2@company:3128")
    _, arguments, _ = start(CODEX)
    assert arguments and "hunter2" not in str(arguments) and "secret" not in str(arguments)


def test_codexs_commands_that_need_its_daemon_get_no_overrides(start):
    launch, arguments, environment = start(CODEX, "agents")
    assert launch.uses_daemon and arguments == ["agents"] and environment["HTTPS_PROXY"] == URL
