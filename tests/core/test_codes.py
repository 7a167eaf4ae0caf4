import msgspec

from headroom_core.usage.codes import Addition, CacheState, Reason, TrimCause, worded


def test_the_stored_values_never_change():
    assert set(CacheState) == {"unknown", "warm", "refreshed", "expired", "new model", "new opening"}
    assert set(TrimCause) == {"repays", "cold", "rehearsal", "clearing"}
    assert set(Addition) == {"tool", "late tool", "trim", "refresh", "edits", "hints", "betas", "resend"}
    assert {"too small", "sent before", "paused", "held out", "store down", "rejected", "miss"} <= set(Reason)


def test_a_phrase_that_an_earlier_version_stored_means_what_it_meant():
    stored = b'["the cache was lost anyway", "model changed", {"the retrieval tool": 1}]'
    decoded = msgspec.json.decode(stored, type=tuple[TrimCause, CacheState, dict[Addition, int]])
    assert decoded == (TrimCause.COLD, CacheState.NEW_MODEL, {Addition.TOOL: 1})
    assert worded("edits were billed as extra usage") == worded(Reason.EXTRA_USAGE) != Reason.EXTRA_USAGE
