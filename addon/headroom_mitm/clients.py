"""What the addon knows about each client, as one table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

USUAL_PROXY_VARIABLES = ("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")


@dataclass(frozen=True)
class Daemon:
    """A client's background process. It makes the requests, and keeps the variables that it was started with."""

    command_line: str
    """A regex that finds it among the running processes."""
    restart: str
    """The command after which it has the current variables and settings."""
    jobs_file: str = ""
    """The file in the client's folder that holds its jobs' arguments, if each job has settings of its own."""
    needed_by: frozenset[str] = frozenset()
    """The arguments with which the client has to work through it, so that `headroom run` cannot keep the two apart."""


@dataclass(frozen=True)
class KnownClient:
    name: str
    command: str
    trust_variables: tuple[str, ...]
    """The variables that name the roots that it trusts, the main one first."""
    provider_url: str
    base_url_variables: tuple[str, ...]
    resume_session: str
    """The arguments that resume a session, with `{}` for its id."""
    resume_latest: str
    """The arguments that resume the latest session."""
    one_prompt: str
    """The arguments, up to the prompt, that answer it without a terminal and allow the commands of `doctor --live`."""
    next_prompt: str
    """What follows `one_prompt` to go on with the latest session. `doctor --live` sends no second prompt without it."""
    folder_name: str
    """Its folder in the user's home, and in a project."""
    folder_variable: str = ""
    """The variable that moves its folder."""
    variables_file: str = ""
    """The file in its folder whose variables win over the shell's."""
    reloads_variables: bool = False
    """It takes up a variable that is added to that file while it runs, and keeps it when it is taken out again."""
    transcript: str = ""
    """A glob for a session's transcript in its folder, with `{}` for the session's id."""
    daemon: Daemon | None = None
    proxy_variables: tuple[str, ...] = USUAL_PROXY_VARIABLES
    """Where it looks for the proxy for HTTPS, in its order."""
    uses_system_proxy: bool = False
    """Without any of those it takes the proxy from the settings of macOS or Windows."""
    has_sandbox: bool = False
    """It forwards its sandboxed commands' connections to its own proxy."""
    also_installs: str = ""
    """What else reads its settings, as `install` tells it."""
    for_subscribers: str = ""
    """What a user with a subscription should know before they choose Headroom."""

    @property
    def ca_variable(self) -> str:
        return self.trust_variables[0]

    @property
    def folder(self) -> Path:
        return self.folder_in(os.environ)

    def folder_in(self, environment: Mapping[str, str]) -> Path:
        """Its folder, when it is started with these variables."""
        return Path(environment.get(self.folder_variable) or Path.home() / self.folder_name).absolute()

    def needs_daemon(self, arguments: Sequence[str]) -> bool:
        return bool(self.daemon and self.daemon.needed_by & {argument.partition("=")[0] for argument in arguments})

    def resume_arguments(self, sessions: Sequence[str]) -> str:
        """The arguments that resume the latest of these sessions. Chores such as titles have no transcript."""
        for session in reversed(sessions):
            if self.transcript and any(self.folder.glob(self.transcript.format(session))):
                return self.resume_session.format(session)
        if sessions:
            return self.resume_session.format(sessions[-1])
        return self.resume_latest


CLAUDE_CODE = KnownClient(
    name="Claude Code",
    command="claude",
    trust_variables=("NODE_EXTRA_CA_CERTS",),
    provider_url="https://api.anthropic.com",
    base_url_variables=(
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_BEDROCK_BASE_URL",
        "ANTHROPIC_FOUNDRY_BASE_URL",
        "ANTHROPIC_VERTEX_BASE_URL",
    ),
    resume_session="--resume {}",
    resume_latest="--continue",
    one_prompt="--allowedTools 'Bash(cat build.log),Bash(sh pause.sh),Bash(echo checked)' -p",
    next_prompt="--continue",
    folder_name=".claude",
    folder_variable="CLAUDE_CONFIG_DIR",
    variables_file="settings.json",
    reloads_variables=True,
    transcript="projects/*/{}.jsonl",
    daemon=Daemon(r"claude\S* daemon run\b", restart="claude daemon stop --any", jobs_file="daemon/roster.json"),
    proxy_variables=("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"),
    has_sandbox=True,
    also_installs="Claude Desktop reads the same settings, so its Code tab and Cowork will use the proxy too.",
    for_subscribers=(
        "Anthropic's Usage Policy (https://www.anthropic.com/legal/aup) forbids unauthorised proxies on consumer "
        "subscriptions, and whether that covers a local one for your own login is unsettled. "
        "On a login Headroom typically saves about 2%, and `headroom advise` needs no proxy."
    ),
)
CODEX = KnownClient(
    name="Codex",
    command="codex",
    trust_variables=("CODEX_CA_CERTIFICATE", "SSL_CERT_FILE"),
    provider_url="https://api.openai.com",
    base_url_variables=("OPENAI_BASE_URL",),
    resume_session="resume {}",
    resume_latest="resume --last",
    one_prompt="exec --skip-git-repo-check --sandbox read-only",
    next_prompt="resume --last",
    folder_name=".codex",
    folder_variable="CODEX_HOME",
    variables_file=".env",
    transcript="sessions/*/*/*/rollout-*-{}.jsonl*",
    daemon=Daemon(
        r"codex\S* app-server --listen unix:",
        restart="codex app-server daemon restart",
        needed_by=frozenset({"agents", "queue", "remote-control", "app-server", "--remote"}),
    ),
    proxy_variables=("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"),
    uses_system_proxy=True,
)
GEMINI_CLI = KnownClient(
    name="Gemini CLI",
    command="gemini",
    trust_variables=("NODE_EXTRA_CA_CERTS",),
    provider_url="https://generativelanguage.googleapis.com",
    proxy_variables=("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"),
    base_url_variables=("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"),
    resume_session="--resume {}",
    resume_latest="--resume latest",
    one_prompt="--skip-trust --allowed-tools 'run_shell_command(cat),run_shell_command(sh)' -p",
    next_prompt="",
    folder_name=".gemini",
)
CLIENTS = (CLAUDE_CODE, CODEX, GEMINI_CLI)
BY_COMMAND = {client.command: client for client in CLIENTS}


def started_by(program: str) -> KnownClient | None:
    """The client that a program's name or path stands for."""
    return BY_COMMAND.get(Path(program).stem)
