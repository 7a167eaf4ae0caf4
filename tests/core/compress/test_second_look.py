import json

import pytest

from headroom_core.wire.call import Call
from tests.core.compress.support import (
    Conversation,
    bash,
    numbered,
    read,
    records,
    shorten,
    source,
)

FILE = numbered(source(40))


def test_a_call_repeated_at_once_gets_the_whole_result():
    conversation = Conversation()
    assert conversation.send(bash("make"), records(300)).lossy
    again = Call("2", "Bash", {"command": "make", "description": "Once more"})
    assert conversation.send(again, records(300)).reason == "repeated call"


def test_a_call_repeated_later_is_shortened():
    conversation = Conversation()
    conversation.send(bash("make"), records(300))
    conversation.send(bash("true"), "")
    assert conversation.send(bash("make"), records(300)).view


@pytest.mark.parametrize(
    ("call", "answer", "is_error", "reason"),
    [
        (Call("1", "Edit", {"file_path": "/src/a.py"}), "No such text.", True, "reread after failed edit"),
        (Call("1", "apply_patch", "*** Update File: a.py\n"), "verification failed", False, "reread after failed edit"),
        (Call("1", "Edit", {"file_path": "/src/a.py"}), "Done.", False, ""),
        (Call("1", "Edit", {"file_path": "/src/b.py"}), "No such text.", True, ""),
    ],
)
def test_a_reread_is_whole_only_after_a_failed_edit_of_that_file(call, answer, is_error, reason):
    conversation = Conversation()
    conversation.send(read("/src/a.py"), FILE)
    conversation.send(call, answer, is_error)
    assert conversation.send(read("/src/a.py"), FILE).reason == reason


def test_a_call_repeated_after_a_lossless_view_gets_the_whole_result():
    text = json.dumps([{"id": n, "state": "open"} for n in range(30)], indent=4)
    conversation = Conversation()
    first = conversation.send(bash("./export"), text)
    assert first.view and not first.lossy
    assert conversation.send(bash("./export"), text).reason == "repeated call"


def test_a_poll_is_not_a_repeated_call():
    conversation = Conversation()
    poll = Call("1", "wait", {"cell_id": "7"})
    assert conversation.send(poll, records(300)).lossy
    assert conversation.send(poll, records(400)).lossy


@pytest.mark.parametrize(
    "call",
    [
        read("build.log", offset=100, limit=300),
        bash("sed -n 100,400p build.log"),
        bash("tail -300 /var/log/syslog"),
        bash("cat build.log | head -300"),
        bash("make > out.txt 2>&1; tail -300 out.txt"),
        bash("gh run view --log | tail -300"),
        bash("make | sed -n '100,400p'"),
        bash("make | head -400 | tail -300"),
        bash("Get-Content build.log -Tail 300"),
    ],
)
def test_a_range_of_a_log_that_the_agent_chose_is_whole(call):
    assert shorten(records(300), call).reason == "chosen range"
