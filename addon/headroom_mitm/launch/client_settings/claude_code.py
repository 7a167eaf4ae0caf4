"""Claude Code's settings. `env` in them sets its variables, and a script in `CLAUDE_ENV_FILE` runs before a command."""

import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from headroom_mitm import files
from headroom_mitm.clients import CLAUDE_CODE
from headroom_mitm.launch.client_settings import edits
from headroom_mitm.launch.client_settings.source import Source
from headroom_mitm.options import BadOption
from headroom_mitm.trust import variables

SCRIPT_VARIABLE = "CLAUDE_ENV_FILE"
STATUS_LINE = ("statusLine",)
MANAGED_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "linux": "/etc/claude-code",
    "win32": "C:/Program Files/ClaudeCode",
}


def user_file() -> Path:
    return CLAUDE_CODE.folder / CLAUDE_CODE.variables_file


def sources(arguments: Sequence[str], folder: Path) -> Iterator[Source]:
    """The settings that apply to Claude Code when it is started with these arguments, weakest first."""
    yield Source(str(user_file()), _env_in(user_file()), {}, is_users=True, can_be_overridden=_takes_ours(arguments))
    others = [folder / CLAUDE_CODE.folder_name / name for name in ("settings.json", "settings.local.json")]
    for path in others:
        if path != user_file():
            yield Source(str(path), _env_in(path), {}, is_users=False, can_be_overridden=False)
    if given := _given_settings(arguments):
        yield Source("--settings", _env_in(folder / given, given), {}, is_users=False, can_be_overridden=False)
    managed = Path(MANAGED_FOLDERS.get(sys.platform, MANAGED_FOLDERS["linux"]), "managed-settings.json")
    yield Source(str(managed), _env_in(managed), {}, is_users=False, can_be_overridden=False)


def for_run(
    arguments: Sequence[str], ours: Mapping[str, str], own: Mapping[str, str], settings: Path, found: Sequence[Source]
) -> tuple[list[str], dict[str, str]]:
    """The arguments and the variables for one run. `own` holds the variables that Claude Code would have had.

    Where they can, the variables go into a file for `--settings` instead. That wins over the user's settings, and it
    reaches this run's background jobs whoever started their daemon, but not the daemon or its other jobs.
    """
    script = settings.with_name("environment.sh")
    ours = variables.undoable({**ours, SCRIPT_VARIABLE: str(script)}, own)
    write_script(script, ours, own)
    has_other_proxy = any(variables.proxy_in(source.variables) for source in found if not source.is_users)
    if has_other_proxy or not _takes_ours(arguments):
        return list(arguments), ours
    files.save(settings, {"env": ours})
    return ["--settings", str(settings), *arguments], {}


def for_install(ours: Mapping[str, str], script: Path, *, status_line: bool) -> dict[Path, edits.Wanted]:
    """What to set in the user's settings. `script` is where `write_script` is to write."""
    wanted: dict[tuple[str, ...], object] = {("env", SCRIPT_VARIABLE): str(script)}
    wanted |= {("env", name): value for name, value in reversed(list(ours.items()))}
    has_own = edits.read(user_file(), edits.INSTALLED.original(user_file())).get(STATUS_LINE) is not None
    if status_line and not has_own:
        program = Path(sysconfig.get_path("scripts"), "headroom-statusline")
        wanted[STATUS_LINE] = {"type": "command", "command": shlex.quote(program.as_posix())}
    return {user_file(): wanted}


def write_script(path: Path, ours: Mapping[str, str], own: Mapping[str, str]) -> None:
    """Write the script that gives the agent's commands the user's own values, wherever they still have ours."""
    lines = ["# Written by Headroom. Claude Code runs it before each command."]
    for name, value in {**ours, SCRIPT_VARIABLE: str(path)}.items():
        undo = f"unset {name}"
        if name in own:
            undo = variables.assignment("bash", name, own[name])
        lines.append(f'if [ "${{{name}-}}" = {shlex.quote(value)} ]; then {undo}; fi')
    if own.get(SCRIPT_VARIABLE, str(path)) != str(path):
        theirs = shlex.quote(own[SCRIPT_VARIABLE])
        lines.append(f"if [ -f {theirs} ]; then . {theirs}; fi")
    files.write(path, os.fsencode("\n".join([*lines, ""])))


def _takes_ours(arguments: Sequence[str]) -> bool:
    """Whether `--settings` can be added. It would turn a subcommand such as `daemon` into a prompt."""
    if arguments and arguments[0] != "agents" and re.fullmatch("[a-z][a-z-]*", arguments[0]):
        return False
    return not _given_settings(arguments)


def _given_settings(arguments: Sequence[str]) -> str:
    """The value of the user's own `--settings`: a file, or JSON."""
    for position, argument in enumerate(arguments):
        if argument.startswith("--settings="):
            return argument.partition("=")[2]
        if argument == "--settings":
            return "".join(arguments[position + 1 : position + 2])
    return ""


def _env_in(path: Path, given: str = "") -> dict[str, str]:
    """The variables in a settings file, or in JSON that was given in its place. Claude Code reports a bad file."""
    with suppress(OSError, BadOption):
        content = given.encode() if given.lstrip().startswith("{") else edits.INSTALLED.original(path)
        table = edits.read(Path(CLAUDE_CODE.variables_file), content).get(("env",))
        if isinstance(table, dict):
            return {name: str(value) for name, value in table.items()}
    return {}
