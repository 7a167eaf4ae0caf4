import json
import os
import subprocess

import pytest

from tests.support.outputs import build_log
from tests.support.processes import bare_environment, free_port
from tests.support.provider import MARKER, Turn, retrieve

LOG = build_log()
CLAUDE = ["claude", "--allowedTools", "Bash", "-p"]
CODEX = ["codex", "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access"]


def shell(client, command):
    script = f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}));"
    return Turn(calls=[("Bash", {"command": command}) if client == "claude" else ("exec", script)])


@pytest.fixture
def headroom(programs, server, home):
    (home / "shop").mkdir()
    (home / "shop/build.log").write_text(LOG)
    (home / ".codex").mkdir()
    (home / ".codex/auth.json").write_text('{"auth_mode": "apikey", "OPENAI_API_KEY": "sk-dummy"}')
    (home / ".codex/config.toml").write_text("check_for_update_on_startup = false\n[analytics]\nenabled = false\n")

    def run(*arguments, source="wheel"):
        environment = bare_environment(home) | {
            "PATH": f"{programs / 'clients'}{os.pathsep}{os.environ['PATH']}",
            "SHELL": "/bin/bash",
            "SSL_CERT_FILE": str(server.ca_file),
            "ANTHROPIC_API_KEY": "sk-ant-api03-dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        command = [programs / source / "headroom", *arguments]
        done = subprocess.run(
            command, env=environment, cwd=home / "shop", input="", capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0 and not server.provider.refusals, (
            done.stdout,
            done.stderr,
            server.provider.refusals,
        )
        return done

    return run


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("command", [CLAUDE, CODEX], ids=["claude", "codex"])
def test_a_shortened_turn_and_a_retrieval(headroom, provider, source, command):
    provider.script += [shell(command[0], "cat build.log"), Turn(calls=[retrieve()]), Turn("All done.")]
    done = headroom("run", "--", *command, "Why did it fail?", source=source)
    view, original = provider.last.results
    assert MARKER.search(view) and "FAILED" in view and len(view) < len(LOG) / 5
    assert original.count("größe") == LOG.count("größe")
    assert "All done." in done.stdout
    assert "3 requests). To resume: headroom run -- " in done.stderr.splitlines()[-1]


def test_a_note_saved_through_claude_code_is_recalled_through_codex_and_editing_it_rewrites_nothing(headroom, provider):
    provider.script += [Turn(calls=[("memory_save", {"text": "Deploys go through staging."})]), Turn("Saved.")]
    headroom("run", "--set", "headroom_memory=tool", "--", *CLAUDE, "Remember how we deploy.")

    recalling = ["run", "--set", "headroom_memory=tail", "--", *CODEX]
    headroom(*recalling, "How do we deploy?")
    before = provider.last
    assert "Deploys go through staging." in before.parts[-1].text

    headroom("memory", "rm", headroom("memory", "list").stdout.split()[0])
    headroom("memory", "add", "Deploys go through main.")
    headroom(*recalling, "resume", "--last", "Has the deploy changed?")
    assert provider.last.extends(before)
    assert "Deploys go through main." in provider.last.parts[-1].text


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_doctor_live(headroom, provider, client):
    provider.binds_reasoning = False
    provider.script += [shell(client, "cat build.log"), shell(client, "sh pause.sh"), Turn("Case 77 failed.")]
    provider.script += [shell(client, "echo checked"), Turn("Done.")]
    told = headroom("doctor", "--port", str(free_port()), "--live", client, "--yes").stdout
    for tried in ("the edits, and read", "the retrieval tool in mid-conversation", "a trim"):
        assert f"The provider accepted {tried}" in told
    assert ("The provider accepted a refresh, and read" in told) == (client == "claude")
