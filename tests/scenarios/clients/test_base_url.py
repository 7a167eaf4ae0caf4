"""The real clients, with the settings that `headroom user add` prints, lose nothing to a base URL."""

import json
import subprocess

import pytest

from headroom_mitm.team import instructions
from tests.support.gateway import Certificate, Gateway, token_for
from tests.support.outputs import build_log
from tests.support.processes import bare_environment
from tests.support.provider import MARKER, Turn, retrieve
from tests.support.today import API_KEY


@pytest.fixture
def gateway(server, home, started):
    if not server:
        return None
    providers = ["--provider", "anthropic=https://api.anthropic.com", "--provider", "openai=https://api.openai.com"]
    return started(Gateway(home, server, Certificate(home), *providers))


@pytest.fixture
def run(programs, server, gateway, home):
    def run_client(name, *arguments):
        roots = home / "roots.pem"
        roots.write_text(server.ca_file.read_text() + gateway.ca_file.read_text())
        environment = bare_environment(home) | {"SSL_CERT_FILE": str(roots), "ANTHROPIC_API_KEY": API_KEY}
        environment["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        options = {"env": environment, "cwd": home, "input": "", "text": True, "timeout": 120}
        return subprocess.run([programs / "clients" / name, *arguments], capture_output=True, check=True, **options)

    return run_client


def test_claude_code_opens_as_it_does_without_a_gateway(run, gateway, provider, home):
    run("claude", "-p", "Hello.")
    direct = provider.last
    settings = instructions.claude_code(gateway.url, token_for("ann", ""))
    (home / ".claude/settings.json").write_text(json.dumps({"env": settings}))
    run("claude", "-p", "Hello.")
    assert "ann " in gateway.log
    assert provider.last.body["tools"] == direct.body["tools"] and "ToolSearch" in direct.tools
    assert provider.last.body["system"][1:] == direct.body["system"][1:]
    assert provider.last.headers["x-claude-code-request-class"] == "main"


def test_codex_keeps_its_socket(run, gateway, provider, home):
    (home / "build.log").write_text(build_log())
    (home / ".codex").mkdir()
    (home / ".codex/auth.json").write_text('{"auth_mode": "apikey", "OPENAI_API_KEY": "sk-dummy"}')
    (home / ".codex/config.toml").write_text(instructions.codex(gateway.url, token_for("ann", "")))
    script = 'text((await tools.exec_command({cmd: "cat build.log"})).output);'
    provider.script += [Turn(calls=[("exec", script)]), Turn(calls=[retrieve()]), Turn("All done.")]
    done = run("codex", "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", "Why did it fail?")
    view, original = provider.last.results
    assert "All done." in done.stdout
    assert MARKER.search(view) and original.count("größe") == build_log().count("größe")
    assert all(received.body["type"] == "response.create" for received in provider.received)
