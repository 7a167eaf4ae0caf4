"""Who is asking, and what we may do for them. Nothing that is kept from a header can be a credential."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from headroom_core.hashing import fingerprint

type AuthMode = Literal["payg", "oauth", "subscription"]

SESSION_HEADER = "x-headroom-session-id"
PROJECT_HEADER = "x-headroom-project"
OWN_HEADERS = (SESSION_HEADER, PROJECT_HEADER)

API_KEY_PREFIXES = ("sk-ant-api", "sk-ant-usr-")
LOGIN_PREFIX = "sk-ant-oat"
ACCOUNT_HEADER = "chatgpt-account-id"

_LOGIN_HOST = re.compile(r"(.+\.)?(chatgpt\.com|githubcopilot\.com|cloudcode-pa\.googleapis\.com)(:\d+)?")
_PLAIN_ID = re.compile(r"[0-9A-Fa-f-]{8,64}|ses_[0-9A-Za-z]{8,60}")


@dataclass(frozen=True)
class Policy:
    """What an auth mode gets, beyond the compression, sticky betas and drift reports that every mode gets."""

    stabilisers: bool
    hidden_rounds: bool
    volatile_warnings: bool


POLICIES: dict[AuthMode, Policy] = {
    "payg": Policy(stabilisers=True, hidden_rounds=True, volatile_warnings=True),
    "oauth": Policy(stabilisers=False, hidden_rounds=False, volatile_warnings=True),
    "subscription": Policy(stabilisers=False, hidden_rounds=False, volatile_warnings=False),
}


@dataclass(frozen=True)
class Program:
    """What we know of one client program."""

    name: str
    user_agent: str
    """A regex, in lower case."""
    own_header: str = ""
    """The start of a header's name that gives it away under any User-Agent."""
    subscription: bool = False
    tolerant: bool = False
    """It answers a call to an unknown tool with an error, and carries on."""
    resends_history: bool = False
    """When the server says that it has lost the history, it sends all of it without troubling the user."""
    attended: str = "(?!)"
    """A regex for the User-Agent that it has when a person is there to write the next prompt."""
    session_header: str = "session-id"
    subagent_header: str = ""
    purpose_header: str = ""
    """A header that says `compaction` on a request for a summary, and `auxiliary` on other side requests."""
    states_folder: bytes = b""
    """A regex for what precedes its working folder in a first request, as that looks inside a JSON string."""
    instruction_tools: tuple[str, ...] = ()
    """Tools whose results are instructions: skills, plans and the user's answers."""


