"""What the addon knows about each client, as one table."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Daemon:
    """A client's background process. It makes the requests, and keeps the variables that it was started with."""

    command_line: str
    """A regex that finds it among the running processes."""
    restart: str
    """The command after which it has the current variables and settings."""
    jobs_file: str = ""
    """The file in the client's folder that holds its jobs' arguments, if each job has settings of its own."""


@dataclass(frozen=True)
class Client:
    name: str
    command: str
    ca_variable: str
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

    @property
    def folder(self) -> Path:
        return Path(os.environ.get(self.folder_variable) or Path.home() / self.folder_name).absolute()

    def resume_arguments(self, sessions: Sequence[str]) -> str:
        """The arguments that resume the latest of these sessions. Chores such as titles have no transcript."""
        for session in reversed(sessions):
            if self.transcript and any(self.folder.glob(self.transcript.format(session))):
                return self.resume_session.format(session)
        if sessions:
            return self.resume_session.format(sessions[-1])
        return self.resume_latest


CLAUDE_CODE = Client(
    name="Claude Code",
    command="claude",
    ca_variable="NODE_EXTRA_CA_CERTS",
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
)
CODEX = Client(
    name="Codex",
    command="codex",
    ca_variable="CODEX_CA_CERTIFICATE",
    base_url_variables=("OPENAI_BASE_URL",),
    resume_session="resume {}",
    resume_latest="resume --last",
    one_prompt="exec --skip-git-repo-check --sandbox read-only",
    next_prompt="resume --last",
    folder_name=".codex",
    folder_variable="CODEX_HOME",
    variables_file=".env",
    transcript="sessions/*/*/*/rollout-*-{}.jsonl*",
    daemon=Daemon(r"codex\S* app-server --listen unix:", restart="codex app-server daemon restart"),
)
GEMINI_CLI = Client(
    name="Gemini CLI",
    command="gemini",
    ca_variable="NODE_EXTRA_CA_CERTS",
    base_url_variables=("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"),
    resume_session="--resume {}",
    resume_latest="--resume latest",
    one_prompt="--skip-trust --allowed-tools 'run_shell_command(cat),run_shell_command(sh)' -p",
    next_prompt="",
    folder_name=".gemini",
)
CLIENTS = (CLAUDE_CODE, CODEX, GEMINI_CLI)
BY_COMMAND = {client.command: client for client in CLIENTS}


def started_by(program: str) -> Client | None:
    """The client that a program's name or path stands for."""
    return BY_COMMAND.get(Path(program).stem)
