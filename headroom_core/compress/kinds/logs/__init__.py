"""Logs of any tool. Recognised noise and repetition go; failures with their context, totals and unknown lines stay."""

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.kinds.base import Kind
from headroom_core.compress.kinds.logs.finding import find, find_huge, find_pasted
from headroom_core.compress.kinds.logs.view import abridge, pins

KIND = Kind(CompressorName.LOG, find, abridge=abridge, pins=pins)
HUGE = Kind(CompressorName.LOG, find_huge, abridge=abridge, pins=pins)
PASTED = Kind(CompressorName.LOG, find_pasted, abridge=abridge)

__all__ = ["HUGE", "KIND", "PASTED", "abridge"]
