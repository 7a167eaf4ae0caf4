import json
import random
import re

import pytest

from headroom_core.compress.kinds.json import documents as json_runs
from headroom_core.wire.call import Call
from tests.core.compress.support import Conversation, bash, read, run_of, shorten, source, view

API = bash("gh api items")


def unfolded(value):
    if isinstance(value, list):
        return [unfolded(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$rows" in value:
        each, columns = value.get("$each", {}), value["$columns"]
        rows = value["$rows"]
        return unfolded([each | dict(zip(columns, row, strict=True)) if isinstance(row, list) else row for row in rows])
    return {key: unfolded(member) for key, member in value.items()}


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
    assert unfolded(json.loads(json_runs.tidy(run_of(text, API)))) == document


def test_values_keep_their_spelling():
    rows = ",\n".join(f'  {{"price": 1.10, "id": 1234567890123456789{n}, "name": "\\u00e9{n}"}}' for n in range(10))
    shown = view(f"[\n{rows}\n]", API)
    assert shown.startswith(
        '{"$each":{"price":1.10},"$columns":["id","name"],"$rows":[[12345678901234567890,"\\u00e90"]'
    )


def test_a_key_that_comes_twice_is_left_alone():
    text = "{\n" + '  "a": 1,\n' * 90 + '  "b": 2\n}'
    assert json_runs.tidy(run_of(text, API)) == text


def test_json_lines_and_json_in_a_string():
    rows = [{"number": n, "title": f"Issue {n}", "state": "open"} for n in range(20)]
    assert unfolded(json.loads(view("\n".join(map(json.dumps, rows)), API))) == rows
    block = json.dumps({"type": "text", "text": json.dumps(rows, indent=2)})
    assert unfolded(json.loads(view(block, Call("1", "mcp__issues__read", {}))))["text"] == {"$json": rows}


def test_a_json_file_that_was_read_is_source():
    assert shorten(json.dumps({f"key{n}": n for n in range(90)}, indent=2), read("package.json")).view is None


def test_a_sample_keeps_the_rows_that_matter_and_counts_the_rest():
    rows = [{"id": n, "user": f"user{n}", "status": "ok", "ms": 100 + n % 7, "zone": "eu"} for n in range(2_000)]
    rows[300]["status"], rows[600]["ms"], rows[900]["zone"], rows[1200]["note"] = "failed", 9_000, "us", "moved"
    shown = unfolded(json.loads(view(json.dumps(rows), API, request="What happened to user1500?")))
    assert {0, 300, 600, 900, 1200, 1500, 1999} <= {row["id"] for row in shown if isinstance(row, dict)}
    refilled = []
    for row in shown:
        gap = isinstance(row, str) and re.search(r"items (\d+)-(\d+) of 2000", row)
        refilled += rows[int(gap[1]) - 1 : int(gap[2])] if gap else [row]
    assert len(shown) < 40 and refilled == rows


def test_a_blob_is_cut_inside_its_string():
    shown = json.loads(view(json.dumps({"name": "logo", "data": "iVBORw0KGgo" * 900}), API))
    assert shown["name"] == "logo" and "encoded characters in line 1" in shown["data"]


def test_a_repeated_value_points_at_the_first():
    user = {f"field_{n}": f"https://example.org/users/dev/{n}" for n in range(20)}
    conversation = Conversation()
    conversation.send(bash("gh api a"), json.dumps({"id": 1, "user": user}))
    outcome = conversation.send(bash("gh api b"), json.dumps({"id": 2, "user": user}))
    assert outcome.targets == ("key0",)
    assert json.loads(outcome.view)["user"].startswith("[not repeated: same as the first value in `gh api a` above")


@pytest.mark.parametrize("seed", range(10))
def test_repeated_lines_of_a_string_can_be_rebuilt(seed):
    lines = [line + ' # "C:\\new"' for line in source(60)]
    changed = lines.copy()
    changed.insert(random.Random(seed).randrange(60), "added()")
    conversation = Conversation()
    conversation.send(bash("gh api a"), json.dumps({"patch": "\n".join(lines)}))
    shown = json.loads(conversation.send(bash("gh api b"), json.dumps({"patch": "\n".join(changed)})).view)["patch"]
    note = re.compile(r"\[\d+ lines not repeated: same as lines (\d+)-(\d+) of the first string .* above\]")
    assert note.search(shown)
    assert note.sub(lambda found: "\n".join(lines[int(found[1]) - 1 : int(found[2])]), shown) == "\n".join(changed)


@pytest.mark.parametrize(("key", "good", "bad"), [("ok", True, False), ("status", 200, 503), ("exit_code", 0, 2)])
def test_a_sample_keeps_rows_that_failed_without_saying_so(key, good, bad):
    rows = [{"name": f"the nightly check number {n}", key: bad if n % 9 == 4 else good} for n in range(900)]
    shown = view(json.dumps(rows), bash("./checks"))
    assert "[view omits" in shown and all(f'"{row["name"]}"' in shown for row in rows if row[key] == bad)


def test_a_gap_says_whether_it_hides_failures():
    rows = [{"id": n, "state": "failed" if 500 <= n < 1_500 else "done", "note": "x" * 40} for n in range(2_000)]
    gaps = re.findall(r"items (\d+)-(\d+) of 2000( \(including)?", view(json.dumps(rows), bash("./jobs")))
    assert {bool(warns) for *_, warns in gaps} == {True, False}
    assert all(bool(warns) == (int(first) <= 1_500 and int(last) > 500) for first, last, warns in gaps)
