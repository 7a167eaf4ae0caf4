"""The provider's cache as it would have been without Headroom, rebuilt from the manifests.

A conversation is a tree of prompts, as it may be forked and rewound. A manifest names the prompt that it continues by
its position or, if it is of version 0.2 or older, by its size.

Without us a request would have read just what it did read, and the tokens that we spared within that, unless

- we changed a history or added turns to it, so that it missed what a direct request would have found, on any branch;
- we changed an opening in some conversations and not in others, as in a trial, so that they could not share it; or
- we refreshed one, so that it found what would have expired. What it then leaves in the cache would have been there
  without us too, so that earns nothing more.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import msgspec

import headroom_core.cache.model as cache_model
from headroom_core.usage import misses
from headroom_core.usage.codes import CacheState
from headroom_core.usage.manifest import HISTORY, Action, Manifest

UNKNOWN_LIFETIME_S = 3600
"""Version 0.1 recorded none. The longer one charges more to us."""
PROMISED_LIFETIME_S = 1800
"""Where no marker sets the lifetime, a manifest has the longest that is likely. This is what OpenAI promises."""


class Opening(msgspec.Struct, eq=False):
    """One model's cache of one system prompt and set of tools. Only prompts that have the same share anything."""

    model: str
    head: str
    expires_at: float = 0.0
    """When it would have left the cache without us."""
    refreshed_until: float = 0.0
    always_cached: int = 0
    """How much of it is read even after that, since the client's other users keep it cached."""
    shared: int = 0
    """How much of it is read before that, by a request whose history is not cached."""
    longest_life: float = PROMISED_LIFETIME_S
    """The longest pause that its cache has been seen to outlast."""
    really_expires_at: dict[str, float] = {}
    """When each form in which we sent it leaves the real cache."""


type Openings = dict[tuple[str, str], Opening]


class Prompt(msgspec.Struct, eq=False):
    """What one request sent."""

    name: str | int
    parent: "Prompt | None"
    twin: "Prompt | None"
    """The last one before it that has the same history, as the client sent that."""
    size: int
    spared: float
    """How many tokens more the client sent."""
    opening: Opening
    expires_at: float
    """When it would have left the cache without us."""
    really_expires_at: float
    """When it does, refreshes aside. That is earlier if a request that would have renewed it could not read it."""
    form: float = 0.0
    """The time of our latest change to its history. Prompts of different forms share nothing in the real cache."""
    output: int = 0
    """The size of its response."""
    our_calls: int = 0
    """The tokens in it and in its response that the model wrote only in order to call our tools."""
    our_head: str = ""
    is_extra: bool = False
    """It only answers calls to our tools. Without us its parent would stand in its place."""

    def cached_starts(self, *, at_markers: bool) -> Iterator["Prompt"]:
        """The prompts that a direct request would find in the cache for as long as this one is there."""
        for start in self.with_ancestors():
            yield start
            if at_markers and not start.is_extra:
                return

    def with_ancestors(self) -> Iterator["Prompt"]:
        prompt: Prompt | None = self
        while prompt:
            yield prompt
            prompt = prompt.parent

    def in_its_form(self) -> Iterator["Prompt"]:
        """It, and its ancestors since our latest change to its history: those that it starts with, as we sent it."""
        return takewhile(lambda each: each.form == self.form, self.with_ancestors())

    def with_twins(self) -> Iterator["Prompt"]:
        prompt: Prompt | None = self
        while prompt:
            yield prompt
            prompt = prompt.twin

    def is_cached_for(self, request: "Prompt", now: float) -> bool:
        """Whether it would have been in the cache in which a request looks."""
        return self.expires_at > now and self.opening is request.opening

    def is_in_reach_of(self, request: "Prompt", now: float) -> bool:
        """Whether it really is there, and in that request's form."""
        return self.really_expires_at > now and self.form == request.form

    def renew(self, until: float, *, really: bool) -> None:
        """Take note that a request would have read it, and perhaps `really` did."""
        self.expires_at = max(self.expires_at, until)
        if really:
            self.really_expires_at = max(self.really_expires_at, until)


class DirectRead(NamedTuple):
    """What a request would have read without us, compared with what it did read."""

    hit: float
    """The share of what its history carries which it would have read."""
    lost: float = 0.0
    """How many of its own tokens more it would have read. This is negative if we kept them cached."""
    surplus: float = 0.0
    """The spared tokens that it would have read beyond that share, as later retrievals cancel them in the sum."""


FULL_HIT = DirectRead(1.0)


