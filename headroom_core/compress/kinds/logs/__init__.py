"""Logs of any tool. Recognised noise and repetition go; failures with their context, totals and unknown lines stay."""

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.kinds import labels, search
from headroom_core.compress.kinds.base import Kind, TextRun
from headroom_core.compress.kinds.logs import hits
from headroom_core.compress.kinds.logs.finding import find, find_huge, find_pasted
from headroom_core.compress.kinds.logs.view import abridge, pins


def _abridged_and_folded(run: TextRun) -> str:
    return labels.fold(abridge(run))


KIND = Kind(CompressorName.LOG, find, labels.tidy, _abridged_and_folded, pins)
HUGE = Kind(CompressorName.LOG, find_huge, abridge=abridge, pins=pins)
HITS = Kind(CompressorName.LOG, hits.find, abridge=hits.abridge, pins=search.pins)
PASTED = Kind(CompressorName.LOG, find_pasted, abridge=abridge)

__all__ = ["HITS", "HUGE", "KIND", "PASTED", "abridge"]
