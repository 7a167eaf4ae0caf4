"""Codex's settings. `.env` sets its variables, and `shell_environment_policy` says which of them a command gets."""

import io
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from itertools import pairwise
from pathlib import Path
from typing import Any

from headroom_mitm import options
from headroom_mitm.clients import CODEX
from headroom_mitm.launch import record
from headroom_mitm.launch.client_settings import edits
from headroom_mitm.launch.client_settings.documents import Keys, nested
from headroom_mitm.launch.client_settings.edits import INSTALLED, SetValue
from headroom_mitm.launch.client_settings.source import Plan, Reader, SettingsFile, Start
from headroom_mitm.options import BadOption
from headroom_mitm.trust import variables
from headroom_mitm.trust.variables import SAVED, SAVED_NAMES

POLICY = "shell_environment_policy"
RUNS_PROXY = "CODEX_HEADROOM_PROXY"
"""Lets `headroom run` win over an installed `.env`. Codex never exports a `CODEX_*` variable from that file, and it
fills in `${NAME}` from the environment before it looks at the file's own lines."""
HEADING = "# Added by `headroom install`. `headroom uninstall` takes these lines back."
SYSTEM_CONFIG = Path("/etc/codex/config.toml")
_SCRIPT = """\
# Written by Headroom. bash and zsh run it first, and it gives a command the variables that Codex was started with.
headroom_rest=${{{saved}-}}
unset {saved} BASH_ENV ZDOTDIR
for headroom_name in {names}; do
    headroom_value=${{headroom_rest%%|*}}
    headroom_rest=${{headroom_rest#*|}}
    if [ -n "$headroom_value" ] && [ "$headroom_name" != - ] && eval "[ -z \\"\\${{$headroom_name+set}}\\" ]"; then
        export "$headroom_name=$headroom_value"
    fi
done
if [ -n "${{ZSH_VERSION-}}" ]; then headroom_value=${{ZDOTDIR:-$HOME}}/.zshenv; else headroom_value=${{BASH_ENV-}}; fi
if [ -f "$headroom_value" ]; then . "$headroom_value"; fi
unset headroom_rest headroom_name headroom_value
"""


def config_file(home: Path | None = None) -> Path:
    return (home or CODEX.folder) / "config.toml"


def sources(start: Start, read: Reader) -> Iterator[SettingsFile]:
    path = start.home / CODEX.variables_file
    found: dict[str, str] = {}
    with suppress(OSError, BadOption):  # Codex ignores a file that it cannot read.
        if path.exists():
            found = _dotenv(read(path))
    yield SettingsFile(str(path), found, {}, True, frozenset(() if INSTALLED.edit_of(path) else found))
    for path in _users_configs(start):
        config = _toml(path)
        provider = ("model_providers", str(config.get("model_provider")), "base_url")
        urls = {
            ".".join(keys): nested(config, keys) for keys in (provider, ("openai_base_url",), ("chatgpt_base_url",))
        }
        yield SettingsFile(str(path), {}, {key: url for key, url in urls.items() if isinstance(url, str)}, True)


def for_run(
    start: Start, ours: Mapping[str, str], own: Mapping[str, str], scratch: Path
) -> tuple[list[str], dict[str, str]]:
    """An override on the command line also keeps Codex out of its shared daemon, which may have started without us."""
    ours = variables.undoable({**ours, RUNS_PROXY: ours["HTTPS_PROXY"]}, own)
    hidden = list(ours)
    if INSTALLED.edit_of(start.home / CODEX.variables_file):
        ours[SAVED] = "".join(f"{own.get(name, '')}|" for name in SAVED_NAMES)
    if CODEX.needs_daemon(start.arguments):
        return list(start.arguments), ours
    if any("@" in own.get(name, "") for name in hidden if name.lower().endswith("_proxy")):
        # Other users can read a command line. So commands keep our proxy, which goes on through the user's.
        hidden = [RUNS_PROXY]
    # An override replaces a list in the files, so it has to repeat what they exclude.
    projects = [each / CODEX.folder_name / "config.toml" for each in (start.folder, *start.folder.parents)]
    users = [_policy(path) for path in _users_configs(start)]
    excluded = [name for policy in (*users, *map(_policy, projects)) for name in _excluded_by(policy)]
    policy = {key: value for each in users for key, value in each.items()}
    wanted = _hiding([*excluded, *hidden], policy)
    for name in hidden:
        if name in own and _would_pass(name, policy):
            wanted[POLICY, "set", name] = own[name]
    overrides = [f"{'.'.join(keys)}={json.dumps(value, ensure_ascii=False)}" for keys, value in wanted.items()]
    return [*(word for override in overrides for word in ("-c", override)), *start.arguments], ours


