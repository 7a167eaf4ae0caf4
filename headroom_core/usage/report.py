"""Manifests, added up. The terminal, JSON and HTML forms of `stats` and `estimate` all show one `Report`."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from headroom_core.usage.accounts import EXTRA_TURNS, LEVERS, Account, Expense, Lever
from headroom_core.usage.manifest import Action, Manifest
from headroom_core.usage.prices import Price
from headroom_core.usage.savings import Accountant, Simulated

BY_REQUEST = ("project", "month", "day", "client", "model", "session", "conversation")
BY_CAUSE = ("tool", "compressor")
NO_USAGE = "whole request: no usage in the response, so not counted"
PERIOD_S = 900
"""Days begin at a multiple of this in every time zone, and so do prices."""


class Row(msgspec.Struct):
    """The sums over a group of requests. In an estimate, all but `really_paid_dollars` are as they would have been."""

    requests: int = 0
    unpriced_requests: int = 0
    """Their tokens are counted, and their dollars are not."""
    input_tokens: int = 0
    cached_tokens: int = 0
    net_tokens_saved: int = 0
    paid_dollars: float = 0.0
    really_paid_dollars: float = 0.0
    net_dollars_saved: float = 0.0
    context_tokens: int = 0
    """These two leave extra turns out, which cost money but take no more of the window."""
    context_tokens_saved: int = 0

    @property
    def is_priced(self) -> bool:
        return self.unpriced_requests < self.requests or self.net_dollars_saved != 0

    @property
    def cost_saved_pct(self) -> float | None:
        """The share of the bill, as that is without Headroom."""
        return _percent(self.net_dollars_saved, self.paid_dollars + self.net_dollars_saved, self.paid_dollars)

    @property
    def context_saved_pct(self) -> float | None:
        return _percent(self.context_tokens_saved, self.context_tokens + self.context_tokens_saved, self.context_tokens)

    @property
    def cache_hit_pct(self) -> float | None:
        return _percent(self.cached_tokens, self.input_tokens, self.input_tokens)

    def add(self, other: "Row") -> None:
        self.requests += other.requests
        self.unpriced_requests += other.unpriced_requests
        self.input_tokens += other.input_tokens
        self.cached_tokens += other.cached_tokens
        self.net_tokens_saved += other.net_tokens_saved
        self.paid_dollars += other.paid_dollars
        self.really_paid_dollars += other.really_paid_dollars
        self.net_dollars_saved += other.net_dollars_saved
        self.context_tokens += other.context_tokens
        self.context_tokens_saved += other.context_tokens_saved

    def plain(self) -> dict[str, Any]:
        """The row as JSON. Dollars that are not known are null."""
        names = (*self.__struct_fields__, "cost_saved_pct", "context_saved_pct", "cache_hit_pct")
        figures = {name: getattr(self, name) for name in names}
        if not self.is_priced:
            figures |= dict.fromkeys(("paid_dollars", "really_paid_dollars", "net_dollars_saved"))
        return figures


class _Group(msgspec.Struct):
    """Requests that are alike in all that a report is grouped by."""

    first: Manifest
    day: str
    account: Account
    period: float
    """The `PERIOD_S` in which its day and its price were last checked."""
    row: Row | None = None

    def key(self, dimension: str) -> str:
        if dimension == "day":
            return self.day
        if dimension == "month":
            return self.day[:7]
        if dimension == "session":
            return self.first.session or self.first.conversation
        key: str = getattr(self.first, dimension)
        return key


class Report:
    """The figures of some requests, which are added in the order of their time within each conversation."""

    def __init__(self, prices: Mapping[str, Price], *, estimated: bool = False, since: float = 0.0) -> None:
        """An `estimated` report is of requests that did not go through Headroom. `since` is only noted."""
        self.estimated = estimated
        self.since = since
        self.has_earlier = False
        """There are requests before `since`."""
        self.drift: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.retrievals = 0
        self.trims = 0
        self._accountant = Accountant(prices)
        self._earlier_unpriced: set[str] = set()
        self._groups: list[_Group] = []
        self._open_groups: dict[tuple[str, ...], _Group] = {}

    def add(self, manifest: Manifest) -> None:
        """Add a request that went through Headroom."""
        if self._count(manifest):
            self._accountant.enter(self._account_for(manifest), manifest)

    def add_simulated(self, simulated: Simulated, name: str) -> None:
        """Add a request that did not. `name` stands for its conversation, whose own id means nothing to the user."""
        if self._count(simulated.edited):
            self._accountant.enter_simulated(self._account_for(simulated.edited, name), simulated)

    def sequel(self) -> "Report":
        """An empty report for the requests that follow this one's."""
        later = Report({})
        later._accountant = self._accountant.sequel()
        return later

    def extend(self, later: "Report") -> None:
        """Take in the figures of a sequel."""
        self.drift += later.drift
        self.skipped += later.skipped
        self.retrievals += later.retrievals
        self.trims += later.trims
        self._groups += later._groups
        self._earlier_unpriced |= self._accountant.unpriced_models
        self._accountant = later._accountant

    @property
    def total(self) -> Row:
        return self._sum(self._groups)

    @property
    def keys(self) -> Row:
        """The requests that are known to be paid for by the token."""
        return self._sum(group for group in self._groups if group.first.auth == "payg")

    @property
    def logins(self) -> Row:
        """The requests of logins, and of clients that may have a subscription."""
        return self._sum(group for group in self._groups if group.first.auth != "payg")

    @property
    def period(self) -> tuple[str, str] | None:
        """The first and the last day with a request."""
        days = [group.day for group in self._groups]
        return (min(days), max(days)) if days else None

    @property
    def refreshes(self) -> int:
        return sum(group.account.refreshes for group in self._groups)

    @property
    def unpriced_models(self) -> list[str]:
        return sorted(self._earlier_unpriced | self._accountant.unpriced_models)

    def expenses(self) -> dict[Expense, float]:
        """Where the money that was really paid went."""
        sums = dict.fromkeys(Expense, 0.0)
        for group in self._groups:
            for expense, dollars in group.account.settle().expenses.items():
                sums[expense] += dollars
        return sums

    def levers(self) -> dict[Lever, float]:
        """The dollars that each lever saved. They add up to the net saving."""
        sums = dict.fromkeys(Lever, 0.0)
        for group in self._groups:
            for (_, compressor), saving in group.account.settle().savings.items():
                sums[LEVERS.get(compressor, Lever.SHORTENING)] += saving.dollars
        return sums

    def sessions(self) -> dict[str, tuple[str, str]]:
        """The first day and the project of each session."""
        found: dict[str, tuple[str, str]] = {}
        for group in self._groups:
            day, project = found.get(group.key("session"), (group.day, ""))
            found[group.key("session")] = (min(day, group.day), project or group.first.project)
        return found

    def rows(self, dimension: str) -> list[tuple[str, Row]]:
        """A dimension's rows: the newest, the dearest or those that saved most first.

        If a price is missing anywhere, tokens decide, so that no row comes last for the lack of one.
        """
        rows: defaultdict[str, Row] = defaultdict(Row)
        for group in self._groups:
            for key, row in self._parts(group, dimension):
                rows[key].add(row)
        if dimension in ("day", "month"):
            return sorted(rows.items(), reverse=True)
        all_priced = not any(row.unpriced_requests for row in rows.values())
        if dimension in BY_CAUSE:
            measure = "net_dollars_saved" if all_priced else "net_tokens_saved"
        else:
            measure = "really_paid_dollars" if all_priced else "input_tokens"
        return sorted(rows.items(), key=lambda pair: (-getattr(pair[1], measure), pair[0]))

    def plain(self) -> dict[str, Any]:
        """Every figure, as JSON."""
        by = {name: {key: row.plain() for key, row in self.rows(name)} for name in BY_REQUEST + BY_CAUSE}
        for session, (day, project) in self.sessions().items():
            by["session"][session] |= {"day": day, "project": project}
        return {
            "estimated": self.estimated,
            "period": self.period and dict(zip(("first_day", "last_day"), self.period, strict=True)),
            "total": self.total.plain(),
            "api_keys": self.keys.plain(),
            "logins": self.logins.plain(),
            "dollars_spent_on": self.expenses(),
            "dollars_saved_by": self.levers(),
            "retrievals": self.retrievals,
            "refreshes": self.refreshes,
            "trims": self.trims,
            "unpriced_models": self.unpriced_models,
            "by": by,
            "drift": dict(self.drift.most_common()),
            "skipped": dict(self.skipped.most_common()),
        }

    def _count(self, manifest: Manifest) -> bool:
        """Count what happened to a request. Returns whether it has usage figures that were billed."""
        if manifest.untouched:
            self.skipped[f"whole request: {manifest.untouched}"] += 1
        if manifest.drift:
            self.drift.update(f"{drift.axis}, caused by {drift.cause}" for drift in manifest.drift)
        for line in manifest.news:
            if line.action is Action.WHOLE:
                self.skipped[line.reason] += 1
            elif line.action is Action.ANSWERED and "retrieval" in line.compressors:
                self.retrievals += 1
        if manifest.usage and manifest.billed:
            if manifest.trim:
                self.trims += 1
            return True
        if manifest.succeeded and manifest.billed and not manifest.untouched:
            self.skipped[NO_USAGE] += 1
        return False

    def _account_for(self, manifest: Manifest, name: str = "") -> Account:
        key = (name or manifest.conversation, manifest.session, manifest.model, manifest.client, manifest.auth)
        period = manifest.at // PERIOD_S
        group = self._open_groups.get(key)
        if group is None or group.period != period:
            day = time.strftime("%Y-%m-%d", time.localtime(manifest.at))
            account = self._accountant.new_account(manifest)
            if group is None or (group.day, group.account.price) != (day, account.price):
                group = _Group(_identity(manifest, key[0]), day, account, period)
                self._open_groups[key] = group
                self._groups.append(group)
            group.period = period
        group.row = None
        return group.account

    def _sum(self, groups: Iterable[_Group]) -> Row:
        total = Row()
        for group in groups:
            total.add(self._row_of(group))
        return total

    def _row_of(self, group: _Group) -> Row:
        if group.row is None:
            group.row = _row_of(group.account.settle(), estimated=self.estimated)
        return group.row

    def _parts(self, group: _Group, dimension: str) -> Iterator[tuple[str, Row]]:
        """What a group adds to the rows of a dimension."""
        if dimension not in BY_CAUSE:
            yield group.key(dimension), self._row_of(group)
            return
        rows: defaultdict[str, Row] = defaultdict(Row)
        for cause, saving in group.account.settle().savings.items():
            row = rows[cause[BY_CAUSE.index(dimension)]]
            # A request that carries one cause of a row carries the older ones too.
            row.requests = max(row.requests, saving.requests)
            row.unpriced_requests = 0 if group.account.price else row.requests
            row.net_tokens_saved += round(saving.tokens)
            row.net_dollars_saved += saving.dollars
        yield from rows.items()


def _identity(manifest: Manifest, conversation: str) -> Manifest:
    """A manifest that says only whose a request is."""
    return Manifest(
        manifest.at,
        manifest.client,
        manifest.auth,
        manifest.wire,
        manifest.model,
        conversation,
        manifest.session,
        manifest.project,
    )


def _row_of(account: Account, *, estimated: bool) -> Row:
    paid = account.paid_dollars
    saved = account.saved_dollars
    saved_tokens = round(account.saved_tokens)
    extra_turns = account.savings.get(EXTRA_TURNS)
    extra_tokens = -round(extra_turns.tokens) if extra_turns else 0
    return Row(
        requests=account.requests,
        unpriced_requests=0 if account.price else account.requests,
        input_tokens=account.input_tokens,
        cached_tokens=account.cached_tokens,
        net_tokens_saved=saved_tokens,
        paid_dollars=paid - saved if estimated else paid,
        really_paid_dollars=paid,
        net_dollars_saved=saved,
        context_tokens=account.input_tokens - extra_tokens,
        context_tokens_saved=saved_tokens + extra_tokens,
    )


def _percent(part: float, whole: float, known: float) -> float | None:
    if not known or whole <= 0:
        return None
    return round(100 * part / whole, 2)
