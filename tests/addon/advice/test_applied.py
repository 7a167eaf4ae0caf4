"""Advice, `install` and the user all change one file, in any order."""

import json
import random

import pytest

from headroom_mitm.advice import applied
from headroom_mitm.advice.proposal import Proposal
from headroom_mitm.advice.scenario import Scenario
from headroom_mitm.launch.client_settings.edits import INSTALLED

ORIGINAL = (
    '{\n    "permissions": {\n        "deny": [\n            "WebFetch"\n        ]\n    },\n    "theme": "0"\n}\n'
)
CHANGES = [
    ("enableArtifact", False),
    ("permissions.deny", ["ListAgents"]),
    ("permissions.deny", ["mcp__shop"]),
    ("skillOverrides", {"deploy": "user-invocable-only"}),
    ("skillOverrides", {"v1.2": "user-invocable-only"}),
    ("env.ENABLE_TOOL_SEARCH", "true"),
]


def proposal(setting, value):
    words = dict.fromkeys(["title", "evidence", "gives_up"], "")
    return Proposal(client="claude-code", setting=setting, value=value, scenario=Scenario(), **words)


def expected(taken, is_installed, theme):
    settings = json.loads(ORIGINAL) | {"theme": theme}
    for setting, value in taken:
        if setting == "permissions.deny":
            settings["permissions"]["deny"] += value
        elif setting == "env.ENABLE_TOOL_SEARCH":
            settings["env"] = {"ENABLE_TOOL_SEARCH": value}
        else:
            settings[setting] = settings.get(setting, {}) | value if isinstance(value, dict) else value
    if is_installed:
        settings["env"] = settings.get("env", {}) | {"HTTPS_PROXY": "ours"}
    return settings


@pytest.mark.parametrize("seed", range(40))
def test_each_takes_back_only_its_own_and_the_file_ends_as_it_began(home, seed):
    rng = random.Random(seed)
    path = home / ".claude/settings.json"
    path.parent.mkdir()
    path.write_text(ORIGINAL)
    taken, theme = [], "0"
    for event in [*rng.choices(["apply", "apply", "undo", "install", "uninstall", "edit"], k=15), "undo", "uninstall"]:
        if event == "apply":
            new = [change for change in rng.sample(CHANGES, 2) if change not in taken]
            applied.apply([proposal(*change) for change in new], {})
            taken += new
        elif event == "undo":
            applied.undo()
            taken = []
        elif event == "install":
            INSTALLED.apply([INSTALLED.draft(path, {("env", "HTTPS_PROXY"): "ours"})])
        elif event == "uninstall":
            for edit in INSTALLED.made():
                INSTALLED.take_back(edit)
        else:
            before, theme = theme, str(rng.random())
            path.write_text(path.read_text().replace(f'"{before}"', f'"{theme}"'))
        assert json.loads(path.read_text()) == expected(taken, bool(INSTALLED.made()), theme), event
        assert len(applied.in_force()) == len(taken)
    assert path.read_text() == ORIGINAL.replace('"0"', f'"{theme}"')
