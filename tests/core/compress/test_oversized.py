import json
import re

import pytest

from headroom_core.compress.gates import OVERSIZED_CHARS
from tests.core.compress.support import GAP, Conversation, bash, chatter, records, refilled, shorten, view

FAILURE = "ERROR worker-0 handled request 31000"
LOG = f"{records(50_000, errors=(31_000,))}\nProcess completed with exit code 1."
ROWS = [{"id": n, "name": f"item {n}", "error": None, "status": "ok"} for n in range(40_000)]
ROWS[22_222]["status"] = "failed"


@pytest.mark.parametrize("head", ["", "Exit code 1\n"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_log_keeps_its_failure_and_its_end_and_has_true_gaps(head, line_end):
    text = head + LOG.replace("\n", line_end)
    assert len(text) > OVERSIZED_CHARS
    shown = view(text, bash("gh run view --log"))
    assert FAILURE in shown and shown.endswith("exit code 1.") and len(shown) < 16_000
    assert list(refilled(shown, text)) == text.split("\n")


def test_a_failure_is_found_among_passing_tests_that_speak_of_errors():
    lines = [f"tests/test_errors.py::test_failure_mode[{n:x}] PASSED" for n in range(60_000)]
    lines[30_000] = "tests/test_cart.py::test_total FAILED"
    assert lines[30_000] in view("\n".join(lines), bash("pytest -v"))


def test_a_lone_line_that_is_unlike_the_others_is_found():
    assert "config reloaded" in view(LOG.replace("request 9000\n", "request 9000\nconfig reloaded\n"), bash("./serve"))


def test_a_repeated_call_gets_a_view_too():
    conversation = Conversation()
    assert all(conversation.send(bash("gh run view --log"), LOG).view for _ in range(2))


@pytest.mark.parametrize(("command", "profile"), [("cat a.py", "default"), ("rg a", "default"), ("make", "lossless")])
def test_what_may_not_be_cut_goes_out_whole(command, profile):
    assert shorten(LOG, bash(command), profile=profile).reason == "too large"


@pytest.mark.parametrize("is_escaped", [False, True])
def test_json_still_parses_and_accounts_for_every_item(is_escaped):
    text = json.dumps({"total": 1.5, "items": ROWS, "next": None})
    document = json.loads(view(json.dumps(text) if is_escaped else text, bash("curl api")))
    if is_escaped:
        document = json.loads(document)
    assert list(document) == ["total", "items", "next"] and ROWS[22_222] in document["items"]
    refilled_rows = []
    for item in document["items"]:
        gap = isinstance(item, str) and re.match(r"\[view omits items (\d+)-(\d+) of 40000", item)
        refilled_rows += ROWS[int(gap[1]) - 1 : int(gap[2])] if gap else [item]
    assert refilled_rows == ROWS and len(document["items"]) < 500


def test_a_log_in_a_json_string_is_shortened_there():
    document = json.loads(view(json.dumps({"job": 7, "log": LOG}), bash("./job")))
    assert document["job"] == 7 and FAILURE in document["log"] and len(document["log"]) < 16_000


@pytest.mark.parametrize("text", ["\n" * 2_100_000, "語" * 2_100_000, "[" * 2_100_000, json.dumps(ROWS)[:-9]], ids=len)
def test_any_text_gets_a_view_that_fits(text):
    assert len(shorten(text, bash("./a")).view) < 20_000


def test_a_large_object_says_which_members_are_missing():
    document = json.loads(view(json.dumps({row["name"]: row for row in ROWS}), bash("curl api")))
    assert document["item 22222"] == ROWS[22_222]
    assert "[view omits members 22224-39997 of 40000, in line 1; original intact]" in document


def test_a_gap_says_so_if_it_hides_failures_that_were_only_skimmed():
    lines = ["ERROR no disk" if n % 2_000 == 1_000 else f"[INFO] request {n} {'.' * 40}" for n in range(50_000)]
    lines[:8_000] = [line.removeprefix("[INFO] ") for line in chatter(8_000)]
    lines[:4_000:20] = [f"ERROR {line}" for line in lines[:4_000:20]]
    lines[20_000:20_200] = chatter(200, seed=1)
    lines[20_100] = "Process completed with exit code 1."
    shown = view("\n".join(lines), bash("./serve")).split("\n")
    assert lines[20_100] in shown
    gaps = filter(None, map(GAP.fullmatch, shown))
    hiding = [gap[0] for gap in gaps if "ERROR no disk" in lines[int(gap[1]) - 1 : int(gap[2] or gap[1])]]
    assert hiding and all("including failures" in note for note in hiding)
