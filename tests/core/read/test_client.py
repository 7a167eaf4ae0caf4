import pytest

from headroom_core.read.client import identify

CLAUDE_CODE = {"user-agent": "claude-cli/2.1.358 (external, cli)"}


@pytest.mark.parametrize(
    ("headers", "mode"),
    [
        (CLAUDE_CODE | {"x-api-key": "sk-ant-api03-x"}, "subscription"),
        ({"user-agent": "codex_exec/0.177.4", "authorization": "Bearer sk-x"}, "subscription"),
        ({"user-agent": "GeminiCLI-tui/0.72.0/model"}, "subscription"),
        ({"user-agent": "Cursor/1.0"}, "subscription"),
        ({"user-agent": "GitHubCopilotChat/0.3"}, "subscription"),
        ({"authorization": "Bearer sk-ant-oat01-x"}, "oauth"),
        ({"authorization": "Bearer sk-proj-x"}, "payg"),
        ({"authorization": "Bearer eyJhbGciOiJub25lIn0.e30.x"}, "oauth"),
        ({"authorization": "Basic eDp5", "x-api-key": "x"}, "oauth"),
        ({"x-goog-api-key": "x"}, "payg"),
        ({}, "payg"),
    ],
)
def test_auth_mode(headers, mode):
    assert identify(headers).auth == mode


@pytest.mark.parametrize("host", ["my-editor/3.1 (Linux)", "Cursor/1.0"])
def test_codex_is_known_under_a_host_applications_name(host):
    assert identify({"user-agent": host, "x-codex-turn-metadata": "{}"}).program.name == "codex"


@pytest.mark.parametrize(
    ("headers", "attended"),
    [
        (CLAUDE_CODE, True),
        (CLAUDE_CODE | {"x-claude-code-agent-id": "a1"}, False),
        ({"user-agent": "claude-cli/2.1.358 (external, sdk-cli)"}, False),
        ({"user-agent": "Anthropic/Python 2.25.0"}, False),
    ],
)
def test_who_has_a_person_at_it(headers, attended):
    assert identify(headers).attended == attended


@pytest.mark.parametrize(("session", "kept"), [("3f2a91c0-77aa-4bd1", True), ("sk-ant-api03-x", False), ("a\n", False)])
def test_only_a_plain_session_id_is_kept_as_it_is(session, kept):
    client = identify(CLAUDE_CODE | {"x-claude-code-session-id": session})
    assert client.session and (session in repr(client)) == kept


@pytest.mark.parametrize(
    ("headers", "name"),
    [
        ({"user-agent": "opencode/1.19.5 ai-sdk/provider-utils/4.0.46 runtime/bun/1.4.4"}, "opencode"),
        ({"user-agent": "pi/1.11.0 (linux; node/v22.24.0; x64)"}, "pi"),
        ({"user-agent": "Anthropic/JS 0.94.0", "x-interaction-type": "conversation-user"}, "copilot"),
        ({"user-agent": "Anthropic/JS 0.94.0"}, "anthropic-sdk"),
    ],
)
def test_other_agents_are_named_and_keep_what_a_key_gets(headers, name):
    assert (identify(headers).program.name, identify(headers).auth) == (name, "payg")


@pytest.mark.parametrize(
    ("headers", "login"),
    [
        (CLAUDE_CODE | {"authorization": "Bearer sk-ant-oat01-x"}, True),
        (CLAUDE_CODE | {"x-api-key": "sk-ant-api03-x"}, False),
        (CLAUDE_CODE | {"authorization": "Bearer a-gateways-token"}, False),
        ({"chatgpt-account-id": "a"}, True),
        ({"host": "api.individual.githubcopilot.com"}, True),
        ({"host": "api.openai.com"}, False),
    ],
)
def test_a_login_is_told_by_its_credential_or_its_host(headers, login):
    assert identify(headers).login == login
