"""Each kind of content, token counting included, and whether ten times the input takes ten times as long."""

from headroom_core.compress import tokens
from headroom_core.compress.context import Context, Seen
from headroom_core.compress.gates import Compressor
from headroom_core.wire.call import Call
from tests.bench import inputs
from tests.bench.measure import timings_ms

SIZES = {"3 KB": 3_000, "30 KB": 30_000, "300 KB": 300_000, "3 MB": 3_000_000}
MOST_GROWTH = 14
"""About twelve, and some noise."""


def run(home, results):
    tokens.load()
    cases = [(name, command, make, {}) for name, (command, make) in inputs.KINDS.items()]
    cases += [("source, seen before", "cat a.py", inputs.source, {"seen": True})]
    cases += [("source, outlined", "cat a.py", inputs.source, {"profile": "aggressive"})]
    cases += [(name, "make", make, {}) for name, make in inputs.HOSTILE.items()]
    results.table("Shortening one result, ms (best of three)", "", *SIZES)
    for name, command, make, options in cases:
        times = [_time(make(size), command, **options) for size in SIZES.values()]
        results.row(name, *times)
        results.at_most(f"the growth of {name} from 300 KB to 3 MB", times[-1] / times[-2], MOST_GROWTH)
        if name == "log":
            results.at_most("a 3 MB log, in ms,", times[-1], 1000)


def _time(text, command, profile="default", seen=False):
    call = Call("2", "Bash", {"command": command})

    def shorten():
        history = [Seen("1", Call("1", "Read", {"file_path": "a.py"}), text, 1)] * seen
        outcome = Compressor().shorten(text, Context(call, turn=5, history=history, profile=profile))
        assert outcome.reason != "compressor failed"

    return min(timings_ms(shorten, 3))
