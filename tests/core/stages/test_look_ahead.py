import secrets
from unittest.mock import patch

from headroom_core.compress.intent import shell
from headroom_core.compress.references import passages
from tests.support.outputs import source
from tests.support.today import ClaudeCode


def test_a_request_finds_its_calls_read_and_the_results_before_it_indexed(link):
    agent = ClaudeCode(link)
    agent.run(f"touch {secrets.token_hex()}", "A result too short to be looked at.")
    agent.run(f"cat {secrets.token_hex()}.py", source(1, 30))
    with (
        patch.object(shell, "commands", wraps=shell.commands) as parse,
        patch.object(passages, "of_text", wraps=passages.of_text) as index,
    ):
        link.prepare(*agent.request())
    assert not parse.called
    assert {call.args[0] for call in index.call_args_list} == {source(1, 30)}
