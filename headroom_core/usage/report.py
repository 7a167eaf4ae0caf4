"""Manifests, added up. The terminal, JSON and HTML forms of `stats` and `estimate` all show one `Report`."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from headroom_core.usage import misses
from headroom_core.usage.accounts import EXTRA_TURNS, LEVERS, Account, Cause, Expense, Lever, Saving
from headroom_core.usage.manifest import Action, Manifest
from headroom_core.usage.prices import Price, plan_weights, price_of
from headroom_core.usage.rows import Row, SessionCosts, percent
from headroom_core.usage.savings import Accountant, Simulated, is_billed

BY_REQUEST = ("project", "month", "day", "client", "model", "session", "conversation", "user")
BY_CAUSE = ("tool", "compressor")
NO_USAGE = "whole request: no usage in the response, so not counted"
PERIOD_S = 900
"""Days begin at a multiple of this in every time zone, and so do prices."""

_WHOLE = Action.WHOLE
_ANSWERED = Action.ANSWERED


class _Sums(NamedTuple):
    """An account, priced."""

    row: Row
    expenses: Mapping[Expense, float]
    savings: Mapping[Cause, Saving]


class _Group(msgspec.Struct):
    """Requests that are alike in all that a report is grouped by, and in their price."""

    user: str
    client: str
    project: str
    session: str
    conversation: str
    model: str
    day: str
    on_login: bool
    lacks_fast_price: bool
    account: Account
    period: float = 0.0
    """The `PERIOD_S` in which its day and its price were last checked."""
    sums: _Sums | None = None

    @property
    def month(self) -> str:
        return self.day[:7]


class Report:
    """The figures of some requests. Those of one user are added in the order of their time."""

    def __init__(self, prices: Mapping[str, Price], *, estimated: bool = False, since: float = 0.0) -> None:
        """An `estimated` report is of requests that did not go through Headroom. `since` is only noted."""
        self.estimated = estimated
        self.since = since
        self.has_earlier = False
        """There are requests before `since`."""
        self.drift: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.uncounted_requests = 0
        """They may have been billed, but have no usage figures."""
        self.unanswered_refreshes = 0
        self.changed_openings = 0
        """How many conversations began cold with our tool, and so could not read what all users have cached."""
        self.retrievals = 0
        self.trims = 0
        self.weights = plan_weights(prices)
        self._prices = prices
        self._accountants: defaultdict[str, Accountant] = defaultdict(lambda: Accountant(prices))
        self._groups: list[_Group] = []
        self._open_groups: dict[tuple[object, ...], _Group] = {}

    def add(self, manifest: Manifest, user: str = "") -> None:
        """Add a request that went through Headroom."""
        if self._count(manifest):
            self._accountants[user].enter(self._account_for(manifest, manifest.conversation, user), manifest)

    def add_simulated(self, simulated: Simulated, name: str) -> None:
        """Add a request that did not. `name` stands for its conversation, whose own id means nothing to the user."""
        if self._count(simulated.edited):
            self._accountants[""].enter_simulated(self._account_for(simulated.edited, name, ""), simulated)

    @property
    def total(self) -> Row:
        return self._sum(self._groups)

    @property
    def keys(self) -> Row:
        """The requests that are paid for by the token."""
        return self._sum(group for group in self._groups if not group.on_login)

    @property
    def logins(self) -> Row:
        """The requests of logins. Where a record does not say, any client that can have one is taken to."""
        return self._sum(group for group in self._groups if group.on_login)

    @property
    def plan_saved_pct(self) -> float | None:
        """The share that was saved on logins, at a plan's weights."""
        weighed = [group.account.weighed(self.weights) for group in self._groups if group.on_login]
        paid = sum(paid for paid, _ in weighed)
        saved = sum(saved for _, saved in weighed)
        return percent(saved, paid if self.estimated else paid + saved)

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
        return sorted({model for each in self._accountants.values() for model in each.unpriced_models})

    @property
    def underpriced_requests(self) -> int:
        """How many requests in fast mode have the standard price, as no other is known."""
        return sum(group.account.requests for group in self._groups if group.lacks_fast_price)

    def expenses(self) -> dict[Expense, float]:
        """Where the money that was paid went."""
        sums = dict.fromkeys(Expense, 0.0)
        for group in self._groups:
            for expense, dollars in self._sums_of(group).expenses.items():
                sums[expense] += dollars
        return sums

    def levers(self) -> dict[Lever, float]:
        """The dollars that each lever saved. They add up to the net saving."""
        sums = dict.fromkeys(Lever, 0.0)
        for group in self._groups:
            for (_, compressor), saving in self._sums_of(group).savings.items():
                sums[LEVERS.get(compressor, Lever.SHORTENING)] += saving.dollars
        return sums

    def tool_costs(self) -> dict[str, float]:
        """About what was paid for each tool's results, the dearest first."""
        sums: defaultdict[str, float] = defaultdict(float)
        for accountant in self._accountants.values():
            for tool, dollars in accountant.tool_costs().items():
                sums[tool] += dollars
        return dict(sorted(sums.items(), key=lambda pair: -pair[1]))

    def sessions(self) -> dict[str, SessionCosts]:
        return {name: self._session_of(groups) for name, groups in self._grouped("session").items()}

    def rows(self, dimension: str) -> list[tuple[str, Row]]:
        """A dimension's rows: the newest first, or else the dearest, or else those that saved most."""
        if dimension in BY_CAUSE:
            rows = self._by_cause(dimension)
        else:
            rows = {name: self._sum(groups) for name, groups in self._grouped(dimension).items()}
        if dimension in ("day", "month"):
            return sorted(rows.items(), reverse=True)
        return sorted(rows.items(), key=lambda pair: (*_rank(pair[1]), pair[0]))

    def plain(self) -> dict[str, Any]:
        """Every figure, as JSON."""
        by = {name: {key: row.plain() for key, row in self.rows(name)} for name in BY_REQUEST + BY_CAUSE}
        for name, session in self.sessions().items():
            by["session"][name] |= session.plain()
        return {
            "estimated": self.estimated,
            "period": self.period and dict(zip(("first_day", "last_day"), self.period, strict=True)),
            "total": self.total.plain(),
            "api_keys": self.keys.plain(),
            "logins": self.logins.plain() | {"plan_saved_pct": self.plan_saved_pct},
            "dollars_spent_on": self.expenses(),
            "dollars_saved_by": self.levers(),
            "retrievals": self.retrievals,
            "refreshes": self.refreshes,
            "trims": self.trims,
            "unpriced_models": self.unpriced_models,
            "uncounted_requests": self.uncounted_requests,
            "underpriced_requests": self.underpriced_requests,
            "unanswered_refreshes": self.unanswered_refreshes,
            "changed_openings": self.changed_openings,
            "by": by,
            "drift": dict(self.drift.most_common()),
            "skipped": dict(self.skipped.most_common()),
        }

    def _count(self, manifest: Manifest) -> bool:
        """Count what happened to a request. Returns whether it `is_billed`."""
        if manifest.untouched:
            self.skipped[f"whole request: {manifest.untouched}"] += 1
        if manifest.drift:
            self.drift.update(f"{drift.axis}, caused by {drift.cause}" for drift in manifest.drift)
        for line in manifest.news:
            if line.action is _WHOLE:
                self.skipped[line.reason] += 1
            elif line.action is _ANSWERED and "retrieval" in line.compressors:
                self.retrievals += 1
        if is_billed(manifest):
            if manifest.trim:
                self.trims += 1
            elif not manifest.usage:
                self.unanswered_refreshes += 1
            elif manifest.first and misses.may_have_lost_shared_opening(manifest):
                self.changed_openings += 1
            return True
        if manifest.billed and (manifest.succeeded or not manifest.status):
            self.uncounted_requests += 1
            if not manifest.untouched:
                self.skipped[NO_USAGE] += 1
        return False

    def _account_for(self, manifest: Manifest, conversation: str, user: str) -> Account:
        credential = manifest.auth if manifest.login is None else manifest.login
        key = (user, conversation, manifest.session, manifest.model, manifest.client, credential, manifest.fast)
        period = manifest.at // PERIOD_S
        group = self._open_groups.get(key)
        if group is None or group.period != period:
            day = _day_of(period)
            price = self._accountants[user].price_for(manifest)
            if group is None or (group.day, group.account.price) != (day, price):
                group = self._open_groups[key] = self._new_group(manifest, conversation, user, day, price)
            group.period = period
        group.sums = None
        return group.account

    def _new_group(self, manifest: Manifest, conversation: str, user: str, day: str, price: Price | None) -> _Group:
        standard = price_of(self._prices, manifest.model, manifest.at) if manifest.fast else None
        group = _Group(
            user=user,
            client=manifest.client,
            project=manifest.project,
            session=manifest.session or conversation,
            conversation=conversation,
            model=manifest.model,
            day=day,
            on_login=manifest.auth != "payg" if manifest.login is None else manifest.login,
            lacks_fast_price=standard is not None and standard.fast is None,
            account=Account(price),
        )
        self._groups.append(group)
        return group

    def _grouped(self, dimension: str) -> dict[str, list[_Group]]:
        """The groups under each name. An id that several clients or users have given gets theirs beside it."""
        found: defaultdict[str, list[_Group]] = defaultdict(list)
        for group in self._groups:
            found[getattr(group, dimension)].append(group)
        if dimension in ("session", "conversation"):
            shared = [name for name, groups in found.items() if len({(g.client, g.user) for g in groups}) > 1]
            for name in shared:
                for group in found.pop(name):
                    owner = ", ".join(filter(None, (group.client, group.user)))
                    found[f"{name} ({owner})"].append(group)
        return found

    def _by_cause(self, dimension: str) -> dict[str, Row]:
        parts: defaultdict[str, list[Row]] = defaultdict(list)
        for group in self._groups:
            for name, row in self._parts(group, BY_CAUSE.index(dimension)):
                parts[name].append(row)
        if dimension == "tool":
            for tool, dollars in self.tool_costs().items():
                parts[tool].append(Row(paid_dollars=dollars))
        return {name: Row.sum_of(rows) for name, rows in parts.items()}

    def _parts(self, group: _Group, position: int) -> Iterator[tuple[str, Row]]:
        """What a group saved, by the tool or the compressor: whichever has this position in a `Cause`."""
        rows: defaultdict[str, Row] = defaultdict(Row)
        for cause, saving in self._sums_of(group).savings.items():
            row = rows[cause[position]]
            # A request that carries one cause of a row carries the older ones too.
            row.requests = max(row.requests, saving.requests)
            row.unpriced_requests = 0 if group.account.price else row.requests
            row.net_tokens_saved += round(saving.tokens)
            row.net_dollars_saved += saving.dollars
        yield from rows.items()

    def _session_of(self, groups: list[_Group]) -> SessionCosts:
        session = SessionCosts(min(group.day for group in groups))
        for group in groups:
            account = group.account
            session.project = session.project or group.project
            session.models[group.model] += account.input_tokens
            session.largest_request = max(session.largest_request, account.largest_request)
            for cause, count in account.misses.items():
                session.misses[cause] += count
                session.miss_dollars[cause] = session.miss_dollars.get(cause, 0) + self._sums_of(group).expenses[cause]
        return session

    def _sum(self, groups: Iterable[_Group]) -> Row:
        return Row.sum_of([self._sums_of(group).row for group in groups])

    def _sums_of(self, group: _Group) -> _Sums:
        if group.sums is None:
            group.sums = _priced(group.account, estimated=self.estimated)
        return group.sums


