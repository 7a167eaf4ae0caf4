import random
import re

import pytest

from headroom_core.wire.call import Call
from tests.core.compress.reader import Reader
from tests.core.compress.support import Conversation, bash, numbered, read, shorten, source

LINES = source(60)


@pytest.mark.parametrize("seed", range(40))
def test_every_result_can_be_rebuilt_from_the_views(seed):
    rng = random.Random(seed)
    conversation = Conversation()
    reader = Reader()
    lines = [*LINES, *LINES[10:30], *source(30, "other")]
    for turn in range(8):
        lines.insert(rng.randrange(len(lines)), rng.choice(["", "}", f"edited_{turn}()"]))
        start = rng.randrange(40)
        part = lines[start : start + rng.randrange(30, 90)]
        added = "\n".join(["diff --git a/a b/b", "@@ -0,0 +1 @@", *("+" + line for line in part)])
        command, text = rng.choice([("nl", numbered(part, start + 1)), ("cat", "\n".join(part)), ("git diff", added)])
        call = bash(f"{command} {rng.choice('ab')}.py")
        assert reader.read(call, conversation.send(call, text).view or text) == text
    assert reader.notes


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
    assert conversation.send(read("a.py"), numbered(LINES)).view.split("\n") == [
        f"1\t{LINES[0]}",
        "[lines 2-59 not repeated: same as between these two lines in your content in Write a.py above]",
        f"60\t{LINES[59]}",
    ]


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
    conversation = Conversation()
    text = "\n".join(source(40))
    conversation.send(bash("cat a.py"), text)
    assert conversation.send(bash("cat b.py"), text).targets == ("key0",)


def client(timeout):
    return numbered(["class Client:", *source(2), f"timeout = {timeout}", *source(20, f"wait{timeout}")])


def test_an_anchor_tells_which_of_several_numbered_files_is_meant():
    conversation = Conversation()
    conversation.send(bash("nl a.py; nl b.py"), f"{client(5)}\n{client(600)}")
    assert "4\ttimeout = 600\n[lines 5-24 not repeated" in conversation.send(bash("nl c.py"), client(600)).view
    within = shorten("\n".join(map(client, (5, 600, 600))), bash("nl a.py; nl b.py; nl c.py")).view
    assert within.endswith("4\ttimeout = 600\n[lines 5-24 not repeated: same as in this result above]")


@pytest.mark.parametrize("start", ["2026-03-04,", "10:00:00 ", "7\t"])
def test_a_number_that_many_lines_open_with_names_none_of_them(start):
    rows = [start + f"ticket {n} was closed, " * 12 for n in range(9)]
    conversation = Conversation()
    conversation.send(bash("cat tickets.csv"), "\n".join(rows))
    shown = conversation.send(bash("sed -n '1~2p' tickets.csv"), "\n".join(rows[::2])).view or ""
    assert not re.search(r"\[lines? \d", shown)


@pytest.mark.parametrize("start", ["", "2026-03-04,"])
def test_hits_without_numbers_stay_too(start):
    conversation = Conversation()
    text = "\n".join(start + line for line in LINES)
    conversation.send(bash("cat a.py"), text)
    assert conversation.send(bash("grep total a.py"), text).view is None


def test_an_anchor_is_never_blank():
    conversation = Conversation()
    text = "\n".join(["", "}", *LINES])
    conversation.send(bash("cat a.py"), text)
    assert conversation.send(bash("cat b.py"), text).view.startswith(f"\n}}\n{LINES[0]}\n[58 lines")


def test_an_anchor_is_a_line_that_shows_only_once():
    opening = ["def total(items):", "    check(items)"]
    first = [*opening, *source(20, "net"), "    return total"]
    second = [*opening, *source(20, "gross"), "    return total"]
    conversation = Conversation()
    conversation.send(bash("cat a.py"), "\n".join([*first, "", *second]))
    shown = conversation.send(bash("cat b.py"), "\n".join(second)).view.split("\n")
    assert shown[:3] + shown[4:] == second[:3] + second[-2:]


@pytest.mark.parametrize(("shared", "is_referred_to"), [(8, False), (12, True)])
def test_a_few_lines_are_shown_again(shared, is_referred_to):
    conversation = Conversation()
    conversation.send(bash("cat a.py"), "\n".join(LINES))
    outcome = conversation.send(bash("cat b.py"), "\n".join([*LINES[:shared], *source(20, "other")]))
    assert ("not repeated" in (outcome.view or "")) == is_referred_to