def for_install(
    start: Start, routes: Mapping[str, str], trust: Mapping[str, str], own: Mapping[str, str], status_line: bool
) -> Plan:
    """`.env` saves the shell's values before it sets ours. The policy hides ours, and a script puts the others back."""
    proxy = routes["HTTPS_PROXY"]
    bundle = trust[variables.PYTHON_TRUST]
    # Codex adds the roots in that folder even to a CODEX_CA_CERTIFICATE of the user's, which `.env` cannot replace.
    ours = {**routes, variables.PYTHON_TRUST: bundle, variables.ROOTS_FOLDER: str(Path(bundle).parent)}
    script = record.folder() / "codex/.zshenv"
    saving = "".join(f"${{{name}}}|" for name in SAVED_NAMES)
    lines = [HEADING, f"{RUNS_PROXY}={proxy}", f'{SAVED}="${{{SAVED}}}{saving}"']
    for name, value in (ours | {"BASH_ENV": str(script), "ZDOTDIR": str(script.parent)}).items():
        spelt = json.dumps(value, ensure_ascii=False).replace("$", "\\$")
        lines.append(f"{name}=${{{RUNS_PROXY}}}" if value == proxy else f"{name}={spelt}")
    config = config_file(start.home)
    policy = _valid_part(edits.read(config, INSTALLED.original(config)).get((POLICY,)))
    names = " ".join(name if _would_pass(name, policy) else "-" for name in SAVED_NAMES)
    return Plan(
        {start.home / CODEX.variables_file: {(line,): True for line in lines}, config: _hiding(list(ours), policy)},
        {script: os.fsencode(_SCRIPT.format(saved=SAVED, names=names))},
    )


def on_connection(start: Start, pid: int, own: Mapping[str, str]) -> None:
    """Nothing is needed: `.env` has saved this process's variables."""


def strays(home: Path) -> dict[Path, list[SetValue]]:
    path = home / CODEX.variables_file
    config = config_file(home)
    with suppress(OSError, BadOption):
        lines = edits.read(path, INSTALLED.original(path)).text.split("\n")
        if HEADING in lines:
            block = lines[lines.index(HEADING) :]
            ours = [line for line in block if variables.is_ours(line) or re.match(r"(?i).*headroom_|no_proxy=", line)]
            names = [line.partition("=")[0].upper() for line in ours]
            hiding = [SetValue((POLICY, "filters", name), "exclude", None) for name in names]
            found = {path: [SetValue((line,), True, None) for line in (HEADING, *ours)]}
            if config.exists():
                found[config] = [SetValue((POLICY,), {}, None), SetValue((POLICY, "exclude"), names, None), *hiding]
            return found
    return {}


def notice(start: Start, own: Mapping[str, str]) -> str:
    return ""


def _hiding(names: Sequence[str], policy: Mapping[str, Any]) -> dict[Keys, Any]:
    """The settings that keep these variables from commands."""
    # Codex ignores case here, and refuses a mix of `filters` and the older `exclude`.
    patterns = list(dict.fromkeys(name.upper() for name in names))
    if "filters" not in policy:
        return {(POLICY, "exclude"): patterns}
    present = {pattern.upper() for pattern in policy["filters"]}
    return {(POLICY, "filters", pattern): "exclude" for pattern in patterns if pattern not in present}


def _would_pass(name: str, policy: Mapping[str, Any]) -> bool:
    """Whether a policy lets a command have the shell's value of a variable."""
    is_hidden = any(fnmatch(name.upper(), pattern.upper()) for pattern in _excluded_by(policy))
    return policy.get("inherit", "all") == "all" and name not in policy.get("set", ()) and not is_hidden


def _excluded_by(policy: Mapping[str, Any]) -> list[str]:
    filtered = [pattern for pattern, action in policy.get("filters", {}).items() if action == "exclude"]
    return [*map(str, policy.get("exclude", ())), *filtered]


def _policy(path: Path) -> dict[str, Any]:
    return _valid_part(_toml(path).get(POLICY))


def _valid_part(policy: object) -> dict[str, Any]:
    """A `shell_environment_policy`, without what Codex would refuse."""
    if not isinstance(policy, dict):
        return {}
    kinds = {"exclude": list, "filters": dict, "set": dict, "inherit": str}
    return {key: policy[key] for key, kind in kinds.items() if isinstance(policy.get(key), kind)}


def _users_configs(start: Start) -> list[Path]:
    arguments = start.arguments
    profiles = [name for flag, name in pairwise(arguments) if flag in ("-p", "--profile")]
    profiles += [argument.partition("=")[2] for argument in arguments if argument.startswith("--profile=")]
    return [SYSTEM_CONFIG, config_file(start.home), *(start.home / f"{name}.config.toml" for name in profiles)]


def _toml(path: Path) -> dict[str, Any]:
    try:
        return options.parsed(path, tomllib.loads)
    except BadOption:  # Codex reports that itself.
        return {}


def _dotenv(content: bytes | None) -> dict[str, str]:
    import dotenv  # Most users have no such file.

    found = dotenv.dotenv_values(stream=io.StringIO(edits.read(Path(CODEX.variables_file), content).text))
    return {name: value for name, value in found.items() if value is not None}
