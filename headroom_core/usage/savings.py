"""What a request cost, on what, and what it would have cost without us. All start from the provider's usage figures.

Tokens that we spared are priced at the tier in which they would have been billed, and so are those that we added.
The provider's cache discount counts as ours only where we placed the markers, or kept the cache alive.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from typing import NamedTuple

import msgspec

from headroom_core.cache.model import missed_tokens
from headroom_core.usage import accounts
from headroom_core.usage.accounts import Account, Expense, fresh_cost, input_cost, provider_tokens
from headroom_core.usage.manifest import Action, CacheState, Manifest
from headroom_core.usage.prices import Price, price_of
from headroom_core.usage.token_scale import MAX_SCALE, TokenScale
from headroom_core.wire.reply import Usage

REMEMBERED_CONVERSATIONS = 4096
HANDED_ON = 256
MISSES = {
    CacheState.EXPIRED: Expense.EXPIRED,
    CacheState.NEW_MODEL: Expense.NEW_MODEL,
    CacheState.NEW_OPENING: Expense.NEW_OPENING,
}
COUNTED_AS_WE_DO = ("responses", "chat")
"""OpenAI's models use our tokenizer."""
_REFRESHED = CacheState.REFRESHED
_NOT_LIVE_EDITS = (Action.WHOLE, Action.TRIMMED)


class Simulated(NamedTuple):
    """A request that did not go through Headroom."""

    edited: Manifest
    """As it would have been."""
    recorded: Manifest | None
    """As it was. There is none for a refresh."""
    scale: float = 1.0
    """The `TokenScale` that the usage of the edited request was worked out with."""


class _Conversation(msgspec.Struct):
    """What the earlier requests of a conversation have shown."""

    first_prompt: int
    shared: int = 0
    """The tokens that are read even when its own cache is cold, since other conversations begin with them too."""
    last_output: int = 0


