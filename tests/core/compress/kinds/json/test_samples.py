import json
import re

import pytest

from tests.core.compress.support import (
    bash,
    unfolded_json,
    view,
)

API = bash("gh api items")


def test_a_sample_keeps_the_rows_that_matter_and_counts_the_rest():
    rows = [{"id": n, "user": f"user{n}", "status": "ok", "ms": 100 + n % 7, "zone": "eu"} for n in range(2_000)]
    rows[300]["status"] = "failed"
    rows[600]["ms"] = 9_000
    rows[900]["zone"] = "us"
    rows[1200]["note"] = "moved"
    shown = unfolded_json(json.loads(view(json.dumps(rows), API, request="What happened to user1500?")))
    assert {0, 300, 600, 900, 1200, 1500, 1999} <= {row["id"] for row in shown if isinstance(row, dict)}
    refilled = []
    for row in shown:
        gap = isinstance(row, str) and re.search(r"items (\d+)-(\d+) of 2000", row)
        refilled += rows[int(gap[1]) - 1 : int(gap[2])] if gap else [row]
    assert len(shown) < 40 and refilled == rows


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


@pytest.mark.parametrize("command", ["jq . items.json", "cat items.jsonl", "python -m json.tool items.json"])
def test_a_file_is_never_sampled(command):
    text = "\n".join(json.dumps({"id": n, "name": f"the item with number {n}"}) for n in range(900))
    assert view(text, bash(command)) == text


@pytest.mark.parametrize("command", ["tofu plan -json", "sqlite3 -json shop.db 'select * from items'"])
def test_an_answer_keeps_every_row(command):
    rows = [{"id": n, "name": f"the item with number {n}"} for n in range(900)]
    assert unfolded_json(json.loads(view(json.dumps(rows), bash(command)))) == rows


@pytest.mark.parametrize(
    "change", [lambda row, n: row | {"owner": f"user-{n}"}, lambda row, n: row | {"owner": {"team": [n]}}]
)
def test_what_the_rows_shown_share_is_true_of_every_row(change):
    rows = [{"id": n, "title": "Tidy the help text " * 6, "state": "open", "owner": None} for n in range(300)]
    rows[100:200] = [change(row, n) for n, row in enumerate(rows[100:200])]
    table = json.loads(view(json.dumps(rows), bash("gh api issues")))
    assert len(table["$rows"]) < 50 and "state" in table["$each"]
    assert all(table["$each"].items() <= row.items() for row in rows)


def test_a_large_array_in_a_string_is_sampled():
    rows = [{"id": n, "title": f"Issue {n}", "state": "failed" if n == 900 else "open"} for n in range(2_000)]
    table = json.loads(view(json.dumps(json.dumps(rows)), bash("./invoke")))["$json"]
    assert [900, "Issue 900", "failed"] in table["$rows"] and len(table["$rows"]) < 50
