"""Claude Code's settings. `env` in them sets its variables, and a script in `CLAUDE_ENV_FILE` runs before a command."""

import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from headroom_mitm import files
from headroom_mitm.clients import CLAUDE_CODE
from headroom_mitm.launch import record
from headroom_mitm.launch.client_settings import edits
from headroom_mitm.launch.client_settings.edits import INSTALLED, SetValue
from headroom_mitm.launch.client_settings.source import Plan, Reader, SettingsFile, Start
from headroom_mitm.options import BadOption
from headroom_mitm.trust import variables

SCRIPT_VARIABLE = "CLAUDE_ENV_FILE"
STATUS_LINE = ("statusLine",)
MANAGED_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "linux": "/etc/claude-code",
    "win32": "C:/Program Files/ClaudeCode",
}
MANAGED_PROFILE = Path("/Library/Managed Preferences/com.anthropic.claudecode.plist")
NOT_A_LOGIN = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX")


def user_file(home: Path | None = None) -> Path:
    return (home or CLAUDE_CODE.folder) / CLAUDE_CODE.variables_file


def sources(start: Start, read: Reader) -> Iterator[SettingsFile]:
    own = _env_in(user_file(start.home), read)
    yield SettingsFile(
        str(user_file(start.home)), own, {}, True, frozenset(() if _takes_ours(start.arguments) else own)
    )
    others = [start.folder / CLAUDE_CODE.folder_name / name for name in ("settings.json", "settings.local.json")]
    named = {str(path): _env_in(path, read) for path in others if path != user_file(start.home)}
    if given := _given_settings(start.arguments):
        is_json = given.lstrip().startswith("{")
        named["--settings"] = _env_in(user_file(), lambda _: given.encode() if is_json else read(start.folder / given))
    for name, found in named.items():
        yield SettingsFile(name, found, {}, False, frozenset(found))
    folder = Path(MANAGED_FOLDERS.get(sys.platform, MANAGED_FOLDERS["linux"]))
    managed = [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/*.json")), MANAGED_PROFILE]
    for path in (*managed, start.home / "remote-settings.json"):
        found = _env_in(path, read)
        # Our `https_proxy` comes before their other proxy variables, and we go on through those.
        yield SettingsFile(str(path), found, {}, True, frozenset(found.keys() - CLAUDE_CODE.proxy_variables[1:]))


def for_run(
    start: Start, ours: Mapping[str, str], own: Mapping[str, str], scratch: Path
) -> tuple[list[str], dict[str, str]]:
    """Where they can, the variables go into a file for `--settings`.

    That wins over the user's settings, and it reaches this run's background jobs whoever started their daemon, but not
    the daemon or its other jobs.
    """
    script = scratch.with_name("environment.sh")
    ours = variables.undoable({**ours, SCRIPT_VARIABLE: str(script)}, own)
    files.write(script, _script(ours, own))
    untrusted = [source for source in sources(start, INSTALLED.original) if not source.is_trusted]
    if any(variables.proxy_in(source.variables) for source in untrusted) or not _takes_ours(start.arguments):
        return list(start.arguments), ours
    files.save(scratch, {"env": ours})
    return ["--settings", str(scratch), *start.arguments], {}


def for_install(
    start: Start, routes: Mapping[str, str], trust: Mapping[str, str], own: Mapping[str, str], status_line: bool
) -> Plan:
    """A command gets the script that `on_connection` wrote for its Claude Code, or else that for today's variables."""
    script = _scripts() / "environment.sh"
    # Its hooks and MCP servers inherit the proxy, and may call a provider from Python.
    ours = {**routes, **{name: trust[name] for name in (CLAUDE_CODE.ca_variable, variables.PYTHON_TRUST)}}
    ours[SCRIPT_VARIABLE] = str(script)
    wanted: dict[tuple[str, ...], object] = {("env", name): value for name, value in reversed(ours.items())}
    path = user_file(start.home)
    if status_line and edits.read(path, INSTALLED.original(path)).get(STATUS_LINE) is None:
        program = shlex.quote(Path(sysconfig.get_path("scripts"), "headroom-statusline").as_posix())
        without_package = shlex.join(["/bin/sh", str(record.folder() / "start"), "control"])
        wanted[STATUS_LINE] = {"type": "command", "command": f"{program} 2>/dev/null || {without_package}"}
    for_process = f'{shlex.quote(str(_scripts()))}/"${{CLAUDE_PID-}}".sh'
    choice = os.fsencode(f"if [ -f {for_process} ]; then . {for_process}; else\n")
    return Plan({path: wanted}, {script: choice + _script(ours, own) + b"fi\n"})


def on_connection(start: Start, pid: int, own: Mapping[str, str]) -> None:
    """Write the script for this process's commands. The model has to be asked before any command runs."""
    edit = INSTALLED.edit_of(user_file(start.home))
    ours = {change.keys[1]: change.ours for change in (edit.changes if edit else ()) if change.keys[:-1] == ("env",)}
    path = _scripts() / f"{pid}.sh"
    script = _script(ours, own)
    with suppress(OSError):
        if ours and not files.holds(path, script):
            files.write(path, script)
            for other in _scripts().glob("[0-9]*.sh"):
                if not psutil.pid_exists(int(other.stem)):
                    other.unlink()


def strays(home: Path) -> dict[Path, list[SetValue]]:
    path = user_file(home)
    found = _env_in(path, INSTALLED.original)
    if not any(map(variables.is_background_proxy, found.values())):
        return {}
    ours = [name for name, value in found.items() if variables.is_ours(value)]
    if variables.exemptions(found).keys() <= set(variables.LOOPBACK):
        ours += found.keys() & variables.NO_PROXY
    changes = [SetValue(("env", name), found[name], None) for name in ours]
    status_line = edits.read(path, path.read_bytes()).get(STATUS_LINE)
    if "headroom-statusline" in str(status_line):
        changes.append(SetValue(STATUS_LINE, status_line, None))
    return {path: [SetValue(("env",), {}, None), *changes]}


def notice(start: Start, own: Mapping[str, str]) -> str:
    has_login = "CLAUDE_CODE_OAUTH_TOKEN" in own or (start.home / ".credentials.json").exists()
    for path in (start.home / ".claude.json", Path.home() / ".claude.json"):
        with suppress(OSError):
            has_login = has_login or b'"oauthAccount"' in path.read_bytes()
    return CLAUDE_CODE.for_subscribers if has_login and not any(map(own.get, NOT_A_LOGIN)) else ""


def _scripts() -> Path:
    return record.folder() / "claude"


def _script(ours: Mapping[str, str], own: Mapping[str, str]) -> bytes:
    """The script that gives the agent's commands the user's own values, wherever they still have ours."""
    lines = ["# Written by Headroom. Claude Code runs it before each command."]
    for name, value in ours.items():
        undo = variables.assignment("bash", name, own[name]) if name in own else f"unset {name}"
        lines.append(f'if [ "${{{name}-}}" = {shlex.quote(value)} ]; then {undo}; fi')
    if SCRIPT_VARIABLE in own:
        theirs = shlex.quote(own[SCRIPT_VARIABLE])
        lines.append(f"if [ -f {theirs} ]; then . {theirs}; fi")
    return os.fsencode("\n".join([*lines, ""]))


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


def _env_in(path: Path, read: Reader) -> dict[str, str]:
    """The variables in a settings file. Claude Code reports a bad one."""
    with suppress(OSError, BadOption, ValueError):
        content = read(path)
        if content and path.suffix == ".plist":
            import plistlib

            table = plistlib.loads(content).get("env")
        else:
            table = edits.read(path, content).get(("env",))
        if isinstance(table, dict):
            return {name: str(value) for name, value in table.items()}
    return {}
