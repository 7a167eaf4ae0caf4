"""Made-up tool output."""

import json
import random


def build_log(seed=0, lines=200):
    """Mostly passing tests, so it gets a view with a marker."""
    failing = random.Random(seed).randrange(lines)
    tests = (
        f"tests/test_größe_{seed}.py::test_case[{n}] {'FAILED' if n == failing else 'PASSED'}" for n in range(lines)
    )
    return "\n".join([*tests, f"===== 1 failed, {lines - 1} passed in 1.{seed}s ====="])


def source(seed=0, functions=40):
    """Nothing in it can be shortened, unless it has been seen before."""
    rng = random.Random(seed)
    names = [f"{rng.getrandbits(40):x}" for _ in range(functions)]
    return "\n".join(f"def step_{name}(value):\n    return scale_{name}(value) + {rng.random()}\n" for name in names)


def records(seed=0, rows=30):
    """It gets a lossless view."""
    return json.dumps([{"id": seed * 1000 + n, "state": "open", "title": f"Item {n}"} for n in range(rows)], indent=4)
