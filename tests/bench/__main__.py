"""`scripts/bench [NAME...]`. Prints Markdown tables, and exits with 1 if a target is missed."""

import sys
import tempfile
from pathlib import Path

from tests.bench import advice, audits, background, commands, compressors, reports, soak, stores, team, trims, wires
from tests.bench.measure import Results

MODULES = (wires, trims, compressors, stores, commands, background, reports, advice, audits, soak, team)
BENCHMARKS = {module.__name__.rpartition(".")[2]: module for module in MODULES}

names = sys.argv[1:] or [name for name in BENCHMARKS if name not in ("soak", "team")]
if not set(names) <= set(BENCHMARKS):
    sys.exit(f"The benchmarks are: {', '.join(BENCHMARKS)}.")
results = Results()
for name in names:
    with tempfile.TemporaryDirectory() as home:
        BENCHMARKS[name].run(Path(home), results)
print("\n".join(["", *results.missed]) if results.missed else "\nEvery target is met.")
sys.exit(bool(results.missed))
