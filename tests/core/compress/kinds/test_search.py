"""Search output and path lists, which share the folding of paths."""

import random
import re

import pytest

from headroom_core.compress.kinds import listings, search
from tests.core.compress.support import bash, run_of, view

RG = bash("rg -n -C1 total")
ROOTS = ["/home/dev/projects/shop/", "C:\\Users\\dev\\projects\\shop\\", "./packages/größe/", "a-1-b/"]


def unfolded(shown):
    prefix = ""
    for line in shown.split("\n"):
        if note := re.fullmatch(r'\[indented lines start with "(.*)"\]', line):
            prefix = note[1]
        else:
            yield prefix + line[1:] if line.startswith(" ") else line


def ungrouped(shown):
    heading = ""
    for line in unfolded(shown):
        if row := re.match(r"\d+([:-])|:", line):
            yield heading + (row[1] or "") + line
        elif line.endswith(".py"):
            heading = line
        else:
            yield line


def random_paths(rng):
    folders = ["", "src/", "src/checkout/", "src/checkout/payments/providers/", "tests/"]
    paths = [f"{root}{rng.choice(folders)}file_{n}.py" for root in rng.sample(ROOTS, 2) for n in range(20)]
    return sorted(paths) if rng.random() < 0.7 else paths


@pytest.mark.parametrize("seed", range(30))
def test_a_list_of_paths_can_be_rebuilt(seed):
    paths = random_paths(random.Random(seed))
    shown = listings.tidy(run_of("\n".join(paths), bash("find .")))
    assert list(unfolded(shown)) == paths and len(shown) < len("\n".join(paths))


@pytest.mark.parametrize("seed", range(30))
def test_every_hit_keeps_its_path_number_and_text(seed):
    rng = random.Random(seed)
    texts = ["\ttotal = 1", "see b.py:4: here", "x-3-y", "", "  合計 total\r"]
    lines = [
        f"{path}{separator}{number}{separator}{rng.choice(texts)}"
        for path in random_paths(rng)
        for number, separator in enumerate(rng.choice([":", "-:-", "::"]), rng.randrange(1, 99))
    ]
    assert list(ungrouped(view("\n".join(lines), RG))) == lines


def test_hits_without_numbers_keep_their_colon():
    lines = [f"src/checkout/file_{n // 5}.py:import module_{n}" for n in range(30)]
    shown = view("\n".join(lines), bash("rg import"))
    assert list(ungrouped(shown)) == lines and shown.count("file_0.py") == 1


def test_lines_of_one_file_are_not_taken_for_paths():
    text = "\n".join(f"logging.level.com.example.shop: level_{n}" for n in range(30))
    assert view(text, bash("grep level application.yml")) == text


def test_the_hits_of_another_search_are_not_put_under_a_heading():
    assert search.tidy(run_of("a.py:1:x\na.py:2:y\n7:z", RG)) == "a.py\n1:x\n2:y\n\n7:z"


def test_a_minified_hit_keeps_both_ends_and_the_match():
    code = "start();" + "a=b(c);" * 900 + "var total=1;" + "d=e(f);" * 900 + "end();"
    shown = view(f"dist/app.js:1:{code}\nsrc/app.js:3:total", RG)
    assert all(part in shown for part in ("dist/app.js:1:start();", "var total=1;", "end();\nsrc/app.js:3:total"))
    assert len(shown) < 800


def test_a_hit_that_only_looks_like_a_path_keeps_its_text():
    text = "\n".join(f"/api/version/one/customers/orders/page{n}: total" for n in range(40))
    assert view(text, bash("grep total openapi.yaml")) == text
