import pytest

from headroom_core.wire.call import Call
from tests.core.compress.support import Conversation, bash, numbered, read, records, source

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