def _day_of(period: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(period * PERIOD_S))


def _rank(row: Row) -> tuple[float, ...]:
    """Dollars decide, as a table shows them. Tokens only order the rows that have none."""
    return -row.paid_dollars, -row.net_dollars_saved, -row.input_tokens, -row.net_tokens_saved


def _priced(account: Account, *, estimated: bool) -> _Sums:
    expenses = account.expenses
    savings = account.savings
    paid = sum(expenses.values())
    saved = sum([saving.dollars for saving in savings.values()])
    saved_tokens = round(sum([saving.tokens for saving in savings.values()]))
    extra_tokens = -round(savings[EXTRA_TURNS].tokens) if EXTRA_TURNS in savings else 0
    input_tokens = account.input_tokens
    row = Row(
        requests=account.requests,
        unpriced_requests=0 if account.price else account.requests,
        input_tokens=input_tokens,
        cached_tokens=account.cached_tokens,
        net_tokens_saved=saved_tokens,
        paid_dollars=paid,
        dollars_without_headroom=paid if estimated else paid + saved,
        net_dollars_saved=saved,
        context_tokens=input_tokens - extra_tokens - (saved_tokens if estimated else 0),
        context_tokens_saved=saved_tokens + extra_tokens,
    )
    return _Sums(row, expenses, savings)
