import pytest

from headroom_core.wire.call import Call
from tests.core.compress.support import Conversation, bash, numbered, read, records, script

LOOKS_LIKE_A_LOG = records(300)


@pytest.mark.parametrize(("command", "is_shortened"), [("make", True), ("cat sample.py", False)])
def test_a_saved_result_is_treated_as_the_call_that_made_it(command, is_shortened):
    path = "/home/dev/tool-results/b7.txt"
    conversation = Conversation()
    conversation.send(bash(command), f"<persisted-output>\nOutput too large (40KB). Full output saved to: {path}\n")
    assert conversation.send(read(path), numbered(LOOKS_LIKE_A_LOG.split("\n"))).lossy == is_shortened


POLL = Call("1", "exec", 'text(await tools.write_stdin({session_id: 4711, chars: ""}))')


@pytest.mark.parametrize(("command", "is_shortened"), [("make", True), ("sleep 60; cat sample.py", False)])
@pytest.mark.parametrize(
    ("steps", "poll"),
    [
        (["Script running with cell ID 7\nOutput:\n"], Call("1", "wait", {"cell_id": "7"})),
        (["Process running with session ID 4711\nOutput:\n"], Call("1", "write_stdin", {"session_id": 4711})),
        (['{"session_id":4711,"output":""}', '{"session_id":4711,"output":""}'], POLL),
        (['{"session_id":4711,"output":""}', "Script running with cell ID 8"], Call("1", "wait", {"cell_id": "8"})),
        (["Command running in background with ID: b7x"], Call("1", "TaskOutput", {"task_id": "b7x"})),
    ],
)
def test_a_poll_is_treated_as_the_command_that_started_its_job(command, is_shortened, steps, poll):
    conversation = Conversation()
    conversation.send(script(command), steps[0])
    for text in steps[1:]:
        conversation.send(POLL, text)
    assert conversation.send(poll, LOOKS_LIKE_A_LOG).lossy == is_shortened
