"""The settings that send a member's clients through the gateway."""

import json
import re

from headroom_mitm.team.tokens import HEADER, name_in

PLAIN_URL = re.compile(r"[\w.:/\[\]~-]+", re.ASCII)
"""A URL that needs no quoting in any of them."""

CLAUDE_CODE_SWITCHES = {
    "ENABLE_TOOL_SEARCH": "true",
    # The header that tells a side request from a turn.
    "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",
    # The prompt cache that all of its users share, thinking's betas, and the organisation's managed settings.
    "_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL": "1",
}
"""Each switches on again what Claude Code switches off under any base URL but Anthropic's."""


def claude_code(url: str, token: str) -> dict[str, str]:
    """Claude Code's variables."""
    variables = {"ANTHROPIC_BASE_URL": f"{url}/anthropic", "ANTHROPIC_CUSTOM_HEADERS": f"{HEADER}: {token}"}
    return variables | CLAUDE_CODE_SWITCHES


def codex(url: str, token: str) -> str:
    """The start of Codex's `config.toml`."""
    # Codex leaves compaction to the server only for a provider of this name.
    return f"""\
model_provider = "headroom"

[model_providers.headroom]
name = "OpenAI"
base_url = "{url}/openai/v1"
http_headers = {{ {HEADER} = "{token}" }}
requires_openai_auth = true
supports_websockets = true"""


def for_member(url: str, token: str) -> str:
    """All that a new user needs to know."""
    headers = json.dumps({HEADER: token})
    return f"""\
The token of {name_in(token)} is shown only now. The provider's API key stays where it is.

{token}

Claude Code, in ~/.claude/settings.json:

{json.dumps({"env": claude_code(url, token)}, indent=2)}

Codex, in ~/.codex/config.toml, with the first line above any table:

{codex(url, token)}

The SDKs:

Anthropic(base_url="{url}/anthropic", default_headers={headers})
OpenAI(base_url="{url}/openai/v1", default_headers={headers})"""