class DirectCache:
    """One conversation's part of the cache."""

    def __init__(self, openings: Openings, first_prompt: int) -> None:
        self.first_prompt = first_prompt
        self.used_at = 0.0
        self._openings = openings
        self._prompts: dict[str | int, Prompt] = {}
        self._refreshed_until = 0.0
        self._is_changed = False

    def parent_of(self, manifest: Manifest) -> Prompt:
        """The prompt that a request continues. If we have not seen that, it is what the request itself says of it."""
        name = manifest.parent or manifest.previous_input
        size = manifest.previous_input
        parent = self._prompts.get(name)
        if parent is None:
            may_be_warm = size and manifest.cache in (CacheState.WARM, CacheState.UNKNOWN)
            opening = self._opening(manifest.model, manifest.head)
            trimmed = sum(line.share.tokens for line in manifest.lines if line.action is Action.TRIMMED)
            spared = max(sum(share.tokens for share in manifest.carried) - trimmed, 0)
            expires_at = manifest.at + 1 if may_be_warm else 0.0
            return Prompt(name, None, None, size, spared, opening, expires_at, expires_at)
        if parent.size == size:
            return parent
        return next((twin for twin in parent.with_twins() if twin.size == size), parent)

    def refresh(self, manifest: Manifest) -> None:
        """Take note of a refresh."""
        self._refreshed_until = manifest.at + manifest.lifetime
        renewed = self._prompts.get(manifest.position)
        opening = renewed.opening if renewed else self._opening(manifest.model, manifest.head)
        opening.refreshed_until = self._refreshed_until

    def send(self, manifest: Manifest, parent: Prompt, size: int, carried: float, live: float) -> DirectRead:
        """Take in a request of this size, whose history and live zone we spared so much."""
        now = manifest.at
        opening = parent.opening
        if manifest.model != opening.model or (manifest.head and manifest.head != opening.head):
            opening = self._opening(manifest.model, manifest.head or opening.head)
        expires_at = now + (manifest.lifetime or UNKNOWN_LIFETIME_S)
        if expires_at > now + opening.longest_life and not misses.caches_at_markers(manifest):
            expires_at = now + opening.longest_life
        if len(manifest.usage) > 1:  # What the next request continues has our hidden rounds too.
            live -= manifest.usage[-1].input - size
            size = manifest.usage[-1].input
        name = manifest.position or size
        twin = self._prompts.get(name)
        prompt = Prompt(name, parent, twin, size, carried + live, opening, expires_at, expires_at, parent.form)
        prompt.output = manifest.usage[-1].output
        prompt.our_calls = parent.our_calls + prompt.output if manifest.only_our_calls else parent.our_calls
        prompt.our_head = manifest.our_head if manifest.head else parent.our_head
        if manifest.extra_turn:
            prompt.is_extra = self._is_changed = True
        if manifest.trim or manifest.drift:
            self._note_changes(manifest, prompt, parent)
        read = manifest.usage[0].read
        would_be_cached = parent.expires_at > now and parent.opening is opening and parent.form == prompt.form
        if would_be_cached and read and read + cache_model.STEP_TOKENS >= parent.size:
            parent.renew(expires_at, really=True)
            found = FULL_HIT
        else:
            found = self._compare(manifest, prompt, carried)
        opening.expires_at = opening.really_expires_at[prompt.our_head] = expires_at
        self._prompts[name] = prompt
        self.used_at = now
        return found

    def _opening(self, model: str, head: str) -> Opening:
        return self._openings.setdefault((model, head), Opening(model, head))

    def _note_changes(self, manifest: Manifest, prompt: Prompt, parent: Prompt) -> None:
        changed = {drift.axis for drift in manifest.drift if drift.cause == "client"}
        if HISTORY in changed or (changed and prompt.opening.head == parent.opening.head):
            # Without us too, it would have no more in common with the earlier ones than what it has read.
            read = manifest.usage[0].read
            prompt.parent = next((each for each in parent.in_its_form() if 0 < each.size <= read), None)
            prompt.our_calls = prompt.parent.our_calls if prompt.parent else 0
        if misses.is_changed_by_us(manifest):
            prompt.form = manifest.at
            self._is_changed = True

    def _compare(self, manifest: Manifest, prompt: Prompt, carried: float) -> DirectRead:
        """What a request would have read that did not simply read its parent, or would not have."""
        opening = prompt.opening
        read = manifest.usage[0].read
        as_it_was = self._as_it_was(manifest, prompt, carried)
        really_expires_at = max(opening.really_expires_at.get(prompt.our_head, 0.0), opening.refreshed_until)
        if really_expires_at < manifest.at < opening.expires_at and not manifest.marked:
            as_it_was = as_it_was._replace(lost=max((opening.shared or self.first_prompt) - read, 0))
        else:
            self._learn_from(manifest, opening)
        refreshed_until = self._refreshed_until if read > self.first_prompt else opening.refreshed_until
        is_refreshed = manifest.at < refreshed_until
        if not (self._is_changed or is_refreshed) or self._has_read_sibling(manifest, prompt):
            return as_it_was
        direct, is_out_of_reach = self._direct_read(manifest, prompt, carried)
        if direct.lost < 0 and is_refreshed:
            self._refreshed_until = max(self._refreshed_until, prompt.expires_at)  # Its read renews what we kept.
            return direct
        return direct if direct.lost > 0 and is_out_of_reach else as_it_was

    def _learn_from(self, manifest: Manifest, opening: Opening) -> None:
        """Note what a request's read shows of the provider's cache."""
        read = manifest.usage[0].read
        if read > self.first_prompt:
            if self.used_at and manifest.at - self.used_at < manifest.lifetime:
                opening.longest_life = max(opening.longest_life, manifest.at - self.used_at)
        elif manifest.at < opening.expires_at:
            opening.shared = read
        elif manifest.at > opening.refreshed_until:
            opening.always_cached = read

    def _as_it_was(self, manifest: Manifest, prompt: Prompt, carried: float) -> DirectRead:
        """What a request read, with what we spared within that. Between two ancestors, spared tokens lie evenly."""
        usage = manifest.usage[0]
        if usage.read and not cache_model.missed_tokens(manifest.previous_input or usage.input, usage):
            return FULL_HIT
        if usage.read <= self.first_prompt:
            return DirectRead(0.0)
        longer, spared_in_longer = prompt.size, carried
        size, spared = self.first_prompt, 0.0
        for ancestor in prompt.parent.in_its_form() if prompt.parent else ():
            if ancestor.size <= usage.read:
                size, spared = ancestor.size, ancestor.spared
                break
            longer, spared_in_longer = ancestor.size, ancestor.spared
        spared += (spared_in_longer - spared) * (usage.read - size) / max(longer - size, 1)
        hit = _share(spared, carried)
        return DirectRead(hit, surplus=spared - hit * carried)

    def _has_read_sibling(self, manifest: Manifest, prompt: Prompt) -> bool:
        """Whether a request read beyond its parent what the client itself had just sent, as in a chore or a retry."""
        read = manifest.usage[0].read
        if not prompt.parent or read <= prompt.parent.size:
            return False
        siblings = prompt.twin.with_twins() if prompt.twin and read >= prompt.size else self._all()
        return any(each.parent is prompt.parent and each.is_cached_for(prompt, manifest.at) for each in siblings)

    def _direct_read(self, manifest: Manifest, prompt: Prompt, carried: float) -> tuple[DirectRead, bool]:
        """What a request would have read, and whether we have put that out of its reach."""
        usage = manifest.usage[0]
        opening = prompt.opening
        found = self._longest_cached(manifest, prompt)
        if not found:
            cached = max(opening.always_cached, opening.shared if manifest.at < opening.expires_at else 0)
            return DirectRead(0.0, min(cached - usage.read, 0)), False
        start, is_out_of_reach = found
        direct_read = start.size + start.spared
        is_all = start is prompt or start is prompt.parent
        hit = 1.0 if is_all else _share(max(start.spared, direct_read - usage.input), carried)
        would_read = direct_read - hit * carried
        if start is not prompt:  # Only a twin also holds what we spared in the live zone.
            would_read = min(would_read, usage.input)
        return DirectRead(hit, would_read - usage.read), is_out_of_reach

    def _longest_cached(self, manifest: Manifest, prompt: Prompt) -> tuple[Prompt, bool] | None:
        """The longest start of a prompt that would have been cached, and whether we have put it out of reach."""
        now = manifest.at
        at_markers = misses.caches_at_markers(manifest)
        holders = self._holders(prompt, now, at_markers=at_markers)
        for start in prompt.with_ancestors():
            if start is not prompt and start.is_cached_for(prompt, now):
                holders.setdefault(start.name, start)  # A parent that we have not seen is not among them.
            if holder := holders.get(start.name):
                is_same = holder.name == start.name
                is_in_reach = holder.is_in_reach_of(prompt, now) and (is_same or not at_markers)
                if is_same and start is not prompt:
                    holder.renew(prompt.expires_at, really=is_in_reach)
                return start, not is_in_reach
        return None

    def _holders(self, prompt: Prompt, now: float, *, at_markers: bool) -> dict[str | int, Prompt]:
        """By the name of each start that a direct request could read, a prompt that keeps it cached."""
        cached = [each for each in self._all() if each.is_cached_for(prompt, now)]
        cached.sort(key=lambda each: (not each.is_in_reach_of(prompt, now), each.is_extra))
        holders: dict[str | int, Prompt] = {}
        for holder in cached:
            for start in holder.cached_starts(at_markers=at_markers):
                if holders.setdefault(start.name, holder) is not holder:
                    break
        return holders

    def _all(self) -> Iterator[Prompt]:
        return (twin for prompt in self._prompts.values() for twin in prompt.with_twins())


def _share(part: float, whole: float) -> float:
    return min(max(part / whole, 0.0), 1.0) if whole else 0.0
