"""What a request cost, on what, and what it would have cost without us. All start from the provider's usage figures.

Tokens that we spared are entered at the rate at which they would have been billed, and so are those that we added.
The provider's cache discount counts as ours only where we placed the markers, or kept the cache alive.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import headroom_core.cache.model as cache_model
from headroom_core.cache.model import missed_tokens
from headroom_core.usage import accounts, misses
from headroom_core.usage.accounts import (
    OUTPUT,
    READ,
    UNCACHED,
    WRITTEN,
    WRITTEN_LONG,
    Account,
    Counts,
    Expense,
    fresh_kind,
    provider_tokens,
    tokens_of,
)
from headroom_core.usage.codes import CacheState
from headroom_core.usage.direct_cache import FULL_HIT, DirectCache, DirectRead, Openings, Prompt
from headroom_core.usage.manifest import Action, Manifest, Share
from headroom_core.usage.prices import Price, price_of
from headroom_core.usage.token_scale import TokenScale
from headroom_core.usage.tool_costs import HeldResults
from headroom_core.wire import WIRES
from headroom_core.wire.errors import UNANSWERED
from headroom_core.wire.reply import Usage

REMEMBERED_CONVERSATIONS = 512
CALL_TOKENS = 40
"""About the least output with which a model calls one of our tools: its name and a hash."""
_COUNTED_AS_WE_DO = frozenset(wire.name for wire in WIRES if wire.counts_as_we_do)
_ANSWERED = Action.ANSWERED
_NOT_LIVE_EDITS = (Action.WHOLE, Action.TRIMMED)


class Simulated(NamedTuple):
    """A request that did not go through Headroom."""

    edited: Manifest
    """As it would have been."""
    recorded: Manifest | None
    """As it was. There is none for a refresh."""
    scale: float = 1.0
    """The `TokenScale` that the usage of the edited request was worked out with."""


class _Conversation(NamedTuple):
    """What the earlier requests of a conversation have shown."""

    cache: DirectCache
    results: HeldResults


class Accountant:
    """Enters one user's requests in accounts. It is given them in their order."""

    def __init__(self, prices: Mapping[str, Price]) -> None:
        self._prices = prices
        self._conversations: dict[str, _Conversation] = {}
        self._openings: Openings = {}
        self._first_prompts: dict[str, int] = {}
        self._scales: defaultdict[str, TokenScale] = defaultdict(TokenScale)
        self._tool_costs: defaultdict[str, float] = defaultdict(float)
        self.unpriced_models: set[str] = set()

    def price_for(self, manifest: Manifest, model: str = "") -> Price | None:
        """The price of a request, or of the work that another `model` did for it."""
        price = price_of(self._prices, model or manifest.model, manifest.at, fast=manifest.fast and not model)
        if price is None:
            self.unpriced_models.add(model or manifest.model)
        return price

    def account_of(self, manifest: Manifest) -> Account:
        """The account of one request alone. It is empty if nothing is known to have been billed."""
        account = Account(self.price_for(manifest))
        if is_billed(manifest):
            self.enter(account, manifest)
        return account

    def tool_costs(self) -> Mapping[str, float]:
        """About how many dollars each tool's results have cost so far."""
        for conversation in self._conversations.values():
            conversation.results.settle()
        return self._tool_costs

    def enter(self, account: Account, manifest: Manifest) -> None:
        """Enter a request that went through Headroom, and that `is_billed`."""
        conversation = self._conversations.get(manifest.conversation) or self._new_conversation(manifest)
        cache = conversation.cache
        if manifest.refresh:
            cache.refresh(manifest)
            usage = _charge_refresh(account, manifest)
            account.at_size(usage.input).pay_for(Expense.REFRESHES, usage)
            return
        size = manifest.usage[0].input
        counts = account.at_size(size)
        parent = cache.parent_of(manifest)
        scale = self._scales[manifest.model]
        if not scale.is_settled and manifest.lines and manifest.lines[0].after:
            observe_growth(scale, manifest, parent.output, [line.after for line in manifest.lines])
        shares = manifest.carried
        if parent.our_calls:
            shares = [*shares, Share(*accounts.OUR_CALLS, -parent.our_calls)]
        carried, live = _enter_edits(account, counts, manifest, shares, scale.value)
        direct = cache.send(manifest, parent, size, carried, live)
        spared = carried + live
        if direct is not FULL_HIT or manifest.marked or size > account.up_to or size + spared > account.up_to:
            _enter_cache_effects(account, manifest, shares, scale.value, direct, spared)
        self._enter_payment(account, manifest, size, conversation, parent, direct.lost)

    def enter_simulated(self, account: Account, simulated: Simulated) -> None:
        """Enter what a request did cost, and what it would have saved."""
        edited, recorded, scale = simulated
        if recorded is None:
            _charge_refresh(account, edited)
            return
        conversation = self._conversations.get(recorded.conversation) or self._new_conversation(recorded)
        cache = conversation.cache
        parent = cache.parent_of(recorded)
        size = recorded.usage[0].input
        cache.send(recorded, parent, size, 0, 0)
        self._enter_payment(account, recorded, size, conversation, parent, lost=0)

        shares = edited.carried
        carried, live = _enter_edits(account, account.at_size(edited.usage[0].input), edited, shares, scale)
        hit = hit_share(recorded.previous_input, recorded.usage[0], cache.first_prompt)
        lost = recorded.usage[0].read - hit * carried - edited.usage[0].read
        is_our_doing = edited.trim if lost > 0 else edited.cache is CacheState.REFRESHED
        direct = DirectRead(hit, lost if is_our_doing else 0)
        _enter_cache_effects(account, edited, shares, scale, direct, carried + live)

    def _new_conversation(self, manifest: Manifest) -> _Conversation:
        """A conversation that is met in its middle is taken to have begun like the client's last one."""
        first_prompt = self._first_prompts.get(manifest.client, 0)
        if manifest.first and (manifest.enrolled or not first_prompt):
            first_prompt = self._first_prompts[manifest.client] = manifest.usage[0].input
        if len(self._conversations) >= REMEMBERED_CONVERSATIONS:
            self._forget_the_older_half()
        conversation = _Conversation(DirectCache(self._openings, first_prompt), HeldResults(self._tool_costs))
        self._conversations[manifest.conversation] = conversation
        return conversation

    def _forget_the_older_half(self) -> None:
        by_age = sorted(self._conversations, key=lambda name: self._conversations[name].cache.used_at)
        for name in by_age[: len(by_age) // 2]:
            cache, results = self._conversations.pop(name)
            results.settle()
        for key in [key for key, opening in self._openings.items() if opening.expires_at < cache.used_at]:
            del self._openings[key]

    def _enter_payment(
        self, account: Account, manifest: Manifest, size: int, conversation: _Conversation, parent: Prompt, lost: float
    ) -> None:
        """Enter where the money for a request of this size went. So many tokens were `lost` by our doing."""
        account.requests += 1
        if size > account.largest_request:
            account.largest_request = size
        usage = manifest.usage[0]
        counts = account.at_size(size)
        first_prompt = conversation.cache.first_prompt
        counts.pay(usage, first_prompt)
        if manifest.other_usage or len(manifest.usage) > 1:
            self._enter_further_usage(account, manifest, first_prompt)
        missed = 0
        if usage.read < manifest.previous_input:
            missed = _enter_miss(account, manifest, lost)
        if not manifest.side:
            conversation.results.add(manifest, size, counts.price, parent.output, missed)

    def _enter_further_usage(self, account: Account, manifest: Manifest, first_prompt: int) -> None:
        """Enter a request's later rounds, and the work that was billed beside it."""
        for usage in manifest.usage[1:]:
            account.at_size(usage.input).pay(usage, first_prompt)
        for model, usage in manifest.other_usage:
            price = self.price_for(manifest, model) or accounts.NO_PRICE
            account.at_price(price.at_size(usage.input)).pay_for(Expense.SIDE_WORK, usage)


def is_billed(manifest: Manifest) -> bool:
    """Whether a request has usage that was paid for. A refresh that got no answer is taken to have some."""
    if manifest.usage:
        return manifest.billed
    return manifest.refresh and (manifest.succeeded or manifest.status in UNANSWERED)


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
    if manifest.wire in _COUNTED_AS_WE_DO or manifest.trim or manifest.declares_late:
        return
    if last_output and all(counts):
        scale.observe(sum(counts), manifest.usage[0].input - manifest.previous_input - last_output)


def _charge_refresh(account: Account, manifest: Manifest) -> Usage:
    """Charge all of a refresh to us, and return its usage. One that got no answer is taken to have read the cache."""
    usage = manifest.usage[0] if manifest.usage else Usage(read=manifest.previous_input)
    account.refreshes += 1
    account.at_size(usage.input).spare_all(accounts.REFRESH_REQUESTS, tokens_of(usage), -1)
    return usage


def _enter_miss(account: Account, manifest: Manifest, lost: float) -> int:
    """Put the history that a request did not read down to its causes, and return its size."""
    usage = manifest.usage[0]
    missed = missed_tokens(manifest.previous_input, usage)
    counts = account.at_size(usage.input)
    theirs = missed - max(lost, 0)
    if theirs <= cache_model.STEP_TOKENS:
        theirs = 0
    for expense, tokens in ((Expense.OUR_MISS, missed - theirs), (misses.cause_of(manifest), theirs)):
        if tokens:
            counts.blame(expense, usage, tokens)
            account.misses[expense] += 1
    return missed


def _enter_edits(
    account: Account, counts: Counts, manifest: Manifest, shares: Sequence[Share], scale: float
) -> tuple[float, float]:
    """Enter what our edits spare a request, as if its history was read. Returns the tokens, as `spared_tokens` does."""
    if manifest.extra_turn or manifest.only_our_calls or len(manifest.usage) > 1:
        _charge_extra_turns(account, manifest)
        if manifest.extra_turn:
            return spared_tokens(manifest, scale)
    live = 0.0
    for line in manifest.lines:
        if line.action in _NOT_LIVE_EDITS:
            continue
        tokens = (line.before - line.after) * scale
        live += tokens
        # Another request, such as a chore, may have put the same live zone into the cache.
        usage = manifest.usage[0]
        kind = READ if usage.input - usage.read < line.after else fresh_kind(usage)
        counts.spare((line.tool, "+".join(line.compressors)), UNCACHED if manifest.marked else kind, tokens)
        if line.action is _ANSWERED:  # The model called our tool along with the client's.
            counts.spare(accounts.OUR_CALLS, OUTPUT, -CALL_TOKENS)
    return counts.carry(shares, scale), live


def _charge_extra_turns(account: Account, manifest: Manifest) -> None:
    """Charge to us the rounds and the responses that there would not have been without our tools."""
    for position, usage in enumerate(manifest.usage):
        extra = tokens_of(usage) if position or manifest.extra_turn else accounts.no_tokens()
        is_our_call = manifest.only_our_calls or position < len(manifest.usage) - 1
        extra[OUTPUT] = usage.output if is_our_call else 0
        account.at_size(usage.input).spare_all(accounts.EXTRA_TURNS, extra, -1)


def _enter_cache_effects(
    account: Account, manifest: Manifest, shares: Sequence[Share], scale: float, direct: DirectRead, spared: float
) -> None:
    """Enter how else than by reading its history a request would have been billed without us."""
    if manifest.extra_turn:
        return
    usage = manifest.usage[0]
    counts = account.at_size(usage.input)
    fresh = fresh_kind(usage)
    if direct.lost < 0:
        fresh = WRITTEN_LONG if fresh == WRITTEN_LONG else WRITTEN
        counts.rebill(accounts.KEPT_ALIVE, -direct.lost, was=READ, would_be=fresh)
    if manifest.marked:  # Without us nothing would have been cached.
        for kind in (READ, WRITTEN, WRITTEN_LONG):
            counts.rebill(accounts.MARKERS, tokens_of(usage)[kind], was=kind, would_be=UNCACHED)
        counts.rebill(accounts.MARKERS, min(direct.lost, 0), was=READ, would_be=fresh)
        fresh = UNCACHED
        direct = DirectRead(hit=0, lost=-usage.read)
    elif direct.lost > 0:
        counts.rebill(accounts.REWRITE, direct.lost, was=fresh, would_be=READ)
    if direct.surplus:
        counts.rebill(accounts.OUR_CALLS, direct.surplus, was=fresh, would_be=READ)
    carried = 0.0
    for share in shares:
        tokens = provider_tokens(share, scale)
        carried += tokens
        counts.rebill((share.tool, share.compressor), tokens * (1 - direct.hit), was=READ, would_be=fresh)

    their_counts = account.at_size(usage.input + spared)
    if their_counts is not counts:
        theirs = accounts.no_tokens()
        theirs[READ] = usage.read + direct.lost + direct.hit * carried + direct.surplus
        theirs[fresh] = usage.input + spared - theirs[READ]
        theirs[OUTPUT] = usage.output
        their_counts.spare_all(accounts.LOWER_TIER, theirs)
        counts.spare_all(accounts.LOWER_TIER, theirs, -1)
