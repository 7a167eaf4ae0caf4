"""Who is asking, and what we may do for them. Nothing that is kept from a header can be a credential."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from headroom_core.digest import fingerprint

type AuthMode = Literal["payg", "oauth", "subscription"]

SESSION_HEADER = "x-headroom-session-id"
PROJECT_HEADER = "x-headroom-project"
OWN_HEADERS = (SESSION_HEADER, PROJECT_HEADER)


class Policy(NamedTuple):
    stabilisers: bool
    hidden_rounds: bool
    volatile_warnings: bool


# Every mode gets live-zone compression, sticky betas and drift fingerprints.
POLICIES: dict[AuthMode, Policy] = {
    "payg": Policy(stabilisers=True, hidden_rounds=True, volatile_warnings=True),
    "oauth": Policy(stabilisers=False, hidden_rounds=False, volatile_warnings=True),
    "subscription": Policy(stabilisers=False, hidden_rounds=False, volatile_warnings=False),
}


class Agent(NamedTuple):
    name: str
    user_agent: str
    subscription: bool = False
    tolerant: bool = False
    """It answers a call to an unknown tool with an error, and carries on."""


AGENTS = (
    Agent("claude-code", r"claude-(cli|code)/", subscription=True, tolerant=True),
    Agent("codex", r"^codex[-_ /]", subscription=True, tolerant=True),
    Agent("gemini-cli", r"geminicli", subscription=True, tolerant=True),
    Agent("cursor", r"\bcursor\b", subscription=True),
    Agent("copilot", r"copilot", subscription=True),
    Agent("anthropic-sdk", r"anthropic\w*/"),
    Agent("openai-sdk", r"openai/"),
    Agent("google-genai", r"google-genai"),
    Agent("other", r""),
)


@dataclass(frozen=True)
class Client:
    name: str
    auth: AuthMode
    tolerant: bool
    session: str
    """A digest of the client's own conversation header. Forks get a new one, and subagents share one."""
    conversation: str
    """A digest of the id that the user gave."""
    side: bool
    """The client says that this request is a chore, such as a summary or a title."""
    signs_body: bool
    project: str

    @property
    def policy(self) -> Policy:
        return POLICIES[self.auth]


def identify(headers: Mapping[str, str]) -> Client:
    """Header names are in lower case."""
    agent, authorization = _agent_of(headers.get("user-agent", "")), headers.get("authorization", "")
    session = headers.get("x-claude-code-session-id") or headers.get("session-id")
    explicit = headers.get(SESSION_HEADER)
    return Client(
        name=agent.name,
        auth="subscription" if agent.subscription else _auth_mode(authorization),
        tolerant=agent.tolerant,
        session=fingerprint(session) if session else "",
        conversation=fingerprint(explicit) if explicit else "",
        side=headers.get("x-claude-code-request-class") in ("compaction", "auxiliary"),
        signs_body=authorization.startswith("AWS4-"),
        project=headers.get(PROJECT_HEADER, ""),
    )


@lru_cache(16)
def _agent_of(user_agent: str) -> Agent:
    return next(agent for agent in AGENTS if re.search(agent.user_agent, user_agent.lower()))


def _auth_mode(authorization: str) -> AuthMode:
    scheme, _, token = authorization.partition(" ")
    is_key = scheme.lower() == "bearer" and token.startswith("sk-") and not token.startswith("sk-ant-oat")
    return "payg" if is_key or not authorization else "oauth"
