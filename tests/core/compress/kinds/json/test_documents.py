import json
import random

import pytest

from headroom_core.compress.kinds.json import documents
from headroom_core.wire.call import Call
from tests.core.compress.support import bash, read, run_of, shorten, unfolded_json, view

API = bash("gh api items")


def random_value(rng, depth):
    choice = rng.randrange(4) if depth else 0
    if choice == 0:
        return rng.choice([None, True, 7, -0.5, "", 'a "b" \\ ]},', "語\n", [], {}])
    if choice == 1:
        return {key: random_value(rng, depth - 1) for key in rng.sample("abcde", 3)}
    if choice == 2:
        return [random_value(rng, depth - 1) for _ in range(4)]
    return [{"id": n, "kind": "x", rng.choice("vvvvw"): random_value(rng, depth - 1)} for n in range(5)]


@pytest.mark.parametrize("seed", range(60))
def test_the_lossless_form_rebuilds_the_document(seed):
    rng = random.Random(seed)
    document = {"data": random_value(rng, 3)}
    text = json.dumps(document, indent=rng.choice([None, 2, "\t"]), ensure_ascii=seed % 2)
    assert unfolded_json(json.loads(documents.tidy(run_of(text, API)))) == document


def test_values_keep_their_spelling():
    rows = ",\n".join(f'  {{"price": 1.10, "id": 1234567890123456789{n}, "name": "\\u00e9{n}"}}' for n in range(10))
    shown = view(f"[\n{rows}\n]", API)
    table = '{"$each":{"price":1.10},"$columns":["id","name"],"$rows":[[12345678901234567890,"\\u00e90"]'
    assert shown.replace(documents.NOTE + ",", "").startswith(table)


def test_a_key_that_comes_twice_is_left_alone():
    text = "{\n" + '  "a": 1,\n' * 90 + '  "b": 2\n}'
    assert documents.tidy(run_of(text, API)) == text


def test_json_lines_and_json_in_a_string():
    rows = [{"number": n, "title": f"Issue {n}", "state": "open"} for n in range(20)]
    assert unfolded_json(json.loads(view("\n".join(map(json.dumps, rows)), API))) == rows
    block = json.dumps({"type": "text", "text": json.dumps(rows, indent=2)})
    assert unfolded_json(json.loads(view(block, Call("1", "mcp__issues__read", {}))))["text"]["$json"] == rows


def test_a_json_file_that_was_read_is_source():
    assert shorten(json.dumps({f"key{n}": n for n in range(90)}, indent=2), read("package.json")).view is None


def test_json_that_only_lost_its_layout_has_the_marker():
    document = {f"key{n}": {"a": n, "b": [1, 2, n]} for n in range(20)}
    text = json.dumps(document, indent=4)
    assert json.loads(view(text, bash("python fmt.py"))) == document
    assert shorten(text, bash("python fmt.py")).lossy
    assert shorten(text, bash("python fmt.py"), profile="lossless").view is None


@pytest.mark.parametrize("wrap", [list, lambda rows: {"open": rows, "closed": rows[::-1]}, json.dumps])
def test_a_view_says_once_that_the_program_did_not_print_it(wrap):
    rows = [{"number": n, "title": f"Issue {n}", "state": "open"} for n in range(30)]
    assert view(json.dumps(wrap(rows)), API).count(documents.NOTE) == 1


def test_a_line_that_is_one_escaped_document_keeps_every_value():
    rows = [{"name": f"service-{n}", "image": f"shop/api:{n}", "replicas": n % 5} for n in range(300)]
    shown = view("Invoking\n" + json.dumps(json.dumps(rows)), bash("./invoke"))
    assert unfolded_json(json.loads(shown.removeprefix("Invoking\n")))["$json"] == rows


def test_json_that_has_keys_like_ours_is_not_folded():
    document = [{"$rows": n, "title": f"Issue {n}"} for n in range(30)]
    assert json.loads(view(json.dumps(document, indent=4), API)) == document


def test_values_that_were_cut_are_not_said_to_be_shared():
    rows = [{"id": n, "data": "QUJD" * 300 + f"{n}AAA" + "QUJD" * 300} for n in range(4)]
    assert "$each" not in view(json.dumps(rows), API)
