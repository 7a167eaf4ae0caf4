import json

from tests.core.compress.support import (
    bash,
    view,
)

ROWS = [{"id": n, "title": f"Issue  number {n}", "labels": ["a", "b"], "user": {"id": 1.10}} for n in range(60)]


def test_json_that_was_cut_loses_only_its_layout():
    text = json.dumps(ROWS, indent=4)
    text = text[:4_000] + "…900 tokens truncated…" + text[-4_000:]
    shown = view(text, bash("gh api issues"))
    assert len(shown) < 0.6 * len(text) and '"title":"Issue  number 3"' in shown
    assert "".join(shown.split()) == "".join(text.split())


def test_an_answer_on_one_line_that_was_cut_is_not_taken_for_a_blob():
    text = json.dumps(ROWS)[:-50]
    assert view(text, bash("gh api issues")) == text


def test_a_part_of_a_json_file_is_source():
    text = json.dumps(ROWS, indent=4)[:-50]
    assert view(text, bash("head -900 issues.json")) == text
