"""The provider's cache as it would have been without Headroom, rebuilt from the manifests.

A conversation is a tree of prompts, as it may be forked and rewound. A manifest names the prompt that it continues by
its position or, if it is of version 0.2 or older, by its size.

Without us a request would have read just what it did read, and the tokens that we spared within that, unless

- we changed a history, so that it missed what a direct request would have found, even on another branch; or
- we refreshed one, so that it found what would have expired. What it then leaves in the cache would
  have been there without us too, so that earns nothing more.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from headroom_core.cache.model import STEP_TOKENS
from headroom_core.usage import misses
from headroom_core.usage.codes import CacheState
from headroom_core.usage.manifest import Manifest

UNKNOWN_LIFETIME_S = 3600
"""Version 0.1 recorded none. The longer one charges more to us."""


class Prompt(msgspec.Struct):
    """What one request sent."""

    parent: "Prompt | None"
    size: int
    spared: float
    """How many tokens more the client sent."""
    model: str
    expires_at: float
    """When it would have left the cache without us."""
    form: float = 0.0
    """The time of our latest change to its history. Prompts of different forms share nothing in the real cache."""
    output: int = 0
    """The size of its response."""
    our_calls: int = 0
    """The tokens in it and in its response that the model wrote only in order to call our tools."""

    @property
    def direct_size(self) -> float:
        return self.size + self.spared

    def line(self) -> Iterator["Prompt"]:
        """It and its ancestors."""
        prompt: Prompt | None = self
        while prompt:
            yield prompt
            prompt = prompt.parent


class Opening(msgspec.Struct):
    """One model's cache of the tools and the system prompt, which all conversations begin with."""

    expires_at: float = 0.0
    """When it would have left the cache without us."""
    refreshed_until: float = 0.0
    always_cached: int = 0
    """How much of it is read even after that, since the client's other users keep it cached."""


class DirectRead(NamedTuple):
    """What a request would have read without us, compared with what it did read."""

    hit: float
    """The share of the tokens that we spared in its history which it would have read."""
    lost: float = 0.0
    """How many of its own tokens more it would have read. This is negative if we kept them cached."""


FULL_HIT = DirectRead(1.0)


