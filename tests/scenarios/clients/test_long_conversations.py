"""The real clients go through pauses, trims, retrievals and compactions, each in one running process."""

import json
import os
import subprocess

import pytest

from tests.support.dialects import HOUR
from tests.support.outputs import build_log
from tests.support.processes import ROOT, Mitmproxy, bare_environment
from tests.support.provider import MARKER, Turn, retrieve
from tests.support.today import API_KEY, module

FILES = 30
CLAUDE_LOGIN = {"CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat01-dummy"}
STREAM_JSON = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]


@pytest.fixture
def proxy(server, home, started):
    if not server:
        return None
    (home / "ahead").write_text("0")
    return started(Mitmproxy(home, server, script=ROOT / "tests/support/clocked_addon.py"))


@pytest.fixture
def start(programs, proxy, home, started):
    (home / "shop").mkdir()
    for number in range(FILES):
        (home / f"shop/m{number}.py").write_text(module(number))
    for number in range(2):
        (home / f"shop/test{number}.sh").write_text(f"cat <<'END'\n{build_log(number)}\nEND\n")

    def start_client(*command, **variables):
        environment = bare_environment(home) | variables
        environment |= {
            "PATH": f"{programs / 'clients'}{os.pathsep}{os.environ['PATH']}",
            "SHELL": "/bin/bash",
            "HTTPS_PROXY": proxy.url,
            "NODE_EXTRA_CA_CERTS": str(proxy.ca_file),
            "CODEX_CA_CERTIFICATE": str(proxy.ca_file),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return started(subprocess.Popen(command, env=environment, cwd=home / "shop", text=True, **pipes))

    return start_client


def pause(home, provider):
    (home / "ahead").write_text(str(2 * HOUR))
    provider.clock.now += 2 * HOUR


def long_job(home, provider):
    """Codex's call to a command that takes two hours. They pass once the response with the call has ended."""
    provider.clock.now += 2 * HOUR
    command = f"sleep 1; echo {2 * HOUR} > {home}/later; mv {home}/later {home}/ahead"
    return "exec", f'await tools.exec_command({{cmd: "{command}"}}); text("A long job has ended.");'


def ask(claude, prompt):
    """Returns the events of the turn."""
    print(json.dumps({"type": "user", "message": {"role": "user", "content": prompt}}), file=claude.stdin, flush=True)
    events = []
    while not events or events[-1]["type"] != "result":
        events.append(json.loads(claude.stdout.readline()))
    return events


def assert_trimmed_and_retrieved(provider):
    *_, trimmed, retrieving = provider.received
    assert trimmed.results[0].count("\n") < 5 and "[Old output of" in trimmed.results[0]
    assert retrieving.extends(trimmed) and not provider.refusals
    assert all(line in retrieving.results[-1] for line in module(0).split("\n"))
    assert "headroom_retrieve" not in provider.received[FILES].tools and "headroom_retrieve" in trimmed.tools


@pytest.mark.parametrize(
    "variables",
    [{"ANTHROPIC_API_KEY": API_KEY}, CLAUDE_LOGIN, CLAUDE_LOGIN | {"CLAUDE_CODE_TETHER_LIVE": "1"}],
    ids=["key", "login", "threads"],
)
def test_claude_code(start, provider, proxy, home, variables):
    provider.script += [Turn(calls=[("Bash", {"command": f"cat m{number}.py"})]) for number in range(FILES)]
    provider.script += [Turn("Read."), Turn(calls=[retrieve()]), Turn("Found it.")]
    claude = start("claude", "-p", "--allowedTools", "Bash", *STREAM_JSON, **variables)
    events = ask(claude, "Read every file.")
    pause(home, provider)
    events += ask(claude, "What was in the first one?")
    _, errors = claude.communicate(timeout=60)

    assert_trimmed_and_retrieved(provider)
    assert "thinking" not in [part.kind for part in provider.received[-2].parts]
    assert ("asked the client for its whole history" in proxy.log) == ("CLAUDE_CODE_TETHER_LIVE" in variables)
    assert [event["result"] for event in events if event["type"] == "result"] == ["Read.", "Found it."]
    (shown_error,) = [event for event in events if '"is_error": true' in json.dumps(event) or "error" in event]
    assert "No such tool available: headroom_retrieve" in json.dumps(shown_error) and not errors


def log_codex_in(home):
    (home / ".codex").mkdir()
    (home / ".codex/auth.json").write_text('{"auth_mode": "apikey", "OPENAI_API_KEY": "sk-dummy"}')
    (home / ".codex/config.toml").write_text("check_for_update_on_startup = false\n[analytics]\nenabled = false\n")


def test_codex_on_its_socket(start, provider, proxy, home):
    log_codex_in(home)
    scripts = [f'text((await tools.exec_command({{cmd: "cat m{number}.py"}})).output);' for number in range(FILES)]
    after_pause = [Turn(calls=[retrieve()]), Turn("Found it.")]

    def model(received):
        provider.script += after_pause
        return Turn(calls=[long_job(home, provider)])

    provider.script += [Turn(calls=[("exec", script)]) for script in scripts]
    provider.policy = model
    provider.binds_reasoning = False
    codex = start("codex", "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", "Read every file.")
    answer, log = codex.communicate("", timeout=120)

    assert_trimmed_and_retrieved(provider)
    assert all(received.body["type"] == "response.create" for received in provider.received)
    assert "asked the client for its whole history" in proxy.log and "Found it." in answer
    complaints = [line for line in log.splitlines() if any(word in line.lower() for word in ("error", "reconnect"))]
    # The mock has no list of models.
    assert [line for line in complaints if "headroom_retrieve" not in line and "/codex/models" not in line] == []


def test_claude_code_keeps_its_markers_after_a_compaction_that_leaves_a_plain_reply(start, provider):
    runs = [Turn(calls=[("Bash", {"command": f"sh test{number}.sh"})]) for number in range(2)]
    provider.script += [runs[0], Turn("Tested.", thinks=False), Turn("<summary>It was tested.</summary>"), runs[1]]
    claude = start("claude", "-p", "--allowedTools", "Bash", *STREAM_JSON, **CLAUDE_LOGIN)
    for prompt in ("Test it.", "/compact", "Again."):
        ask(claude, prompt)
    claude.communicate(timeout=60)

    (result,) = provider.last.results
    assert MARKER.search(result) and "headroom_retrieve" in provider.last.tools and not provider.refusals


def test_codex_keeps_its_markers_after_a_compaction(start, provider, home):
    log_codex_in(home)
    commands = ["sh test0.sh", "cat m0.py m1.py", "cat m2.py m3.py", "cat m4.py m5.py"]
    summaries = []

    def model(received):
        if received.body["input"][-1]["type"] == "compaction_trigger":
            summaries.append(received)
            commands[:] = ["sh test1.sh"]
            return Turn(compacts=True)
        if not commands:
            return Turn("Done.")
        return Turn(calls=[("exec", f'text((await tools.exec_command({{cmd: "{commands.pop(0)}"}})).output);')])

    provider.policy = model
    provider.binds_reasoning = False
    options = ["--skip-git-repo-check", "--sandbox", "danger-full-access", "-c", "model_auto_compact_token_limit=25000"]
    start("codex", "exec", *options, "Test it.").communicate("", timeout=120)

    (summary,) = summaries
    (result,) = provider.last.results
    assert MARKER.search(summary.results[0]) and MARKER.search(result) and "headroom_retrieve" in provider.last.tools