class Accountant:
    """Enters requests in accounts. It is given those of a conversation in their order, and only billed ones."""

    def __init__(self, prices: Mapping[str, Price]) -> None:
        self._prices = prices
        self._conversations: dict[str, _Conversation] = {}
        self._first_prompts: dict[str, int] = {}
        self._scales: defaultdict[str, TokenScale] = defaultdict(TokenScale)
        self.unpriced_models: set[str] = set()

    def sequel(self) -> "Accountant":
        """An accountant for later requests. It knows the models and the latest conversations already."""
        later = Accountant(self._prices)
        later._conversations = {key: copy(each) for key, each in list(self._conversations.items())[-HANDED_ON:]}
        later._first_prompts = dict(self._first_prompts)
        later._scales = deepcopy(self._scales)
        return later

    def new_account(self, manifest: Manifest) -> Account:
        """An empty account at the price of a request's model and time."""
        return Account(self._price(manifest.model, manifest.at))

    def account_of(self, manifest: Manifest) -> Account:
        """The account of one request alone. It is empty if the request has no usage figures."""
        account = self.new_account(manifest)
        if manifest.usage and manifest.billed:
            self.enter(account, manifest)
        return account.settle()

    def enter(self, account: Account, manifest: Manifest) -> None:
        """Enter a request that went through Headroom."""
        if manifest.refresh:
            account.expenses[Expense.REFRESHES] += _enter_refresh(account, manifest)
            return
        conversation = self._conversations.get(manifest.conversation) or self._new_conversation(manifest)
        scale = self._scales[manifest.model]
        if not scale.is_settled and manifest.lines and manifest.lines[0].after:
            observe_growth(scale, manifest, conversation.last_output, [line.after for line in manifest.lines])
        conversation.last_output = manifest.usage[-1].output
        if _is_routine(manifest, account.tariff, conversation.first_prompt):
            account.first_prompt = conversation.first_prompt
            account.routine.append(manifest.usage[0])
            _enter_edits(account, manifest, scale.value, account.tariff, account.tariff.read_rate)
            return
        hit = self._enter_expenses(account, manifest, conversation)
        if manifest.cache is CacheState.REFRESHED:
            hit = 0.0
        elif manifest.trim:
            hit = manifest.trim.alive
        elif manifest.drift and _changed_by_us(manifest):
            hit = 1.0
        _enter_savings(account, manifest, scale.value, hit, conversation.shared)

    def enter_simulated(self, account: Account, simulated: Simulated) -> None:
        """Enter what a request did cost, and what it would have saved."""
        recorded = simulated.recorded
        if recorded is None:
            _enter_refresh(account, simulated.edited)
            return
        conversation = self._conversations.get(recorded.conversation) or self._new_conversation(recorded)
        hit = self._enter_expenses(account, recorded, conversation)
        shared = min(recorded.usage[0].read, conversation.first_prompt)
        _enter_savings(account, simulated.edited, simulated.scale, hit, shared)

    def _price(self, model: str, at: float) -> Price | None:
        price = price_of(self._prices, model, at)
        if price is None:
            self.unpriced_models.add(model)
        return price

    def _new_conversation(self, manifest: Manifest) -> _Conversation:
        """A conversation that is met in its middle is taken to have begun like the client's last one."""
        usage = manifest.usage[0]
        conversation = _Conversation(self._first_prompts.get(manifest.client, 0))
        if manifest.first and (manifest.enrolled or not conversation.first_prompt):
            conversation = _Conversation(usage.input, shared=usage.read)
            self._first_prompts[manifest.client] = usage.input
        if len(self._conversations) >= REMEMBERED_CONVERSATIONS:
            self._conversations = dict(list(self._conversations.items())[REMEMBERED_CONVERSATIONS // 2 :])
        self._conversations[manifest.conversation] = conversation
        return conversation

    def _enter_expenses(self, account: Account, manifest: Manifest, conversation: _Conversation) -> float:
        """Enter where a request's money went. Returns the share of its history that came from the cache."""
        expenses = account.expenses
        first_prompt = conversation.first_prompt
        for usage in manifest.usage:
            account.spend(usage, account.tariff.at_size(usage.input), min(usage.read, first_prompt))
        for model, usage in manifest.other_usage:
            tariff = self._price(model or manifest.model, manifest.at) or accounts.FREE
            expenses[Expense.SIDE_WORK] += tariff.at_size(usage.input).cost(usage)

        usage = manifest.usage[0]
        missed = missed_tokens(manifest.previous_input, usage)
        if not missed:
            return 1.0 if usage.read else 0.0
        cost = missed * _fresh_rate(usage, account.tariff.at_size(usage.input))
        expenses[Expense.NEW_INPUT] -= cost
        expenses[_cause_of_miss(manifest)] += cost
        if manifest.cache is CacheState.EXPIRED:
            conversation.shared = min(usage.read, first_prompt)
        return hit_share(manifest.previous_input, usage, first_prompt)


def hit_share(previous_input: int, usage: Usage, first_prompt: int) -> float:
    """How much of the history after the first prompt a request read from the cache."""
    missed = missed_tokens(previous_input, usage)
    if not missed:
        return float(usage.read > 0)
    read = max(usage.read - first_prompt, 0)
    return read / (read + missed)


def spared_tokens(manifest: Manifest, scale: float) -> tuple[float, float]:
    """The provider's tokens that our edits spare a request: in its history, and in its live zone."""
    carried = sum(provider_tokens(share, scale) for share in manifest.carried)
    live = sum(line.before - line.after for line in manifest.lines if line.action not in _NOT_LIVE_EDITS)
    return carried, live * scale


def observe_growth(scale: TokenScale, manifest: Manifest, last_output: int, counts: Sequence[int]) -> None:
    """Let a request show the scale, if we have the `counts` of all its new results and nothing else has changed."""
    if manifest.wire in COUNTED_AS_WE_DO or manifest.trim or manifest.declares_late:
        return
    if last_output and all(counts):
        scale.observe(sum(counts), manifest.usage[0].input - manifest.previous_input - last_output)


def _is_routine(manifest: Manifest, tariff: Price, first_prompt: int) -> bool:
    """Whether a request simply read its history from the cache, as it would have without us, in the lowest tier."""
    usage = manifest.usage[0]
    if manifest.trim or manifest.drift or manifest.marked or manifest.cache is _REFRESHED:
        return False
    if manifest.extra_turn or manifest.only_our_calls or manifest.other_usage or len(manifest.usage) > 1:
        return False
    if usage.read <= first_prompt or (
        usage.read < manifest.previous_input and missed_tokens(manifest.previous_input, usage)
    ):
        return False
    if not tariff.long_context:
        return True
    spared = 0
    for share in manifest.carried:
        spared += share.tokens
    for line in manifest.lines:
        spared += line.before
    return usage.input + MAX_SCALE * spared <= tariff.above


def _cause_of_miss(manifest: Manifest) -> Expense:
    if manifest.cache in MISSES:
        return MISSES[manifest.cache]
    if manifest.trim or _changed_by_us(manifest):
        return Expense.OUR_MISS
    if any(drift.axis in ("system", "tools") for drift in manifest.drift):
        return Expense.NEW_OPENING
    usage = manifest.usage[0]
    if manifest.drift or usage.input < manifest.previous_input:
        return Expense.NEW_HISTORY
    if manifest.wire == "anthropic" and usage.uncached == usage.input:
        return Expense.NOT_CACHED
    return Expense.OTHER_MISS


def _changed_by_us(manifest: Manifest) -> bool:
    return any(drift.cause == "headroom" for drift in manifest.drift)


def _enter_refresh(account: Account, manifest: Manifest) -> float:
    """Charge a refresh to us, and return its cost."""
    usage = manifest.usage[0]
    cost = account.tariff.at_size(usage.input).cost(usage)
    account.refreshes += 1
    account.save(accounts.REFRESH_REQUESTS, 0, -cost)
    return cost


def _enter_savings(account: Account, manifest: Manifest, scale: float, hit: float, shared: int) -> None:
    """Enter what a request saved.

    Without us it would have read the `shared` tokens from the cache, and the share `hit` of the rest of its history.
    """
    usage = manifest.usage[0]
    account.count(usage, requests=1)
    if manifest.extra_turn or manifest.only_our_calls or len(manifest.usage) > 1:
        _enter_extra_turns(account, manifest)
        if manifest.extra_turn:
            return

    tariff = account.tariff
    if tariff.long_context:
        tariff = _tier_without_us(account, manifest, scale)
    fresh = _fresh_rate(usage, tariff)
    kept_alive = 0.0
    if manifest.cache is CacheState.REFRESHED:
        kept_alive = max(usage.read - shared, 0) * (1 - hit) * (_write_rate(usage, tariff) - tariff.read_rate)
        account.save(accounts.KEPT_ALIVE, 0, kept_alive)
    if manifest.marked:  # Without us nothing would have been cached.
        fresh = tariff.input_rate
        hit = 0.0
        account.save(accounts.MARKERS, 0, usage.input * fresh - input_cost(usage, tariff) - kept_alive)
    elif manifest.trim or (manifest.drift and _changed_by_us(manifest)):
        _enter_rewrite(account, manifest, scale, hit * (fresh - tariff.read_rate))
    _enter_edits(account, manifest, scale, tariff, hit * tariff.read_rate + (1 - hit) * fresh)


def _enter_edits(account: Account, manifest: Manifest, scale: float, tariff: Price, history_rate: float) -> None:
    """Enter what the edits in a request's history save, at `history_rate`, and those in its live zone."""
    if manifest.carried != account.carried or scale != account.carried_scale:
        account.carry(manifest.carried, scale)
    account.carried_requests += 1
    account.carried_rate += history_rate
    for line in manifest.lines:
        if line.action not in _NOT_LIVE_EDITS:
            tokens = (line.before - line.after) * scale
            rate = tariff.input_rate if manifest.marked else _fresh_rate(manifest.usage[0], tariff)
            account.save((line.tool, "+".join(line.compressors)), tokens, tokens * rate, requests=0)


def _enter_extra_turns(account: Account, manifest: Manifest) -> None:
    """Charge to us the rounds and the responses that there would not have been without our tools."""
    tokens = 0
    cost = 0.0
    for position, usage in enumerate(manifest.usage):
        tariff = account.tariff.at_size(usage.input)
        if position:
            account.count(usage, requests=0)
        if position or manifest.extra_turn:
            tokens += usage.input
            cost += input_cost(usage, tariff)
        if manifest.only_our_calls or position < len(manifest.usage) - 1:
            cost += usage.output * tariff.output_rate
    account.save(accounts.EXTRA_TURNS, -tokens, -cost)


def _tier_without_us(account: Account, manifest: Manifest, scale: float) -> Price:
    """The tier of the request as the client sent it. If ours is another, the difference is entered."""
    usage = manifest.usage[0]
    ours = account.tariff.at_size(usage.input)
    theirs = account.tariff.at_size(usage.input + sum(spared_tokens(manifest, scale)))
    if theirs is not ours:
        account.save(
            accounts.LOWER_TIER, 0, input_cost(usage, theirs) + usage.output * theirs.output_rate - ours.cost(usage)
        )
    return theirs


def _enter_rewrite(account: Account, manifest: Manifest, scale: float, rate: float) -> None:
    """Charge to us the history that had to be written again, at the `rate` that this costs beyond a read."""
    usage = manifest.usage[0]
    trimmed = sum(provider_tokens(line.share, scale) for line in manifest.lines if line.action is Action.TRIMMED)
    rewritten = min(manifest.previous_input - trimmed, usage.input) - usage.read
    if rewritten > 0 and rate:
        account.save(accounts.REWRITE, 0, -rewritten * rate)


def _fresh_rate(usage: Usage, tariff: Price) -> float:
    """The price of a token that was not read from the cache, as this request paid it."""
    fresh = usage.uncached + usage.written + usage.written_long
    if not fresh:
        return tariff.read_rate
    return fresh_cost(usage, tariff) / fresh


def _write_rate(usage: Usage, tariff: Price) -> float:
    return tariff.write_long_rate if usage.written_long > usage.written else tariff.write_rate
