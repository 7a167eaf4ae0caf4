"""From manifests to the totals of each session of a trial."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import takewhile

from headroom_core.conversation import usage_records
from headroom_core.store.base import Store
from headroom_core.usage.accounts import Account
from headroom_core.usage.manifest import Manifest
from headroom_core.usage.prices import Price, plan_weights
from headroom_core.usage.savings import Accountant, is_billed
from headroom_core.usage.trial import Conduct, Member, Trial
from headroom_mitm.trial.measures import Totals


@dataclass
class _Tally:
    """One session, as far as it has been read."""

    accounts: dict[Price | None, Account] = field(default_factory=dict)
    steps: dict[tuple[str, str], Conduct] = field(default_factory=dict)
    """A step that was sent again counts once, as it was in the end."""
    requests: int = 0
    hidden_calls: int = 0
    """Retrievals that the client never saw, so that no step has them."""
    login: bool = False

    def add(self, manifest: Manifest, accountant: Accountant) -> None:
        price = accountant.price_for(manifest)
        if price not in self.accounts:
            self.accounts[price] = Account(price)
        accountant.enter(self.accounts[price], manifest)
        self.requests += not manifest.refresh
        self.hidden_calls += len(manifest.hidden)
        self.login |= bool(manifest.login)
        if manifest.conduct:
            self.steps[manifest.conversation, manifest.conduct.step] = manifest.conduct

    def totals(self, member: Member, weights: Price) -> Totals:
        accounts = self.accounts.values()
        steps = self.steps.values()
        return Totals(
            held_out=member.held_out,
            requests=self.requests,
            dollars=sum(account.paid_dollars for account in accounts),
            plan_dollars=sum(account.weighed(weights)[0] for account in accounts),
            saved_dollars=sum(account.saved_dollars for account in accounts),
            unpriced=None in self.accounts,
            login=self.login,
            prompts=sum(step.prompts for step in steps),
            calls=sum(step.calls for step in steps) + self.hidden_calls,
            edits=sum(step.edits for step in steps),
            failed_edits=sum(step.failed_edits for step in steps),
            repeated_calls=sum(step.repeated_calls for step in steps) + self.hidden_calls,
            tool_errors=sum(step.tool_errors for step in steps),
            interruptions=sum(step.interruptions for step in steps),
        )


def sessions_of(trial: Trial, store: Store, prices: Mapping[str, Price]) -> list[Totals]:
    """A trial's sessions in one store, as far as they had come when it ended."""
    end = trial.ended or math.inf
    during = takewhile(lambda manifest: manifest.at <= end, usage_records.manifests(store, trial.started))
    return totals_of((each for each in during if each.member and each.member.trial == trial.id), prices)


def totals_of(manifests: Iterable[Manifest], prices: Mapping[str, Price]) -> list[Totals]:
    """The totals of each session in which a prompt was answered."""
    accountant = Accountant(prices)
    tallies: defaultdict[Member, _Tally] = defaultdict(_Tally)
    for manifest in manifests:
        if manifest.member and is_billed(manifest):
            tallies[manifest.member].add(manifest, accountant)
    sessions = (tally.totals(member, plan_weights(prices)) for member, tally in tallies.items())
    return [session for session in sessions if session.prompts]
