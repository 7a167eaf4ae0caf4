import random
import re

import pytest

from headroom_core.compress.context import Seen
from headroom_core.wire.call import Call
from tests.core.compress.support import Conversation, bash, numbered, read, shorten, source

NOTE = re.compile(
    r"\[(?:lines? (?P<number>\d+)(?:-(?P<last>\d+))?|(?P<count>\d+) (?P<sign>added |removed |context |)lines?)"
    r" not repeated: same as (?:in|(?:output )?lines? (?P<first>\d+)(?:-\d+)? of) (?P<source>.*) above\]"
)
SIGNS = {"added ": "+", "removed ": "-", "context ": " ", "": ""}
LINES = source(60)


def rebuilt(shown, earlier):
    """Follows the notes as a reader would, from nothing but the views."""
    for line in shown.split("\n"):
        if not (note := NOTE.fullmatch(line)):
            yield line
            continue
        target = (shown if note["source"] == "this view" else earlier[note["source"]]).split("\n")
        by_number = dict(row.split("\t", 1) for row in target if "\t" in row)
        first, number = int(note["first"] or note["number"]), int(note["number"] or 0)
        for n in range(int(note["count"] or int(note["last"] or number) - number + 1)):
            text = by_number[str(first + n)] if by_number else target[first + n - 1]
            is_diff = target[0].startswith("diff")
            yield (f"{number + n}\t" if number else SIGNS[note["sign"]]) + (text[1:] if is_diff else text)


@pytest.mark.parametrize("seed", range(40))
def test_every_result_can_be_rebuilt_from_the_views(seed):
    rng, conversation, views = random.Random(seed), Conversation(), {}
    lines = [*LINES, *LINES[10:30], *source(30, "other")]
    for turn in range(8):
        lines.insert(rng.randrange(len(lines)), rng.choice(["", "}", f"edited_{turn}()"]))
        start = rng.randrange(40)
        part = lines[start : start + rng.randrange(30, 90)]
        added = "\n".join(["diff --git a/a b/b", "@@ -0,0 +1 @@", *("+" + line for line in part)])
        command, text = rng.choice([("nl", numbered(part, start + 1)), ("cat", "\n".join(part)), ("git diff", added)])
        shown = conversation.send(bash(f"{command} f{turn}.py"), text).view or text
        assert "\n".join(rebuilt(shown, views)) == text
        views[f"`{command} f{turn}.py`"] = shown
    assert any(map(NOTE.search, views.values()))


def test_a_reread_shows_what_changed_and_names_its_target():
    conversation = Conversation()
    conversation.send(read("/src/a.py"), numbered(LINES))
    outcome = conversation.send(read("/src/a.py"), numbered([*LINES[:30], "changed()", *LINES[31:]]))
    assert outcome.view.split("\n") == [
        f"1\t{LINES[0]}",
        "[lines 2-30 not repeated: same as in Read a.py above]",
        "31\tchanged()",
        f"32\t{LINES[31]}",
        "[lines 33-60 not repeated: same as in Read a.py above]",
    ]
    assert (outcome.targets, outcome.lossy, outcome.abridged) == (("key0",), False, True)


def test_a_read_can_point_at_what_the_agent_wrote():
    conversation = Conversation()
    conversation.send(Call("1", "Write", {"file_path": "/src/a.py", "content": "\n".join(LINES)}), "Done.")
    assert "same as lines 2-59 of your content in Write a.py" in conversation.send(read("a.py"), numbered(LINES)).view


def test_calls_of_one_name_are_told_apart():
    history = [Seen(f"key{n}", read("a.py"), numbered(source(20, f"v{n}")), n // 2) for n in range(3)]
    views = [shorten(seen.text, read("a.py"), history=history, turn=5).view for seen in history]
    assert "(5 turns ago, result 2 of that name)" in views[1] and "(4 turns ago)" in views[2]


def test_none_is_made_where_the_server_may_clear_its_target():
    conversation = Conversation()
    conversation.send(read("a.py"), numbered(LINES))
    assert conversation.send(read("a.py"), numbered(LINES), may_refer=False).view is None


def test_search_hits_stay_though_the_model_has_read_them():
    conversation = Conversation()
    conversation.send(read("a.py"), numbered(LINES))
    hits = "\n".join(f"{number}:{line}" for number, line in enumerate(LINES, 1))
    assert conversation.send(bash("grep -n total a.py"), hits).view is None


def test_a_failure_stays_in_a_repeated_test_run():
    frames = [f"    at step{n} (/home/dev/shop/src/checkout.js:{n}:9)" for n in range(20)]
    text = "\n".join([*frames[:10], "TypeError: total is not a function", *frames[10:], "1 failed, 3 passed"])
    conversation = Conversation()
    conversation.send(bash("npm test"), text)
    shown = conversation.send(bash("npm test"), text).view
    assert "not repeated" in shown and "TypeError: total" in shown and "1 failed" in shown


def test_the_very_same_text_from_another_call_is_a_repeat():
    conversation, text = Conversation(), "\n".join(source(40))
    conversation.send(bash("cat a.py"), text)
    assert conversation.send(bash("cat b.py"), text).targets == ("key0",)


def client(timeout):
    return numbered(["class Client:", *source(2), f"timeout = {timeout}", *source(20, f"wait{timeout}")])


def test_an_anchor_tells_which_of_several_numbered_files_is_meant():
    conversation = Conversation()
    conversation.send(bash("nl a.py; nl b.py"), f"{client(5)}\n{client(600)}")
    assert "4\ttimeout = 600\n[lines 5-24 not repeated" in conversation.send(bash("nl c.py"), client(600)).view
    within = shorten("\n".join(map(client, (5, 600, 600))), bash("nl a.py; nl b.py; nl c.py")).view
    assert within.endswith("4\ttimeout = 600\n[lines 5-24 not repeated: same as in this view above]")


@pytest.mark.parametrize("start", ["2026-03-04,", "10:00:00 ", "7\t"])
def test_a_number_that_many_lines_open_with_names_none_of_them(start):
    rows, conversation = [start + f"ticket {n} was closed, " * 12 for n in range(9)], Conversation()
    conversation.send(bash("cat tickets.csv"), "\n".join(rows))
    shown = conversation.send(bash("sed -n '1~2p' tickets.csv"), "\n".join(rows[::2])).view or ""
    assert not re.search(r"\[lines? \d", shown)


@pytest.mark.parametrize("start", ["", "2026-03-04,"])
def test_hits_without_numbers_stay_too(start):
    conversation, text = Conversation(), "\n".join(start + line for line in LINES)
    conversation.send(bash("cat a.py"), text)
    assert conversation.send(bash("grep total a.py"), text).view is None


def test_an_anchor_is_never_blank():
    conversation, text = Conversation(), "\n".join(["", "}", *LINES])
    conversation.send(bash("cat a.py"), text)
    assert conversation.send(bash("cat b.py"), text).view.startswith(f"\n}}\n{LINES[0]}\n[58 lines")
