"""Headroom's own choices. They span the clients, and are worked out from sizes and times alone."""

from collections.abc import Sequence

from headroom_mitm.advice.habits import HEADROOM
from headroom_mitm.advice.proposal import Proposal
from headroom_mitm.advice.scenario import Scenario
from headroom_mitm.advice.timeline import Timeline
from headroom_mitm.report.wording import counted

ROUGH = "This is a rough figure, from sizes and times."


def use_the_proxy(timelines: Sequence[Timeline]) -> Proposal:
    sessions = {timeline.first.session for timeline in timelines}
    direct = {timeline.first.session for timeline in timelines if not timeline.proxied}
    return Proposal(
        client=HEADROOM,
        title="Use the proxy",
        setting="proxy",
        value=True,
        by_hand="Run `headroom install`, or try `headroom run -- claude`.",
        evidence=(
            f"{len(direct)} of your {counted(len(sessions), 'session')} went direct. {ROUGH} "
            "`headroom estimate` gives the exact one."
        ),
        gives_up="The model sees long and old tool output shortened, and has to ask for the rest.",
        scenario=Scenario(proxy=True),
    )


def deep_edits() -> Proposal:
    return Proposal(
        client=HEADROOM,
        title="Trim while the cache is warm too",
        setting="headroom_deep_edits",
        value=True,
        evidence=(
            f"It is priced on top of the other items. {ROUGH} "
            "`headroom estimate --set headroom_deep_edits=true` gives the exact one."
        ),
        gives_up="The model loses old results sooner, and Claude its reasoning. A session can come out dearer.",
        scenario=Scenario(deep_edits=True),
    )
