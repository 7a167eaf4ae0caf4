"""Results of megabytes, which fit no model's window, and which the usual compressors would take seconds to read.

They are searched in bulk for what may matter, and only that is read closely.
"""

from headroom_core.compress.codes import CompressorName
from headroom_core.compress.kinds.base import TextRun
from headroom_core.compress.oversized import pruning, skimming

_BUDGET_CHARS = 40_000


def abridge(run: TextRun, outputs: int) -> tuple[CompressorName, str]:
    """Returns the compressor and the view for one of a result's outputs, which share a budget."""
    budget = _BUDGET_CHARS // outputs
    if len(run.text) <= budget:
        return CompressorName.LOG, run.text
    view = pruning.abridge(run, budget)
    if view is not None:
        return CompressorName.JSON, view
    return CompressorName.LOG, skimming.abridge(run, budget)
