"""Making the advised changes, and taking them back. They go through the same reversible edits as `install`."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec

from headroom_core.store.paths import state_folder
from headroom_mitm import files
from headroom_mitm.advice import summary
from headroom_mitm.advice.habits import ADVISEES, Habits
from headroom_mitm.advice.proposal import Proposal
from headroom_mitm.advice.scenario import Scenario
from headroom_mitm.launch.client_settings.documents import Keys
from headroom_mitm.launch.client_settings.edits import Receipt

RECEIPT = Receipt("advice-edits")
FILE = "advice-applied.json"


class Applied(msgspec.Struct, frozen=True):
    """A piece of advice that was taken."""

    client: str
    title: str
    changes: list[tuple[Keys, Any]]
    at: float
    scenario: Scenario
    main_tokens: float
    subagent_tokens: float
    """What it was to take out of the opening of a main agent and of a subagent, on average."""

    def __str__(self) -> str:
        return f"{ADVISEES[self.client].title}: {', '.join(spelt(*change) for change in self.changes)}"


def spelt(keys: Keys, value: Any) -> str:
    """One change, as a user would look for it in the file."""
    return f"{'.'.join(keys)} {'+=' if isinstance(value, list) else '='} {json.dumps(value, ensure_ascii=False)}"


def in_force() -> list[Applied]:
    """The advice that was taken and that the settings still follow, oldest first."""
    recorded = files.load(state_folder() / FILE, list[Applied]) or []
    now = {client: Habits(client) for client in ADVISEES}
    return [each for each in recorded if any(now[each.client].has_set(*change) for change in each.changes)]


def apply(proposals: Sequence[Proposal], habits: dict[str, Habits]) -> list[Path]:
    """Make these changes beside those made before, and return the files. Raises `BadOption` before any is written."""
    wanted: dict[Path, dict[Keys, Any]] = {}
    for proposal in proposals:
        path = ADVISEES[proposal.client].settings_file()
        ours = wanted.setdefault(path, _still_ours(proposal.client))
        for keys, value in proposal.changes.items():
            ours[keys] = list(dict.fromkeys([*ours.get(keys, ()), *value])) if isinstance(value, list) else value
    drafts = [RECEIPT.draft(path, changes) for path, changes in wanted.items()]
    records = [_record(each, habits.get(each.client, Habits(each.client))) for each in proposals]
    files.save(files.private_folder() / FILE, [*in_force(), *records])
    RECEIPT.apply(drafts)
    summary.forget()
    return list(wanted)


def undo() -> list[Path]:
    """Take back every change, and return the files. A value that the user has changed since is theirs, and stays."""
    made = RECEIPT.made()
    for edit in made:
        RECEIPT.take_back(edit)
    (state_folder() / FILE).unlink(missing_ok=True)
    summary.forget()
    return [Path(edit.path) for edit in made]


def _still_ours(client: str) -> dict[Keys, Any]:
    """What we set before and the user has left alone. A new edit replaces the old one, so it has to repeat that."""
    now = Habits(client)
    edit = RECEIPT.edit_of(ADVISEES[client].settings_file())
    ours: dict[Keys, Any] = {}
    for change in edit.changes if edit else ():
        if isinstance(change.ours, list):
            if kept := [item for item in change.ours if now.has_set(change.keys, [item])]:
                ours[change.keys] = kept
        elif now.has_set(change.keys, change.ours):
            ours[change.keys] = change.ours
    return ours


def _record(proposal: Proposal, habits: Habits) -> Applied:
    def mean_removed(is_subagent: bool) -> float:
        agents = [timeline for timeline in habits.timelines if timeline.is_subagent == is_subagent and timeline.parts]
        return fmean([sum(proposal.scenario.removed_from(timeline).values()) for timeline in agents] or [0])

    changes = list(proposal.changes.items())
    tokens = (mean_removed(is_subagent=False), mean_removed(is_subagent=True))
    return Applied(proposal.client, proposal.title, changes, time.time(), proposal.scenario, *tokens)
