import random
import re

import pytest

from headroom_core.compress.kinds import search
from headroom_core.wire.call import Call
from tests.core.compress.support import bash, random_paths, run_of, unfolded_paths, view

RG = bash("rg -n -C1 total")


def ungrouped(shown):
    heading = ""
    for line in unfolded_paths(shown):
        if row := re.match(r"\d+([:-])|:", line):
            yield heading + (row[1] or "") + line
        elif line.endswith(".py"):
            heading = line
        else:
            yield line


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


@pytest.mark.parametrize("call", [bash("grep -n -C1 TIMEOUT"), Call("1", "Grep", {"pattern": "TIMEOUT"})])
def test_hits_stay_apart_where_one_path_ends_in_the_other(call):
    files = ["config/settings.py", "/srv/prod/config/settings.py"]
    lines = [f"{file}{sign}{n}{sign}TIMEOUT_{n} = 1" for file in files for n, sign in enumerate("-:-" * 6, 1)]
    assert list(ungrouped(view("\n".join(lines), call))) == lines


@pytest.mark.parametrize(("root", "file"), [("/srv/shop/", "src/cart.py"), ("D:\\shop\\", "src\\cart.py")])
def test_claude_code_s_two_spellings_of_a_path_share_a_heading(root, file):
    text = f"{root}{file}-1-a\n{file}:2:total\n{root}{file}-3-b"
    assert search.tidy(run_of(text, Call("1", "Grep", {"pattern": "total"}))) == f"{root}{file}\n1-a\n2:total\n3-b"
