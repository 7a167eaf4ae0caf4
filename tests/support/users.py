"""Someone who runs the real clients. It needs the loopback-only network of `scenarios/clients`."""

import json
import os
import shutil
import subprocess

import pexpect

from tests.support.outputs import build_log
from tests.support.processes import bare_environment, eventually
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
WITHOUT_HEADROOM = [folder for folder in os.get_exec_path() if not shutil.which("headroom", path=folder)]
"""Our `PATH` without the checkout's command, which would stand in for an installed one that is broken."""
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
            "PATH": os.pathsep.join([str(programs / "wheel"), str(programs / "clients"), *WITHOUT_HEADROOM]),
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
        words = ("PROXY", "CERT", "_CA_", "ROOTS", "HEADROOM", "NODE_OPTIONS", "ENV_FILE", "BASH_ENV", "ZDOTDIR")
        return {name: value for name, value in seen.items() if any(word in name.upper() for word in words)}

    def _results(self):
        return [result for received in list(self.provider.received) for result in received.results]


def new_user(programs, server, home):
    """One who is signed in to both clients, with a project to work on."""
    server.provider.policy = model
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
