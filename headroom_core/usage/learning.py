"""Learning, by observation only: which shapes of result does the model keep asking back?

The counts come from manifests, which hold no content. They take effect only through a file that the user has had
written and can read, and only at the next start.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from headroom_core.compress.codes import Whole
from headroom_core.usage.manifest import Action, Manifest
from headroom_core.usage.prices import family_of

MIN_COMPRESSIONS = 5
MIN_ASKED_BACK = 0.3
"""Asking back costs a turn and the whole original, which is several times what a typical view saves."""
HEADER = """\
# Written by `headroom learn`, and read when the proxy starts. Delete this file to restore the defaults.
# Results of these shapes get lossless edits only, because the model kept asking for their originals.

"""

type Key = tuple[str, str, str]
"""Auth mode, model family and shape."""


@dataclass
class Tally:
    """How often results of one shape were shortened, and how often the model wanted more."""

    tool: str = ""
    compressions: int = 0
    retrievals: int = 0
    reruns: int = 0

    @property
    def counts(self) -> tuple[int, int, int]:
        return self.compressions, self.retrievals, self.reruns

    @property
    def calls_for_gentler(self) -> bool:
        asked_back = self.retrievals + self.reruns
        return self.compressions >= MIN_COMPRESSIONS and asked_back >= MIN_ASKED_BACK * self.compressions


class Recommendation(msgspec.Struct, forbid_unknown_fields=True):
    """One entry of recommendations.toml."""

    auth: str
    family: str
    shape: str
    tool: str = ""
    """For the reader: one tool that gave such results."""


class _File(msgspec.Struct, forbid_unknown_fields=True):
    gentler: list[Recommendation] = []


def tally(manifests: Iterable[Manifest]) -> dict[Key, Tally]:
    """The tally of each shape of result in these requests."""
    tallies: dict[Key, Tally] = defaultdict(Tally)
    for manifest in manifests:
        for line in manifest.news:
            key = (manifest.auth, family_of(manifest.model), line.shape)
            if line.action is Action.SHORTENED and line.hash:
                tallies[key].tool = line.tool
                tallies[key].compressions += 1
            elif line.action is Action.ANSWERED and line.shape:
                tallies[key].retrievals += 1
            elif line.reason == Whole.REPEATED_CALL:
                tallies[key].reruns += 1
    return dict(tallies)


def recommendations(tallies: dict[Key, Tally], earlier: frozenset[Key]) -> str:
    """The text of recommendations.toml. Earlier ones stay: once followed, they leave no retrievals to count."""
    keys = earlier | {key for key, each in tallies.items() if each.calls_for_gentler}
    chosen = [Recommendation(*key, tallies.get(key, Tally()).tool) for key in sorted(keys)]
    return HEADER + msgspec.toml.encode(_File(chosen)).decode()


def parse_recommendations(text: str) -> frozenset[Key]:
    """The shapes that the text of a recommendations.toml names. Raises `ValueError`."""
    return frozenset((each.auth, each.family, each.shape) for each in msgspec.toml.decode(text, type=_File).gentler)
