"""Noting in the manifest what has cost the cache, or is likely to. It changes no request."""

from headroom_core.cache import drift, volatile
from headroom_core.stages.plan import Plan
from headroom_core.usage.manifest import CACHE_STEP_TOKENS, Drift


class CacheWatch:
    def __init__(self) -> None:
        self._warned: set[tuple[str, str, str]] = set()

    def inspect(self, plan: Plan) -> drift.Prints:
        """For a request that was accepted. Returns the fingerprints to hand down."""
        request, manifest, earlier = plan.request, plan.manifest, plan.ancestor.prints
        if request.is_side or not request.envelope.generates:
            return earlier
        prints = drift.prints_of(request, plan.edits)
        manifest.drift = drift.compare(earlier, prints) + _lost_edits(plan)
        if manifest.first and request.client.policy.volatile_warnings:
            manifest.warnings += self._volatile(plan)
        ours = [each.axis for each in manifest.drift if each.cause == "headroom"]
        deliberate = any(line.action == "deep" for line in manifest.lines)
        missed = manifest.previous_input - manifest.usage[0].read if manifest.usage else 0
        if ours and not deliberate and missed > CACHE_STEP_TOKENS:
            manifest.warnings.append(f"Headroom changed the {ours[0]}, and {missed:,} tokens missed the cache.")
        return {**earlier, **prints}

    def _volatile(self, plan: Plan) -> list[str]:
        warnings = []
        for place, kind, sample in volatile.findings(plan.request):
            if (key := (plan.manifest.client, place, kind)) not in self._warned:
                self._warned.add(key)
                warnings.append(f"There is {kind} ({sample}) in the {place}. Each time it changes, the cache is lost.")
        return warnings


def _lost_edits(plan: Plan) -> list[Drift]:
    """The client has resent exactly what it sent last time, and our edits to it no longer add up to the same."""
    steps, manifest = plan.request.history.steps, plan.manifest
    if not plan.request.is_whole or len(steps) < 2 or steps[-2].chain != plan.ancestor.chain:
        return []
    new = sum(line.share.tokens for line in manifest.lines if line.action != "deep")
    then, now = (sum(share.tokens for share in each.carried) for each in (plan.ancestor, plan.legacy))
    return [Drift("history", "headroom")] if now - new != then else []
