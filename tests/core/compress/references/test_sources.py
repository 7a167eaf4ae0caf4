from headroom_core.compress.context import Seen
from tests.core.compress.support import Conversation, bash, numbered, read, script, source, view

VERSIONS = [numbered(source(20, f"v{n}")) for n in range(4)]


def test_of_calls_with_one_label_the_first_and_the_previous_have_a_name():
    history = [Seen(f"key{n}", read("a.py"), text, n) for n, text in enumerate(VERSIONS)]
    views = [view(text, read("a.py"), history=history, turn=9) for text in VERSIONS]
    assert views[0].endswith("same as in the first Read a.py above]")
    assert views[1:3] == VERSIONS[1:3]
    assert views[3].endswith("same as in the previous Read a.py above]")


def test_the_blocks_of_one_result_are_one_call():
    call = script("nl a.py")
    history = [Seen("head", call, "Script completed\nOutput:\n", 1), Seen("body", call, VERSIONS[0], 1)]
    assert view(VERSIONS[0], read("a.py"), history=history, turn=9).endswith("same as in `nl a.py` above]")


def test_a_view_draws_on_the_three_calls_that_show_most_of_it():
    files = ["\n".join(source(size, f"file{size}")) for size in (40, 10, 30, 12, 20)]
    conversation = Conversation()
    for n, text in enumerate(files):
        conversation.send(bash(f"cat {n}.py"), text)
    outcome = conversation.send(bash("cat *.py"), "\n".join(files))
    assert outcome.targets == ("key0", "key2", "key4")
    assert files[1] in outcome.view and files[3] in outcome.view