PROGRAMS = (
    Program(
        "claude-code",
        r"claude-(cli|code)/",
        subscription=True,
        tolerant=True,
        resends_history=True,
        attended=r"^(?!.*\bsdk-)",
        session_header="x-claude-code-session-id",
        subagent_header="x-claude-code-agent-id",
        purpose_header="x-claude-code-request-class",
        states_folder=rb"\\n - Primary working directory: ",
        instruction_tools=("Skill", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode"),
    ),
    Program(
        "codex",
        r"^codex[-_ /]",
        own_header="x-codex-",
        subscription=True,
        tolerant=True,
        resends_history=True,
        subagent_header="x-openai-subagent",
        states_folder=rb"<environment_context>\\n\s*<cwd>",
        instruction_tools=("request_user_input", "update_plan"),
    ),
    Program(
        "gemini-cli",
        r"geminicli",
        subscription=True,
        tolerant=True,
        states_folder=rb"Workspace Directories:\*\*\\n\s*- ",
        instruction_tools=("activate_skill", "ask_user", "exit_plan_mode"),
    ),
    Program(
        "opencode",
        r"^opencode/",
        session_header="x-opencode-session-id",
        states_folder=rb"<env>\\n\s*Working directory: ",
    ),
    Program("pi", r"^pi[/ ]|^pi-coding-agent", states_folder=rb"</model>\\n\\n<cwd>\\n"),
    Program("cursor", r"\bcursor\b", subscription=True),
    Program("copilot", r"copilot", subscription=True),
    # With the user's own key, Copilot CLI has the User-Agent of the provider's SDK.
    Program("copilot", r"(?!)", own_header="x-interaction-type", states_folder=rb"\\n\* Current working directory: "),
    Program("anthropic-sdk", r"anthropic\w*/"),
    Program("openai-sdk", r"openai/"),
    Program("google-genai", r"google-genai"),
    Program("other", r""),
)
"""The first that matches wins."""


@dataclass(frozen=True)
class Client:
    """The sender of one request."""

    program: Program
    auth: AuthMode
    has_anthropic_key: bool
    """It pays with an Anthropic API key, and shows no login."""
    login: bool
    """Its credential is a subscription's."""
    host: str
    account: str
    """A digest of the account's id, or else of the credential. Neither can be had back from it."""
    attended: bool
    """A person may write another prompt once the model has finished."""
    session_id: str
    """The client's own id for its session, if that is a plain one. It is for reports only."""
    session: str
    """A digest of that id. Forks get a new one, and subagents share their parent's."""
    subagent: str
    """A digest of the subagent's id; empty for the main agent."""
    conversation: str
    """A digest of the id that the user gave."""
    side: bool
    """The client says that this is a side request: a chore, such as a title, and no turn of the conversation."""
    summarises: bool
    """That chore is a summary, which is going to replace the history."""
    signs_body: bool
    project: str

    @property
    def agent(self) -> str:
        """What tells it from the other agents in its conversation: forks and subagents."""
        return f"{self.session}/{self.subagent}"

    @property
    def policy(self) -> Policy:
        return POLICIES[self.auth]


def identify(headers: Mapping[str, str]) -> Client:
    """The client that sent these headers, whose names are in lower case."""
    user_agent = headers.get("user-agent", "").lower()
    authorization = headers.get("authorization", "")
    program = _program(user_agent, tuple(headers))
    session = headers.get(program.session_header, "")
    subagent = headers.get(program.subagent_header, "")
    purpose = headers.get(program.purpose_header)
    credential = authorization.removeprefix("Bearer ") or headers.get("x-api-key") or headers.get("x-goog-api-key", "")
    host = headers.get("host", "").lower()
    return Client(
        program=program,
        auth=_auth_mode(program, authorization),
        has_anthropic_key=credential.startswith(API_KEY_PREFIXES),
        login=credential.startswith(LOGIN_PREFIX) or ACCOUNT_HEADER in headers or bool(_LOGIN_HOST.fullmatch(host)),
        host=host,
        account=_digest_of(headers.get(ACCOUNT_HEADER, credential)),
        attended=not subagent and re.search(program.attended, user_agent) is not None,
        session_id=session if _PLAIN_ID.fullmatch(session) else "",
        session=_digest_of(session),
        subagent=_digest_of(subagent),
        conversation=_digest_of(headers.get(SESSION_HEADER, "")),
        side=purpose in ("compaction", "auxiliary"),
        summarises=purpose == "compaction",
        signs_body=authorization.startswith("AWS4-"),
        project=headers.get(PROJECT_HEADER, ""),
    )


@lru_cache(32)
def _program(user_agent: str, header_names: tuple[str, ...]) -> Program:
    def matches(program: Program) -> bool:
        has_own_header = program.own_header and any(name.startswith(program.own_header) for name in header_names)
        return bool(has_own_header or re.search(program.user_agent, user_agent))

    return next(filter(matches, PROGRAMS))


def _auth_mode(program: Program, authorization: str) -> AuthMode:
    if program.subscription:
        return "subscription"
    scheme, _, token = authorization.partition(" ")
    is_key = scheme.lower() == "bearer" and token.startswith("sk-") and not token.startswith(LOGIN_PREFIX)
    if is_key or not authorization:
        return "payg"
    return "oauth"


def _digest_of(identifier: str) -> str:
    return fingerprint(identifier) if identifier else ""
