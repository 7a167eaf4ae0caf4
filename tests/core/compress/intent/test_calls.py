import json

import pytest

from headroom_core.compress.intent import intent_of
from headroom_core.wire.call import Call
from tests.core.compress.support import bash, read, records, script, view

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
        Call("1", "shell", {"command": ["bash", "-lc", 'echo "the sample"; cat "a b.py"; echo "the end"']}),
        Call("1", "execute", {"command": "cat sample.py", "path": "/srv/app"}),
        Call("1", "mcp__lsp__find_symbol", {"name": "SAMPLE"}),
        Call("1", "fetch", {"url": "https://example.org/sample.py"}),
        bash("# let's look\ncat sample.py\n# that's all"),
        bash("bash <<'E'\ncd src\nhead -300 sample.py\nE"),
        bash("find . -name '*.py' -exec sh -c 'echo $1; head -300 $1' _ {} +"),
        bash('echo "$(head -300 sample.py)"'),
        bash("sudo -u app cat sample.py"),
        bash("docker exec -i app cat sample.py"),
        bash("hg cat -r 3 sample.py"),
        bash("jj file show sample.py"),
        bash("unzip -p app.jar Sample.java"),
        bash("perl -ne 'print if 1..300' sample.pl"),
        bash('while read line; do echo "$line"; done < sample.py'),
        bash("curl -s https://example.org/install.sh"),
        bash("cat README build.log"),
        bash("cat expected/join.out"),
        bash("git diff --word-diff"),
        Call("1", "str_replace_based_edit_tool", {"command": "view", "path": "sample.py"}),
        Call("1", "activate_skill", {"name": "sample"}),
        Call("1", "run", {"commands": ["cd src", "cat sample.py"]}),
        Call("1", "python", {"code": "with open('sample.py') as f:\n  for line in f: print(line)"}),
        Call("1", "exec", 'await tools.exec_command({cmd: "make"}); text(await tools.exec_command({cmd}))'),
        bash("$lines = Get-Content sample.ps1; $lines[0..80]"),
        bash("gci *.ps1 | % { Get-Content $_ }"),
        bash("[IO.File]::ReadAllText('sample.ps1')"),
        bash("cmd /c type sample.bat"),
        bash("sudo -u app head -300 sample.py"),
        bash("tr -d '\\r' < sample.py"),
        bash('while read line; do echo "$line"; done < "$file"'),
        bash("make > out.txt 2>&1; cat sample.py"),
        bash("cat data.jsonl"),
        bash("cat sample.py >&2"),
        bash("cat sample.py > /dev/stdout"),
        bash("cat sample.py 2> errors.txt"),
        bash("cat sample.py > copy.log; cat copy.log"),
        bash("git show HEAD:sample.py > old.py; cat old.py"),
        Call("1", "exec", 'text(await tools.mcp__github__fetch_file({repo: "a/b"}))'),
        Call("1", "exec", 'text(await tools.mcp__github__fetch({path: "sample.py"}))'),
        Call("1", "exec", "text(await tools.mcp__github__fetch({...place}))"),
        Call("1", "exec", 'text(await tools.mcp__db__query({sql: "select * from events"}))'),
        Call("1", "exec", 'text(await tools.mcp__loki__search({pattern: "handled"}))'),
        Call("1", "exec", 'text(await tools.mcp__wiki__read_document({title: "Slow query runbook"}))'),
        Call("1", "exec", 'text(await tools.mcp__node__js({code: "print(sample)"}))'),
        bash("jq -r . sample.json"),
        bash("foreach ($f in 'a.ps1') { (Get-Content $f -Raw) }"),
        bash("echo " + "word " * 20_000),
        Call("1", "ReadFile", {"path": "sample.py"}),
        Call("1", "mcp__github__get_file_contents", {"path": "sample.py"}),
        Call("1", "fetch_it", {"file_path": "sample.py"}),
    ],
)
def test_a_file_is_exact_however_it_was_read(call):
    assert view(LOOKS_LIKE_A_LOG, call) == LOOKS_LIKE_A_LOG


@pytest.mark.parametrize(
    "call",
    [
        read("build.log"),
        bash('git show HEAD:sample.py > "$TMP/old.py" && python "$TMP/old.py"'),
        Call("1", "exec", 'text(await tools.mcp__ci__fetch_job({repo: "a/b.js", job: 7}))'),
        bash("cat /var/log/syslog 2>/dev/null"),
        bash("make 2>&1 | grep -v noise | tail -300 && echo done"),
        Call("1", "mcp__credit__dispatch", {}),
        bash("make | tail -300"),
        bash("gh pr checks 12 --watch"),
        bash("cat > a <<E\nhead a\nE\nsh a"),
        bash("sed -Ei.bak s/a/b/ a.py && perl -pi -e s/a/b/ b.py && make"),
        bash("python - <<E\np.write_text(p.read_text().strip())\nE\nmake"),
        bash("make > out.txt 2>&1; cat out.txt"),
        Call("1", "exec", 'text(await tools.write_stdin({session_id: 5, chars: ""}))'),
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


@pytest.mark.parametrize("command", ["rg -n console.log src", "rg -n total -g '!*.log' src"])
def test_a_pattern_or_an_exclusion_is_not_a_log_file(command):
    assert intent_of(bash(command)).searches


@pytest.mark.parametrize("command", ["git show HEAD:fix.patch", "git log -1 && cat fix.patch"])
def test_a_patch_that_is_read_as_a_file_is_exact(command):
    text = "diff --git a/uv.lock b/uv.lock\n--- a/uv.lock\n+++ b/uv.lock\n@@ -1 +1,99 @@" + "\n+name = 'a'" * 99
    assert "--- a/uv.lock\n" in view(text, bash(command), may_refer=False)


def test_a_label_has_no_folders():
    assert intent_of(bash("cd /srv/app && sed -n 1,9p /srv/app/main.py")).label == "`sed -n 1,9p main.py`"


@pytest.mark.parametrize("name", ["get_thread", "listReviews", "mcp__crm__get_profile", "get_overview"])
def test_a_tool_s_name_is_matched_by_whole_words(name):
    assert not intent_of(Call("1", name, {"id": 7})).reads


@pytest.mark.parametrize(
    ("call", "label"),
    [
        (read("/srv/a.py", offset=40), "Read a.py at offset 40"),
        (Call("1", "Grep", {"pattern": "a\nb"}), "Grep a b"),
        (Call("1", "wait", {"cell_id": "7"}), "wait 7"),
        (script("make test"), "`make test`"),
        (Call("1", "exec", "text(ALL_TOOLS)"), "`text(ALL_TOOLS)`"),
    ],
)
def test_labels(call, label):
    assert intent_of(call).label == label


def test_the_rows_that_a_script_we_cannot_follow_printed_are_not_sampled():
    rows = json.dumps([{"id": n, "state": "shipped", "note": f"order {n} left the store"} for n in range(400)])
    assert "order 217 " in view(rows, Call("1", "exec", 'text(await tools.mcp__db__query({sql: "select 1"}))'))
