"""What a trial counts in one request, in the forms that the clients send."""

import json

import pytest

from headroom_core.conversation import trial
from headroom_core.usage.trial import Trial
from tests.support.provider import Turn
from tests.support.today import ClaudeCode, Codex

PATCH = 'text(await tools.apply_patch("*** Begin Patch\\n*** Update File: a.py\\n*** End Patch"));'
RUN = 'text(await tools.exec_command({cmd: "make"}));'
HEADER = "Script completed\nWall time 0.1 seconds\nOutput:\n"


@pytest.fixture(autouse=True)
def running(store):
    trial.save(store, Trial("nobody is held out", share=0, started=1))


@pytest.mark.parametrize(
    ("script", "parts", "errors", "failed_edits"),
    [
        (PATCH, [HEADER, "{}"], 0, 0),
        (PATCH, ["Script failed\nWall time 0.1 seconds\nOutput:\n", "Script error:\nNo such lines."], 1, 1),
        (RUN, [HEADER, '{"chunk_id":"a1","exit_code":2,"output":"No rule."}'], 1, 0),
        (RUN, [HEADER, '{"chunk_id":"a1","exit_code":0,"output":"Exit code 1"}'], 0, 0),
        (RUN, [HEADER, "Error handling is in errors.py."], 0, 0),
    ],
)
def test_a_result_in_several_parts_is_one_call(link, script, parts, errors, failed_edits):
    agent = Codex(link)
    agent.step(Turn(calls=[("exec", script)]))
    path, headers, raw = agent.request()
    body = json.loads(raw)
    body["input"][-1]["output"] = [{"type": "input_text", "text": text} for text in parts]
    link.send(path, headers, json.dumps(body).encode())
    conduct = link.manifest.conduct
    assert (conduct.calls, conduct.tool_errors, conduct.failed_edits) == (1, errors, failed_edits)


def test_a_file_that_begins_with_an_error_is_no_failed_call(link):
    agent = ClaudeCode(link)
    agent.run("cat notes.txt", "Error: this is the message that we show.")
    agent.step()
    assert link.manifest.conduct.tool_errors == 0


@pytest.mark.parametrize(
    ("texts", "prompts", "interruptions"),
    [
        (["<system-reminder>Be brief.</system-reminder>", "Go on."], 1, 0),
        (["<task-notification>A job has ended.</task-notification>"], 0, 0),
        (["<command-message>review</command-message>"], 1, 0),
        (["[Request interrupted by user]"], 0, 1),
        (["[Request interrupted by user for tool use]", "Not that."], 1, 1),
    ],
)
def test_a_prompt_is_what_the_user_wrote(link, texts, prompts, interruptions):
    agent = ClaudeCode(link)
    agent.step()
    for text in texts:
        agent.say(text)
    agent.step()
    assert (link.manifest.conduct.prompts, link.manifest.conduct.interruptions) == (prompts, interruptions)


def test_a_poll_repeats_nothing(link):
    agent = Codex(link)
    agent.tools.append("write_stdin")
    for _ in range(3):
        agent.step(Turn(calls=[("write_stdin", {"session_id": 7, "chars": ""})]))
    assert not any(manifest.conduct.repeated_calls for manifest in link.manifests)
