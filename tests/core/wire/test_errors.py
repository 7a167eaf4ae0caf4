import json

import pytest

from headroom_core.wire.errors import KNOWN_ERRORS, Blame, blame_for

MESSAGES = [
    ("Third-party apps now draw from your extra usage, not your plan.", Blame.TOOL_REFUSED),
    ("prompt is too long: 1000001 tokens > 1000000 maximum", Blame.UNRELATED),
    ("input length and `max_tokens` exceed context limit: 990000 + 32000", Blame.UNRELATED),
    ("Your credit balance is too low.", Blame.UNRELATED),
    ("You have reached your specified API usage limits.", Blame.UNRELATED),
    ("Invalid 'tools': array too long. Expected at most 128.", Blame.TOO_MANY_TOOLS),
    ("This model's maximum context length is 128000 tokens.", Blame.UNRELATED),
    ("The input token count (2000000) exceeds the maximum number of tokens allowed.", Blame.UNRELATED),
    ("API key not valid.", Blame.UNRELATED),
    ("Request not allowed", Blame.UNRELATED),
]


def body(**error):
    return json.dumps({"error": error}).encode()


@pytest.mark.parametrize(("message", "blame"), MESSAGES)
def test_a_message_is_known_by_its_start(message, blame):
    assert blame_for(400, body(message=message)) is blame
    assert blame_for(400, body(message=f"Invalid text: {message}")) is Blame.SUSPECT


def test_every_message_in_the_table_has_an_example():
    assert len(MESSAGES) == sum(bool(known.message) for known in KNOWN_ERRORS)


@pytest.mark.parametrize("known", [known for known in KNOWN_ERRORS if known.code], ids=lambda known: known.code)
def test_a_code_is_known_wherever_a_provider_puts_it_but_not_in_a_message(known):
    for place in (
        {"type": known.code},
        {"code": known.code},
        {"status": known.code},
        {"details": {"error_code": known.code}},
    ):
        assert blame_for(400, body(**place)) is known.blame
    assert blame_for(400, body(message=known.code)) is Blame.SUSPECT


@pytest.mark.parametrize("error", [b"", b"<html>", b"[1]", b'{"error": "No."}', b'{"error": {"details": [1]}}'])
def test_an_unknown_error_is_judged_by_its_status(error):
    assert [blame_for(status, error) for status in (400, 403, 422)] == [Blame.SUSPECT] * 3
    assert [blame_for(status, error) for status in (401, 413, 429, 500, 529)] == [Blame.UNRELATED] * 5


def test_an_error_in_a_list_or_without_a_wrapper():
    assert blame_for(400, b"[%s]" % body(message="API key not valid.")) is Blame.UNRELATED
    assert blame_for(400, b'{"message": "prompt is too long"}') is Blame.UNRELATED
