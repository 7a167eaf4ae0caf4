"""Each kind of content, token counting included, and whether ten times the input takes ten times as long."""

import json
from itertools import count

from headroom_core.compress import tokens
from headroom_core.compress.context import Context, Seen
from headroom_core.compress.gates import MAX_CHARS, Compressor
from headroom_core.wire.call import Call
from tests.bench import inputs
from tests.bench.measure import timings_ms

SIZES = {"1.8 KB": 1_800, "18 KB": 18_000, "180 KB": 180_000, "1.8 MB": 1_800_000, "10 MB": 10_000_000}
"""The last is oversized, and the one before it nearly so."""
MOST_GROWTH = 14
"""About twelve, and some noise."""
NOISE_MS = 5
"""A time below this is too short to judge growth by."""
TIME_BUDGET_MS = 2_000
HISTORIES = (0, 100, 400)


def screens(size):
    states = (f"Every 2.0s: jobs\n\n{inputs.table(2_000)}\nupdated after {n} s" for n in count())
    return inputs.filled(size, states)


def escaped(size):
    return json.dumps({"chunk_id": "5e1f", "exit_code": 1, "output": inputs.log(size)})


def run(home, results):
    tokens.load()
    cases = [(name, command, make, {}) for name, (command, make) in inputs.KINDS.items()]
    cases += [("redrawn screen", "watch jobs", screens, {})]
    cases += [("log, escaped", "make", escaped, {})]
    cases += [("source, seen before", "cat a.py", inputs.source, {"seen": True})]
    cases += [("source, outlined", "cat a.py", inputs.source, {"profile": "aggressive"})]
    cases += [(name, "make", make, {}) for name, make in inputs.HOSTILE.items()]
    results.table("Shortening one result, ms (best of three)", "", *SIZES)
    for name, command, make, options in cases:
        times = [_time(make(size), command, **options) for size in SIZES.values()]
        results.row(name, *times)
        results.at_most(f"the growth of {name} from 180 KB to 1.8 MB", times[3] / max(times[2], NOISE_MS), MOST_GROWTH)
        results.at_most(f"10 MB of {name}, in ms,", times[4], TIME_BUDGET_MS)
        if name == "log":
            results.at_most("a 1.8 MB log, in ms,", times[3], 1000)
    results.at_most("a result past the limit, in ms,", _time(inputs.records(2 * MAX_CHARS), "curl api"), 1)

    results.table("Shortening a 4 KB read after so many others, ms (best of three)", "", *map(str, HISTORIES))
    results.row("read", *map(_time_after, HISTORIES))


def _time(text, command, profile="default", seen=False):
    call = Call("2", "Bash", {"command": command})

    def shorten():
        history = [Seen("1", Call("1", "Read", {"file_path": "a.py"}), text, 1)] * seen
        outcome = Compressor().shorten(text, Context(call, turn=5, history=history, profile=profile))
        assert outcome.reason != "compressor failed"

    return min(timings_ms(shorten, 3))


def _time_after(results):
    """The best of three leaves out the indexing of the history, which a conversation does as it grows."""
    lines = inputs.source(2_000 * results + 4_000).split("\n")
    texts = ["\n".join(lines[start : start + 40]) for start in range(0, 40 * results, 40)]
    history = [Seen(str(n), Call(str(n), "Read", {"file_path": f"{n}.py"}), text, n) for n, text in enumerate(texts)]
    context = Context(Call("new", "Read", {"file_path": "new.py"}), turn=results + 1, history=history)
    text = inputs.source(4_000, seed=1)
    return min(timings_ms(lambda: Compressor().shorten(text, context), 3))
