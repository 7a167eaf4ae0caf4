"""Trials on simulated users, whose sessions are drawn from a pool. Headroom has no effect unless one is planted."""

from collections import Counter
from dataclasses import replace

from headroom_mitm.trial.measures import MEASURES, Conclusion, measurement

(FAILED_EDITS,) = [measure for measure in MEASURES if measure.code == "failed_edits"]


def sessions_of(pool, rng, count, share=0.5, rise=0.0):
    """With Headroom, each failed edit brings another with the chance `rise`."""
    sessions = []
    for session in rng.choices(pool, k=count):
        held_out = rng.random() < share
        more = 0 if held_out or not session.failed_edits else rng.binomialvariate(session.failed_edits, rise)
        sessions.append(replace(session, held_out=held_out, failed_edits=session.failed_edits + more))
    return sessions


def false_alarms(pool, rng, runs, count, share=0.5):
    """For each measure, the share of the runs in which the report names a difference."""
    alarms = Counter()
    for _ in range(runs):
        sessions = sessions_of(pool, rng, count, share)
        for measure in MEASURES:
            alarms[measure.code] += measurement(measure, sessions).conclusion in (Conclusion.HIGHER, Conclusion.LOWER)
    return {code: found / runs for code, found in alarms.items()}


def follow_the_advice(pool, rng, count, rise):
    """Read the report once it has an interval for failed edits, and again after as many sessions as it asked for.

    Returns the second conclusion, and the number of sessions.
    """
    sessions = []
    while not (first := measurement(FAILED_EDITS, sessions).difference):
        sessions += sessions_of(pool, rng, count, rise=rise)
    sessions += sessions_of(pool, rng, first.more_sessions, rise=rise)
    return measurement(FAILED_EDITS, sessions).conclusion, len(sessions)
