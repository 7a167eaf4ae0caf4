"""The real clients as people use them: in a terminal, more than once, with their daemons, and after `install`."""

import json
import os
import subprocess

import pexpect
import pytest

from tests.support.outputs import build_log
from tests.support.processes import Mitmproxy, bare_environment, eventually, free_port
from tests.support.provider import MARKER, Turn

COMMAND = "env -0 > seen.env; cat build.log"
CODEX_CONFIG = """\
# Mine.
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "danger-full-access"

[analytics]
enabled = false

[projects."{}"]
trust_level = "trusted"
"""
TERMINAL_ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


def model(received):
    """It runs one command, and then answers. A request for a title gets only the answer."""
    if received.results or not received.tools or b"thread_title" in received.raw:
        return Turn("Finished.")
    if "Bash" in received.tools:
        return Turn(calls=[("Bash", {"command": COMMAND})])
    return Turn(calls=[("exec", f"text(await tools.exec_command({{cmd: {json.dumps(COMMAND)}}}));")])


class User:
    """Someone at a shell that has no proxy variables, on a machine that trusts the mock."""

    def __init__(self, programs, server, home):
        self.provider = server.provider
        self.folder = home / "shop"
        self.environment = bare_environment(home) | {
            "PATH": os.pathsep.join([str(programs / "wheel"), str(programs / "clients"), os.environ["PATH"]]),
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
            "SSL_CERT_FILE": str(server.ca_file),
            "CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat01-dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def types(self, *command, check=True):
        """Run a command to its end, and return what it printed."""
        self.provider.received.clear()
        options = {"env": self.environment, "cwd": self.folder, "timeout": 120, "text": True}
        done = subprocess.run(command, input="", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
        assert done.returncode == 0 or not check, done.stdout
        return done.stdout

    def talks_to(self, *command):
        """Run an interactive client until the model has answered, leave with Ctrl-C, and return its output."""
        self.provider.received.clear()
        terminal = pexpect.spawn(
            command[0], list(command[1:]), env=self.environment, cwd=self.folder, dimensions=(50, 200)
        )
        output = bytearray()

        def read():
            """Whether the client has ended."""
            try:
                shown = terminal.read_nonblocking(65_536, 0.5)
            except pexpect.TIMEOUT:
                return False
            except pexpect.EOF:
                return True
            output.extend(shown)
            for query in filter(shown.__contains__, TERMINAL_ANSWERS):
                terminal.send(TERMINAL_ANSWERS[query])
            return False

        def has_left():
            before = len(output)
            if read():
                return True
            if len(output) == before and not terminal.getecho():  # It is idle, and still has the keyboard.
                terminal.send("\x03")
            return False

        eventually(lambda: read() or (b"Finished." in output and self._results()), 120)
        eventually(has_left, 60)
        terminal.close()
        return output.decode(errors="replace")

    def was_shortened(self):
        """Whether the result of the model's command reached the provider shortened."""
        result = eventually(self._results, 90)[0]
        assert "FAILED" in result and not self.provider.refusals
        return MARKER.search(result) is not None

    def commands_network(self):
        """The variables about proxies, certificates and us that the model's last command saw."""
        seen = dict(line.split("=", 1) for line in (self.folder / "seen.env").read_text().split("\0") if line)
        words = ("PROXY", "CERT", "_CA_", "ROOTS", "HEADROOM", "NODE_OPTIONS", "ENV_FILE")
        return {name: value for name, value in seen.items() if any(word in name.upper() for word in words)}

    def _results(self):
        return [result for received in list(self.provider.received) for result in received.results]


@pytest.fixture
def user(programs, server, provider, home):
    if not server:
        return None
    provider.policy = model
    shop = home / "shop"
    for folder in (shop, home / ".codex", home / ".claude"):
        folder.mkdir()
    (shop / "build.log").write_text(build_log())
    (home / ".codex/auth.json").write_text('{"auth_mode": "apikey", "OPENAI_API_KEY": "sk-dummy"}')
    (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(shop))
    (home / ".claude/settings.json").write_text(
        '{\n    "permissions": {"defaultMode": "default", "allow": ["Bash"]}\n}\n'
    )
    onboarded = {"hasCompletedOnboarding": True, "projects": {str(shop): {"hasTrustDialogAccepted": True}}}
    (home / ".claude.json").write_text(json.dumps(onboarded))
    return User(programs, server, home)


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
    own = {"SSL_CERT_FILE": user.environment.pop("SSL_CERT_FILE")}

    user.types("claude", "-p", "First.")
    assert user.was_shortened() and user.commands_network() == own
    user.talks_to("codex", "Second.")
    assert user.was_shortened() and user.commands_network() == own

    user.environment |= own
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
