"""Codex's settings. `.env` sets its variables, and `shell_environment_policy` says which of them a command gets."""

import io
import json
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from itertools import pairwise
from pathlib import Path
from typing import Any

from headroom_mitm import options
from headroom_mitm.clients import CODEX
from headroom_mitm.launch.client_settings import edits
from headroom_mitm.launch.client_settings.documents import Keys, nested
from headroom_mitm.launch.client_settings.source import Source
from headroom_mitm.options import BadOption
from headroom_mitm.trust import variables

POLICY = "shell_environment_policy"
RUNS_PROXY = "CODEX_HEADROOM_PROXY"
"""Lets `headroom run` win over an installed `.env`. Codex never exports a `CODEX_*` variable from that file, and it
fills in `${NAME}` from the environment before it looks at the file's own lines."""
NEED_THE_DAEMON = {"agents", "queue", "remote-control", "app-server", "--remote"}
"""With one of these arguments Codex works through its shared daemon, which our overrides would prevent."""
SYSTEM_CONFIG = Path("/etc/codex/config.toml")


def variables_file() -> Path:
    return CODEX.folder / CODEX.variables_file


def config_file() -> Path:
    return CODEX.folder / "config.toml"


def sources(arguments: Sequence[str], folder: Path) -> Iterator[Source]:
    """The settings that apply to Codex when it is started with these arguments, weakest first."""
    found: dict[str, str] = {}
    is_installed = False
    with suppress(OSError, BadOption):  # Codex ignores a file that it cannot read.
        if variables_file().exists():
            found = _dotenv(edits.INSTALLED.original(variables_file()))
            is_installed = variables.is_background_proxy(_dotenv(variables_file().read_bytes()).get("HTTPS_PROXY", ""))
    yield Source(str(variables_file()), found, {}, is_users=True, can_be_overridden=is_installed)
    for path in _users_configs(arguments):
        config = _toml(path)
        provider = ("model_providers", str(config.get("model_provider")), "base_url")
        places = [("openai_base_url",), ("chatgpt_base_url",), provider]
        urls = {".".join(keys): nested(config, keys) for keys in places}
        base_urls = {key: url for key, url in urls.items() if isinstance(url, str)}
        yield Source(str(path), {}, base_urls, is_users=True, can_be_overridden=True)


def uses_daemon(arguments: Sequence[str]) -> bool:
    return not NEED_THE_DAEMON.isdisjoint(argument.partition("=")[0] for argument in arguments)


def for_run(
    arguments: Sequence[str], ours: Mapping[str, str], own: Mapping[str, str], folder: Path
) -> tuple[list[str], dict[str, str]]:
    """The arguments and the variables for one run. `own` holds the variables that Codex would have had.

    An override on the command line also keeps Codex out of its shared daemon, which may have been started without us.
    """
    ours = variables.undoable({**ours, RUNS_PROXY: ours["HTTPS_PROXY"]}, own)
    if uses_daemon(arguments):
        return list(arguments), ours
    hidden = list(ours)
    if any("@" in own.get(name, "") for name in ours if name.lower().endswith("_proxy")):
        # Other users can read a command line. So commands keep our proxy, which goes on through the user's.
        hidden = [RUNS_PROXY]
    # An override replaces a list in the files, so it has to repeat what they exclude.
    projects = [each / CODEX.folder_name / "config.toml" for each in (folder, *folder.parents)]
    users = [_policy(path) for path in _users_configs(arguments)]
    excluded = [name for policy in (*users, *map(_policy, projects)) for name in _excluded_by(policy)]
    policy = {key: value for each in users for key, value in each.items()}
    restored = {name: own[name] for name in hidden if name in own}
    overrides = []
    for keys, value in _hiding([*excluded, *hidden], restored, policy).items():
        overrides += ["-c", f"{'.'.join(keys)}={json.dumps(value, ensure_ascii=False)}"]
    return [*overrides, *arguments], ours


def for_install(ours: Mapping[str, str], own: Mapping[str, str]) -> dict[Path, edits.Wanted]:
    """What to set in the user's files. `own` holds the variables that Codex would have had."""
    proxy = ours["HTTPS_PROXY"]
    lines = ["# Added by `headroom install`. `headroom uninstall` takes these lines back.", f"{RUNS_PROXY}={proxy}"]
    for name, value in ours.items():
        if value == proxy:
            lines.append(f"{name}=${{{RUNS_PROXY}}}")
        else:
            lines.append(f"{name}={json.dumps(value, ensure_ascii=False)}".replace("$", "\\$"))
    policy = edits.read(config_file(), edits.INSTALLED.original(config_file())).get((POLICY,))
    restored = {name: own[name] for name in ours if name in own}
    return {
        variables_file(): {(line,): True for line in lines},
        config_file(): _hiding(list(ours), restored, _valid_part(policy)),
    }


def _hiding(names: Sequence[str], restored: Mapping[str, str], policy: Mapping[str, Any]) -> dict[Keys, Any]:
    """The settings that keep these variables from commands, and give them the `restored` values instead."""
    # Codex ignores case here, and refuses a mix of `filters` and the older `exclude`.
    patterns = list(dict.fromkeys(name.upper() for name in names))
    wanted: dict[Keys, Any] = {}
    if "filters" in policy:
        present = {pattern.upper() for pattern in policy["filters"]}
        wanted |= {(POLICY, "filters", pattern): "exclude" for pattern in patterns if pattern not in present}
    else:
        wanted[POLICY, "exclude"] = patterns
    if policy.get("inherit", "all") != "all":
        return wanted
    for name, value in restored.items():
        is_hidden_anyway = any(fnmatch(name.upper(), pattern.upper()) for pattern in _excluded_by(policy))
        if name not in policy.get("set", ()) and not is_hidden_anyway:
            wanted[POLICY, "set", name] = value
    return wanted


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


def _users_configs(arguments: Sequence[str]) -> list[Path]:
    profiles = [name for flag, name in pairwise(arguments) if flag in ("-p", "--profile")]
    profiles += [argument.partition("=")[2] for argument in arguments if argument.startswith("--profile=")]
    return [SYSTEM_CONFIG, config_file(), *(CODEX.folder / f"{name}.config.toml" for name in profiles)]


def _toml(path: Path) -> dict[str, Any]:
    try:
        return options.parsed(path, tomllib.loads)
    except BadOption:  # Codex reports that itself.
        return {}


def _dotenv(content: bytes | None) -> dict[str, str]:
    import dotenv  # Most users have no such file.

    found = dotenv.dotenv_values(stream=io.StringIO(edits.read(variables_file(), content).text))
    return {name: value for name, value in found.items() if value is not None}
