"""Inputs of any size. The source code is the standard library's; the rest is made up."""

import json
import random
import sysconfig
from itertools import count, cycle
from pathlib import Path

FILES = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))


def filled(size, lines):
    taken = []
    for line in lines:
        taken.append(line)
        if (size := size - len(line) - 1) <= 0:
            return "\n".join(taken)
    return "\n".join(taken)


def source_lines(seed):
    for file in cycle(random.Random(seed).sample(FILES, len(FILES))):
        yield from ((file.name, *numbered) for numbered in enumerate(file.read_text("utf-8").split("\n"), 1))


def source(size, seed=0):
    return filled(size, (f"{number:6}\t{line}" for _, number, line in source_lines(seed)))


def search(size, seed=0):
    return filled(size, (f"lib/{name}:{number}:{line}" for name, number, line in source_lines(seed) if "self" in line))


def diff(size, seed=0):
    def lines():
        for name, number, line in source_lines(seed):
            if number == 1:
                yield f"diff --git a/{name} b/{name}\nindex 1a2b3c4..5d6e7f8 100644\n--- a/{name}\n+++ b/{name}"
            if number % 20 == 1:
                yield f"@@ -{number},18 +{number},18 @@"
            yield "        --++        "[number % 20] + line

    return filled(size, lines())


def log(size, seed=0):
    rng = random.Random(seed)
    said = ["INFO Compiling module_{}", "INFO fetched {} objects", "test_case_{} ... ok", "WARN slow query, {} ms"]

    def line(n):
        text = f"ERROR worker {n}: connection refused" if rng.random() < 0.002 else rng.choice(said).format(n)
        return f"2027-01-01T10:{n // 600 % 60:02}:{n // 10 % 60:02}.{rng.randrange(1000):03}Z {text}"

    return filled(size, map(line, count()))


def records(size, seed=0):
    rng = random.Random(seed)
    rows = ({"id": n, "state": rng.choice(["open", "paid"]), "total": rng.random()} for n in range(size // 80))
    return json.dumps(list(rows), indent=2)


def listing(size, seed=0):
    return filled(size, (f"src/package_{n // 200}/part_{n // 15}/module_{n}.py" for n in count(seed)))


def table(size, seed=0):
    return filled(size, (f"{f'service-{n}':30}{'Running':16}{n % 7:<12}{n * 31 % 999}m" for n in count(seed)))


def page(size, seed=0):
    paragraphs = (
        f'<div class="row"><p>{line.strip().replace("<", "")} and so on.</p></div>' for *_, line in source_lines(seed)
    )
    return f"<!doctype html><html><body><nav>Home</nav><article>{filled(size, paragraphs)}</article></body></html>"


def snapshot(size, seed=0):
    return filled(
        size,
        (
            f'  - generic [ref=e{2 * n}]:\n    - link "Item {n}" [ref=e{2 * n + 1}] [cursor=pointer]'
            for n in count(seed)
        ),
    )


# Each with the command that printed it.
KINDS = {
    "source": ("nl -ba a.py", source),
    "search": ("rg -n self", search),
    "diff": ("git diff", diff),
    "log": ("make test", log),
    "JSON": ("curl api/orders", records),
    "paths": ("find src", listing),
    "table": ("kubectl get pods", table),
    "HTML": ("curl docs", page),
    "snapshot": ("browser snapshot", snapshot),
}
HOSTILE = {
    "one long line": lambda size: "ab1," * (size // 4),
    "deep nesting": lambda size: "[" * (size // 2) + "]" * (size // 2),
    "only spaces": lambda size: " " * size,
    "one repeated line": lambda size: "the same line, again\n" * (size // 21),
    "only line breaks": lambda size: "\n" * size,
    "only failures": lambda size: filled(size, (f"ERROR: case {n:x} failed" for n in count())),
}
