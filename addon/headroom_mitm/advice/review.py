"""Price every proposal, and keep those that are worth making."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby
from operator import attrgetter, or_

from headroom_core.settings import Settings
from headroom_mitm.advice.habits import HEADROOM, Habits
from headroom_mitm.advice.proposal import Proposal
from headroom_mitm.advice.rerun import cost
from headroom_mitm.advice.scenario import Scenario, Spend
from headroom_mitm.advice.topics import (
    instructions,
    lifetimes,
    model_changes,
    old_client,
    own_options,
    servers,
    side_requests,
    skills,
    tool_search,
    tools,
    window,
)

TOPICS = (
    tools,
    skills,
    servers,
    tool_search,
    instructions,
    side_requests,
    window,
    lifetimes,
    old_client,
    model_changes,
)

LEAST_TOTAL = 0.01
LEAST_ITEM = 0.005
"""Less than these shares of the bill is not worth the user's time."""
LEAST_GAIN = 0.001
"""An item has to gain so much both at list prices and at a plan's weights, since the weights are only an estimate."""
NEARLY_AS_MUCH = 0.9
"""A milder alternative wins if it saves this share of what the best one does."""


@dataclass(frozen=True)
class Advice:
    """A change that is worth making, and what it would have saved by itself."""

    proposal: Proposal
    saved: Spend
    instead_of_proxy: bool = False
    """It pays only without the proxy, which saves more. It is no part of any total."""
    overrides: bool = False
    """The user has chosen another value for the setting."""

    @property
    def needs_no_asking(self) -> bool:
        return self.proposal.is_harmless and not self.instead_of_proxy and not self.overrides


@dataclass(frozen=True)
class Review:
    """What a user's sessions cost, and what would have made them cheaper."""

    bill: Spend
    advice: Sequence[Advice] = ()
    """Largest first, at a plan's weights for a login."""
    by_settings: Spend = Spend()
    """What the changes to the clients would have saved together."""
    by_proxy: Spend = Spend()
    """What Headroom's own choices would have added to that."""

    @property
    def total(self) -> Spend:
        return self.by_settings + self.by_proxy


def review(clients: Iterable[Habits], settings: Settings) -> Review:
    """Raises `BadOption` if a client's settings cannot be read."""
    pricer = _Pricer([habits for habits in clients if habits.timelines])
    advice = [item for habits in pricer.clients for item in _for_client(habits, pricer)]
    proxy = own_options.use_the_proxy(pricer.timelines)
    if pricer.is_worthwhile(proxy, saved := pricer.saved([proxy])):
        advice = [replace(item, instead_of_proxy=_hampers(item, proxy, pricer)) for item in advice]
        advice.append(Advice(proxy, saved))
    chosen = [item.proposal for item in advice if not item.instead_of_proxy]
    total = pricer.saved(chosen)
    # Deep edits go after the same money as a smaller window, so they have to be worth it on top of all the rest.
    deep = own_options.deep_edits()
    if not settings.deep_edits and pricer.is_worthwhile(deep, saved := pricer.saved([*chosen, deep]) - total):
        advice.append(Advice(deep, saved))
        total += saved
    if not pricer.reaches(total, LEAST_TOTAL):
        return Review(pricer.bill)
    by_settings = pricer.saved([proposal for proposal in chosen if proposal.client != HEADROOM])
    return Review(pricer.bill, sorted(advice, key=lambda item: -item.saved.plan), by_settings, total - by_settings)


class _Pricer:
    def __init__(self, clients: Sequence[Habits]) -> None:
        self.clients = clients
        self.timelines = [timeline for habits in clients for timeline in habits.timelines]
        self.bill = cost(self.timelines, Scenario())
        self._present = {habits.client: window.as_it_is(habits) for habits in clients}

    def saved(self, proposals: Sequence[Proposal]) -> Spend:
        """What these changes would have saved together."""
        saved = Spend()
        for habits in self.clients:
            present = self._present[habits.client]
            if changes := [each.scenario for each in proposals if each.client in (habits.client, HEADROOM)]:
                saved += cost(habits.timelines, present) - cost(habits.timelines, reduce(or_, changes, present))
        return saved

    def reaches(self, saved: Spend, share: float) -> bool:
        """Whether a saving is this share of the bill, by either measure."""
        return saved.listed > share * self.bill.listed or saved.plan > share * self.bill.plan

    def is_worthwhile(self, proposal: Proposal, saved: Spend) -> bool:
        spares_plan = proposal.needs_usage_billing or saved.plan > LEAST_GAIN * self.bill.plan
        return self.reaches(saved, LEAST_ITEM) and saved.listed > LEAST_GAIN * self.bill.listed and spares_plan


def _for_client(habits: Habits, pricer: _Pricer) -> Iterator[Advice]:
    proposals = (each for topic in TOPICS for each in topic.proposals(habits) if not _is_in_force(each, habits))
    for _, alternatives in groupby(proposals, attrgetter("title")):
        priced = [Advice(each, pricer.saved([each]), overrides=_overrides(each, habits)) for each in alternatives]
        if worthwhile := [item for item in priced if pricer.is_worthwhile(item.proposal, item.saved)]:
            best = max(item.saved.listed for item in worthwhile)
            yield next(item for item in worthwhile if item.saved.listed >= NEARLY_AS_MUCH * best)


def _hampers(item: Advice, proxy: Proposal, pricer: _Pricer) -> bool:
    """Whether a change of lifetime would lose money once the proxy refreshes and trims."""
    scenario = item.proposal.scenario
    if not (scenario.main_lifetime or scenario.subagent_lifetime):
        return False
    return pricer.saved([proxy, item.proposal]).listed < pricer.saved([proxy]).listed


def _overrides(proposal: Proposal, habits: Habits) -> bool:
    return any(not isinstance(habits.setting(*keys), list | None) for keys in proposal.changes)


def _is_in_force(proposal: Proposal, habits: Habits) -> bool:
    changes = proposal.changes
    return bool(changes) and all(habits.has_set(keys, value) for keys, value in changes.items())
