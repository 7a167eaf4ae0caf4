"""The real clients as people use them: in a terminal, more than once, with their daemons, and after `install`."""

import json

import pytest

from tests.support.processes import Mitmproxy, free_port


def test_interactive_codex_twice_with_a_plain_one_between(user, server, home):
    shown = user.talks_to("headroom", "run", "--", "codex", "First.")
    assert user.was_shortened() and user.commands_network() == {"SSL_CERT_FILE": str(server.ca_file)}
    (transcript,) = home.glob(".codex/sessions/**/*.jsonl")
    assert f"To resume: headroom run -- codex resume {transcript.stem[-36:]}" in shown

    user.talks_to("codex", "Second.")
    assert not user.was_shortened()
    assert "Codex's daemon (process" in user.types("headroom", "doctor", "--port", str(free_port()))

    user.talks_to("headroom", "run", "--", "codex", "Third.")
    assert user.was_shortened()
    assert "codex app-server daemon restart" in user.types("headroom", "run", "--", "codex", "agents", check=False)


@pytest.mark.parametrize("first", [["claude"], ["headroom", "run", "--", "claude"]], ids=["plain", "under run"])
def test_a_background_claude_job_outlives_the_command_whoever_started_the_daemon(user, server, first):
    user.types(*first, "--bg", "First.")
    assert user.was_shortened() == ("headroom" in first)

    user.types("headroom", "run", "--", "claude", "--bg", "Second.")
    assert user.was_shortened() and user.commands_network() == {"SSL_CERT_FILE": str(server.ca_file)}
    assert "Claude Code's daemon (process" in user.types("headroom", "stop")

    user.types("claude", "--bg", "Third.")
    assert not user.was_shortened()


def test_a_company_proxy_in_claude_codes_settings_is_chained(user, server, home, started):
    company = started(Mitmproxy(home, server, "--proxyauth", "me:pass", "--ignore-hosts", ".*", addon=False))
    url = company.url.replace("//", "//me:pass@")
    (home / ".claude/settings.json").write_text(json.dumps({"env": {"HTTPS_PROXY": url}}))
    user.types("headroom", "run", "--", "claude", "--allowedTools", "Bash", "-p", "Why did it fail?")
    assert user.was_shortened() and "server connect api.anthropic.com" in company.log
    assert user.commands_network() == {"HTTPS_PROXY": url, "SSL_CERT_FILE": str(server.ca_file)}


def test_after_install_plain_clients_are_shortened_and_after_uninstall_all_is_as_it_was(user, server, home):
    settings = [home / ".claude/settings.json", home / ".codex/config.toml"]
    before = [path.read_bytes() for path in settings]
    user.types("headroom", "install", "--yes")
    # As direnv would, long after `install`.
    (home / "later.sh").write_text("export LATER_CERT=1")
    (home / "later.pem").write_bytes(server.ca_file.read_bytes())
    own = dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"), str(home / "later.pem"))
    own["CLAUDE_ENV_FILE"] = str(home / "later.sh")
    user.environment |= own

    user.types("claude", "-p", "First.")
    assert user.was_shortened() and user.commands_network() == own | {"LATER_CERT": "1"}
    user.talks_to("codex", "Second.")
    assert user.was_shortened() and user.commands_network() == own

    del user.environment["CLAUDE_ENV_FILE"], own["CLAUDE_ENV_FILE"]
    for client in (["claude", "-p"], ["codex", "exec", "--skip-git-repo-check"]):
        told = user.types("headroom", "run", "--set", "headroom_exclude=*", "--", *client, "Third.")
        assert not user.was_shortened() and "2 requests" in told and user.commands_network() == own

    assert "Codex's daemon (process" in user.types("headroom", "uninstall")
    assert settings[0].read_bytes() == before[0] and not (home / ".codex/.env").exists()
    # Codex has meanwhile added a table of its own.
    assert settings[1].read_bytes().partition(b"[tui]")[0] == before[1] and "PROXY" not in settings[1].read_text()
    user.types("claude", "-p", "Fourth.")
    assert not user.was_shortened()
    user.talks_to("codex", "Fifth.")
    assert not user.was_shortened()
