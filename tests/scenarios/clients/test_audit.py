"""`audit last` after the real clients have had two edits, a trim and a retrieval, and what a trial counts."""

import json

import pytest

from headroom_core.conversation import trial
from headroom_core.usage.trial import Trial
from headroom_mitm.trial.tally import sessions_of
from tests.scenarios.clients.test_long_conversations import (  # noqa: F401
    CLAUDE_LOGIN,
    FILES,
    STREAM_JSON,
    ask,
    log_codex_in,
    long_job,
    pause,
    proxy,
    start,
)
from tests.support.audits import assert_shows_what_was_received, outputs_in
from tests.support.outputs import build_log, records
from tests.support.provider import Turn, retrieve
from tests.support.today import module

COMMANDS = ["./pytest -v", "./curl shop/items", *(f"cat m{number}.py" for number in range(FILES))]
OUTPUTS = [build_log(), records(), *map(module, range(FILES))]


@pytest.fixture
def scripts(start, home, store):  # noqa: F811
    trial.save(store, Trial("nobody is held out", share=0, started=1))
    for name, output in zip(("pytest", "curl"), OUTPUTS, strict=False):
        (home / "shop" / name).write_text(f"#!/bin/sh\ncat <<'END'\n{output}\nEND\n")
        (home / "shop" / name).chmod(0o700)


def assert_audit_is_exact(headroom, provider, session):
    """The client's own results are not known here to the byte, but each has to hold what its command printed."""
    audit = json.loads(headroom("audit", "last", "--json").stdout)
    behind = {each["sent"]: each["original"] for event in audit["events"] for each in event.get("changes", ())}
    first_forms = {}
    for request in provider.received:
        first_forms = dict(enumerate(outputs_in(request))) | first_forms
    *results, refusal = [behind.get(text, text) for _, text in sorted(first_forms.items())]
    assert all(output.strip() in result for output, result in zip(OUTPUTS, results, strict=False))
    assert "headroom_retrieve" in refusal
    assert_shows_what_was_received(headroom, provider, [*results, refusal])
    assert audit["headline"].startswith("1 of 2 edits left something out; 1 trim took")
    assert audit["headline"].endswith("the model asked for 1 original.")
    assert audit["session"] == session


def counts_in(store):
    (totals,) = sessions_of(trial.latest_in(store), store, prices={})
    return totals.prompts, totals.calls, totals.repeated_calls, totals.tool_errors


@pytest.mark.parametrize("threads", [{}, {"CLAUDE_CODE_TETHER_LIVE": "1"}], ids=["whole history", "threads"])
def test_claude_code(start, scripts, provider, home, headroom, store, threads):  # noqa: F811
    provider.script += [Turn(calls=[("Bash", {"command": command})]) for command in COMMANDS]
    provider.script += [Turn("Read."), Turn(calls=[retrieve()]), Turn("Found it.")]
    claude = start("claude", "-p", "--allowedTools", "Bash", *STREAM_JSON, **CLAUDE_LOGIN, **threads)
    ask(claude, "Read every file.")
    pause(home, provider)
    *_, result = ask(claude, "What was in the first one?")
    claude.communicate(timeout=60)
    assert_audit_is_exact(headroom, provider, result["session_id"])
    assert "and reasoning" in headroom("audit", "last", "--brief").stdout
    assert counts_in(store) == (2, len(COMMANDS) + 1, 1, 0)


def test_codex(start, scripts, provider, home, headroom, store):  # noqa: F811
    log_codex_in(home)

    def after_a_long_job(received):
        provider.script += [Turn(calls=[retrieve()]), Turn("Found it.")]
        return Turn(calls=[long_job(home, provider)])

    calls = [("exec", f'text((await tools.exec_command({{cmd: "{command}"}})).output);') for command in COMMANDS]
    provider.script += [Turn(calls=[call]) for call in calls]
    provider.policy = after_a_long_job
    provider.binds_reasoning = False
    codex = start("codex", "exec", "--json", "--skip-git-repo-check", "--sandbox", "danger-full-access", "Read on.")
    events, _ = codex.communicate("", timeout=120)
    assert_audit_is_exact(headroom, provider, json.loads(events.split("\n")[0])["thread_id"])
    assert counts_in(store) == (1, len(COMMANDS) + 2, 1, 0)
