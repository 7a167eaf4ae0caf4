"""`scripts/walk COUNT [FIRST_SEED]`. Prints each walk that fails and what happened in all; exits with 1 if any did."""

import sys
from collections import Counter

from tests.walk.events import walk
from tests.walk.promises import Broken

count = int(sys.argv[1])
first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
totals = Counter()
widest_gap = 0.0
for seed in range(first, first + count):
    try:
        tally, gap = walk(seed)
        totals += tally
        widest_gap = max(widest_gap, gap)
    except Broken as broken:
        totals["failed walks"] += 1
        print(f"{seed}: {broken}", flush=True)
for name, total in sorted(totals.items()):
    print(f"{total:9,} {name}")
print(f"In the walks that passed, `stats` was at most {widest_gap:.2f} points from the true saving.")
sys.exit(bool(totals["failed walks"]))
