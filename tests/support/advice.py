"""Advice on the transcripts in a home folder, worked out in this process."""

from headroom_core.settings import Settings
from headroom_mitm.advice.evidence import Evidence
from headroom_mitm.advice.review import review
from headroom_mitm.recordings import files


def evidence_in(home, records=(), since=0.0, prices=None):
    evidence = Evidence(prices or Settings().prices, since)
    evidence.add_records(records)
    evidence.add_transcripts(files.sessions_in([home]))
    assert not evidence.failures
    return evidence


def review_of(home, **options):
    return review(evidence_in(home, **options).habits.values(), Settings())


def advice_in(home, **options):
    """Each item by its setting."""
    return {item.proposal.setting: item for item in review_of(home, **options).advice}


def timelines_in(folder, **options):
    return [timeline for habits in evidence_in(folder, **options).habits.values() for timeline in habits.timelines]
