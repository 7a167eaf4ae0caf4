import json

from headroom_core.compress.context import Seen
from headroom_core.wire.call import Call
from tests.core.compress.support import Conversation, bash, numbered, read, script, source, view

VERSIONS = [numbered(source(20, f"v{n}")) for n in range(4)]


def test_of_calls_with_one_label_each_is_named_without_counting():
    history = [Seen(f"key{n}", read("a.py"), text, n) for n, text in enumerate(VERSIONS)]
    views = [view(text, read("a.py"), history=history, turn=9) for text in VERSIONS]
    assert views[0].endswith("same as in the first Read a.py above]")
    assert views[1].endswith("same as in an earlier Read a.py above]")
    assert views[3].endswith("same as in the previous Read a.py above]")


def test_an_earlier_call_is_anchored_on_a_line_that_none_of_its_namesakes_shows():
    lines = source(20, "v1")
    texts = [VERSIONS[0], numbered(lines), VERSIONS[2], numbered([*lines[:2], *source(18, "other")])]
    history = [Seen(f"key{n}", read("a.py"), text, n) for n, text in enumerate(texts)]
    shown = view(texts[1], read("a.py"), history=history, turn=9)
    assert shown == f"{numbered(lines[:3])}\n[lines 4-20 not repeated: same as in an earlier Read a.py above]"


def test_a_patch_that_a_script_holds_as_a_string_is_a_source():
    added = "\n".join(f'+{line} + "{n}"' for n, line in enumerate(source(20)))
    patch = json.dumps(f"*** Begin Patch\n*** Update File: a.py\n@@\n{added}\n*** End Patch")
    conversation = Conversation()
    conversation.send(Call("1", "exec", f"const patch = {patch};\ntext(await tools.apply_patch(patch))"), "{}")
    outcome = conversation.send(script("git diff"), f"diff --git a/a.py b/a.py\n@@ -0,0 +1,20 @@\n{added}")
    note = "[18 added lines not repeated: same as between these two lines in your input in exec a.py above]"
    assert outcome.view.split("\n")[2:] == [added.split("\n")[0], note, added.split("\n")[-1]]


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
