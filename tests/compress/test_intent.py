import pytest

from headroom_core.call import Call
from headroom_core.compress.intent import intent_of
from headroom_core.compress.shapes import shape
from tests.compress.support import Conversation, bash, numbered, read, records, view

LOOKS_LIKE_A_LOG = records(300)


@pytest.mark.parametrize(
    "call",
    [
        read("docs/sample.md"),
        Call("1", "read_file", {"absolute_path": r"C:\src\sample.py"}),
        Call("1", "shell", {"command": ["bash", "-lc", "sed -n 1,300p sample.py"]}),
        Call("1", "exec", 'text(await tools.exec_command({cmd: "nl -ba sample.py"}))'),
        Call("1", "exec", "text(somethingElse())"),
        bash("wc -l sample.py && sed -n '1,300p' sample.py"),
        bash("make; head -300 Makefile"),
        bash("git show HEAD~1:src/sample.py"),
        bash("find . -name '*.py' | xargs cat"),
        bash("docker exec app cat /srv/sample.py"),
        bash("python -c \"print(open('sample.py').read())\""),
        bash("gh api repos/a/b/contents/sample.py --jq .content | base64 -d"),
        bash("Get-Content sample.ps1"),
    ],
)
def test_a_file_is_exact_however_it_was_read(call):
    assert view(LOOKS_LIKE_A_LOG, call) == LOOKS_LIKE_A_LOG


@pytest.mark.parametrize(
    "call",
    [
        read("build.log"),
        bash("tail -300 /var/log/syslog"),
        bash("make | tail -300"),
        bash("cat > a <<E\nhead a\nE\nsh a"),
    ],
)
def test_a_program_s_output_is_not_source(call):
    assert "[view omits" in view(LOOKS_LIKE_A_LOG, call)


@pytest.mark.parametrize(
    ("command", "wanted"),
    [("rg -C 20 'Time\\b|out' src", ("time", "out")), ("make | grep -v noise", ()), ("git grep needle", ("needle",))],
)
def test_wanted_words_are_those_of_the_pattern(command, wanted):
    assert intent_of(bash(command)).wanted == wanted


def test_a_label_has_no_folders():
    assert intent_of(bash("cd /srv/app && sed -n 1,9p /srv/app/main.py")).label == "`sed -n 1,9p main.py`"


@pytest.mark.parametrize(("command", "is_shortened"), [("make", True), ("cat sample.py", False)])
def test_a_saved_result_is_treated_as_the_call_that_made_it(command, is_shortened):
    path, conversation = "/home/dev/tool-results/b7.txt", Conversation()
    conversation.send(bash(command), f"<persisted-output>\nOutput too large (40KB). Full output saved to: {path}\n")
    assert conversation.send(read(path), numbered(LOOKS_LIKE_A_LOG.split("\n"))).lossy == is_shortened


def test_a_shape_depends_on_structure_and_not_on_content():
    one, other = shape('[{"id":1}]', bash("gh api a")), shape('[{"id":2,"secret":3}]', bash("gh api b"))
    assert one == other != shape("plain text", bash("gh api a"))