class DirectCache:
    """One conversation's part of the cache."""

    def __init__(self, openings: defaultdict[str, Opening], first_prompt: int) -> None:
        self.first_prompt = first_prompt
        self.used_at = 0.0
        self._openings = openings
        self._prompts: dict[str | int, Prompt] = {}
        self._refreshed_until = 0.0
        self._is_changed = False

    def parent_of(self, manifest: Manifest) -> Prompt:
        """The prompt that a request continues. If we have not seen that, it is what the request itself says of it."""
        parent = self._prompts.get(manifest.parent or manifest.previous_input)
        if parent:
            return parent
        may_be_warm = manifest.previous_input and manifest.cache in (CacheState.WARM, CacheState.UNKNOWN)
        expires_at = manifest.at + 1 if may_be_warm else 0.0
        return Prompt(None, manifest.previous_input, 0.0, manifest.model, expires_at)

    def refresh(self, manifest: Manifest) -> None:
        """Take note of a refresh."""
        self._refreshed_until = manifest.at + manifest.lifetime
        self._openings[manifest.model].refreshed_until = self._refreshed_until

    def send(self, manifest: Manifest, parent: Prompt, size: int, carried: float, live: float) -> DirectRead:
        """Take in a request of this size, whose history and live zone we spared so many tokens."""
        now = self.used_at = manifest.at
        model = manifest.model
        expires_at = now + (manifest.lifetime or UNKNOWN_LIFETIME_S)
        last = manifest.usage[-1]
        if last is not manifest.usage[0]:
            size = last.input
        if not parent.parent and not parent.spared:  # We have not seen it.
            parent.spared = carried
        spared = carried + live
        prompt = Prompt(parent, size, spared, model, expires_at, parent.form, last.output, parent.our_calls)
        if manifest.only_our_calls:
            prompt.our_calls += last.output
        if manifest.trim or manifest.drift:
            self._note_changes(manifest, prompt)
        opening = self._openings[model]
        read = manifest.usage[0].read
        would_be_cached = parent.expires_at > now and parent.model == model and parent.form == prompt.form
        if would_be_cached and read and read + STEP_TOKENS >= parent.size:
            parent.expires_at = expires_at
            found = FULL_HIT
        else:
            found = self._compare(manifest, prompt, carried, opening)
        opening.expires_at = expires_at
        self._prompts[manifest.position or prompt.size] = prompt
        return found

    def _note_changes(self, manifest: Manifest, prompt: Prompt) -> None:
        if any(drift.cause == "client" for drift in manifest.drift):
            prompt.parent = None  # Without us too, it would have nothing in common with the earlier ones.
            prompt.our_calls = 0
        elif misses.is_changed_by_us(manifest):
            prompt.form = manifest.at
            self._is_changed = True

    def _compare(self, manifest: Manifest, prompt: Prompt, carried: float, opening: Opening) -> DirectRead:
        """What a request would have read that did not simply read its parent, or would not have."""
        read = manifest.usage[0].read
        hit = _share(self._spared_within(read, prompt), carried, read)
        if max(opening.expires_at, opening.refreshed_until) < manifest.at and read <= self.first_prompt:
            opening.always_cached = read
        if not (self._is_changed or opening.refreshed_until > manifest.at):
            return DirectRead(hit)

        if prompt.parent and read > prompt.parent.size and self._has_cached_sibling(manifest, prompt):
            return FULL_HIT
        cached, form = self._longest_cached(manifest, prompt)
        size = manifest.usage[0].input
        if cached:
            direct_read = cached.direct_size
            within = carried if cached is prompt.parent else max(cached.spared, direct_read - size)
            direct_hit = _share(within, carried, read=1)
        else:
            direct_read = min(read, self.first_prompt if opening.expires_at > manifest.at else opening.always_cached)
            direct_hit = 0.0
        lost = min(direct_read - direct_hit * carried, size) - read
        is_our_miss = lost > 0 and form != prompt.form
        refreshed_until = opening.refreshed_until if read <= self.first_prompt else self._refreshed_until
        is_our_hit = lost < 0 and manifest.at < refreshed_until
        if is_our_miss or is_our_hit:
            return DirectRead(direct_hit, lost)
        return DirectRead(hit)

    def _has_cached_sibling(self, manifest: Manifest, prompt: Prompt) -> bool:
        """Whether the client itself has just sent the same history, as in a chore or a retry."""
        return any(each.parent is prompt.parent and _is_cached(each, manifest) for each in self._prompts.values())

    def _longest_cached(self, manifest: Manifest, prompt: Prompt) -> tuple[Prompt | None, float]:
        """The ancestor that a request would have read, and the form in which the real cache has it."""
        held = {} if misses.caches_at_markers(manifest) else self._starts_of_cached(manifest, prompt.form)
        for ancestor in prompt.parent.line() if prompt.parent else ():
            if _is_cached(ancestor, manifest):
                ancestor.expires_at = max(ancestor.expires_at, prompt.expires_at)
                return ancestor, held.get(id(ancestor), ancestor.form)
            if id(ancestor) in held:
                return ancestor, held[id(ancestor)]
        return None, prompt.form

    def _starts_of_cached(self, manifest: Manifest, wanted: float) -> dict[int, float]:
        """The ids of the prompts that a cached one starts with, each with that one's form: `wanted`, if possible."""
        cached = [each for each in self._prompts.values() if _is_cached(each, manifest)]
        forms: dict[int, float] = {}
        for prompt in sorted(cached, key=lambda each: each.form != wanted):
            for start in prompt.line():
                if id(start) in forms:
                    break
                forms[id(start)] = prompt.form
        return forms

    def _spared_within(self, read: int, prompt: Prompt) -> float:
        """How many tokens we spared within the first `read` of a prompt. Between two ancestors they lie evenly."""
        if read <= self.first_prompt or not prompt.parent:
            return 0.0
        longer = prompt.parent
        size, spared = self.first_prompt, 0.0
        for ancestor in prompt.parent.line():
            if ancestor.size <= read:
                size, spared = ancestor.size, ancestor.spared
                break
            longer = ancestor
        if longer.size <= read:
            return longer.spared
        return spared + (longer.spared - spared) * (read - size) / (longer.size - size)


def _is_cached(prompt: Prompt, manifest: Manifest) -> bool:
    return prompt.expires_at > manifest.at and prompt.model == manifest.model


def _share(part: float, carried: float, read: int) -> float:
    """A part of what a history carries, as a share. If that is only our tool, it is read with the opening."""
    if carried <= 0:
        return float(read > 0)
    return min(max(part / carried, 0.0), 1.0)
