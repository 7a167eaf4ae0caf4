import pytest

from headroom_core.compress.context import Seen
from headroom_core.compress.exclusions import is_excluded, parse
from headroom_core.wire.call import Call
from tests.core.compress.support import bash, read, script

SHELLS = [
    bash,
    script,
    lambda line: Call("1", "exec_command", {"cmd": line, "workdir": "/home/dev/shop"}),
    lambda line: Call("1", "shell", {"command": ["bash", "-lc", line]}),
    lambda line: Call("1", "run_shell_command", {"command": line, "description": "Runs it"}),
    lambda line: Call("1", "exec", f"// It's a list.\nfor (const cmd of [`{line}`]) await tools.exec_command({{cmd}})"),
]


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    ("rule", "line", "is_covered"),
    [
        ("Bash(./gradlew:*)", "./gradlew test", True),
        ("Bash(./gradlew:*)", "./gradlew", True),
        ("Bash(./gradlew *)", "cd app && CI=1 timeout 60 ./gradlew test 2>&1 | tail", True),
        ("Bash(gradlew:*)", "/src/shop/gradlew test", True),
        ("Bash(./gradlew:*)", "./gradlew-old test", False),
        ("Bash(./gradlew:*)", "cat ./gradlew", False),
        ("Bash(npm run test:*)", "npm run  test:unit", True),
        ("Bash(npm run test:*)", "npm run build", False),
        ("Bash(npm test)", "npm test", True),
        ("Bash(npm test)", "npm test -- cart", False),
        ("Bash(git * main)", "git diff main", True),
        ("Bash(sudo apt:*)", "ls; sudo apt update", True),
        ('Bash(jq ".[0]":*)', 'ls; jq ".[0]" a.json', True),
        ("Bash(*)", "make", True),
        ("Read(./secrets/**)", "sed -n 1,9p secrets/db/key.txt", True),
        ("Read(./secrets/**)", "cd secrets && cat key.txt", True),
        ("Read(./secrets/**)", "grep -rn token secrets", True),
        ("Read(./secrets/**)", "git show HEAD:secrets/key.txt", True),
        ("Read(./secrets/**)", "cat no-secrets/key.txt", False),
        ("Read(*.log)", "tail build/app.log", True),
    ],
)
def test_a_rule_holds_in_every_clients_shell(shell, rule, line, is_covered):
    assert is_excluded([rule], shell(line)) == is_covered


@pytest.mark.parametrize(
    ("rule", "call", "is_covered"),
    [
        ("Read(./secrets/**)", read("/home/dev/shop/secrets/a/b.txt"), True),
        ("Read(./secrets/**)", read("C:\\shop\\Secrets\\b.txt"), True),
        ("Read(./secrets/**)", read("/home/dev/shop/secrets/../b.txt"), False),
        ("Read(./secrets/**)", Call("1", "read_file", {"absolute_path": "/shop/secrets/b"}), True),
        ("Read(./secrets/**)", Call("1", "read_many_files", {"include": ["a.py", "secrets/*"]}), True),
        ("Read(./secrets/**)", Call("1", "Grep", {"pattern": "key", "path": "/shop/secrets"}), True),
        ("Read(./secrets/**)", Call("1", "Grep", {"pattern": "secrets", "path": "/shop"}), False),
        ("Read(./secrets/**)", Call("1", "exec_command", {"cmd": "cat b", "workdir": "/shop/secrets"}), True),
        ("Read(./secrets/**)", bash("pytest secrets"), False),
        ("Read(.env)", read("/shop/api/.env"), True),
        ("Read(/docs/*.md)", read("/shop/docs/a.md"), True),
        ("Read(/docs/*.md)", read("/shop/docs/old/a.md"), False),
        ("Read(~/my notes/**)", read("/home/dev/my notes/a.md"), True),
        ("Read(//etc/**)", read("/etc/hosts"), True),
        ("Read(//etc/**)", read("/shop/etc/hosts"), False),
        ("Read(//c/shop/**)", read("C:\\shop\\a.py"), True),
        ("Read(./**)", read("/shop/a.py"), True),
        ("Edit(*.sql)", Call("1", "apply_patch", "*** Begin Patch\n*** Update File: db/a.sql\n"), True),
        ("Edit(*.sql)", read("db/a.sql"), False),
        ("Bash(*)", read("a.py"), False),
        ("Read", read("a.py"), True),
        ("Read", bash("cat a.py"), False),
        ("mcp__*", Call("1", "mcp__ci__log", {}), True),
        ("mcp__ci", Call("1", "mcp__ci__log", {}), True),
        ("mcp__ci", Call("1", "mcp__circle__log", None), False),
    ],
)
def test_paths_and_names(rule, call, is_covered):
    assert is_excluded([rule], call) == is_covered


@pytest.mark.parametrize(
    ("notice", "fetch"),
    [
        ("Process running with session ID 71\nOutput:\n", Call("2", "write_stdin", {"session_id": 71, "chars": ""})),
        ("Script running with cell ID 3\n", Call("2", "wait", {"cell_id": "3"})),
        ("<persisted-output>\nOutput too large (40KB). Full output saved to: /t/a.txt\n", read("/t/a.txt")),
        ("Command running in background with ID: b1. Output is being written to: /t/b.output", read("/t/b.output")),
    ],
)
def test_a_rule_follows_the_output_to_the_call_that_fetches_it(notice, fetch):
    assert is_excluded(["Bash(make:*)"], fetch, [Seen("key", bash("make all"), notice, 0)])
    assert not is_excluded(["Bash(make:*)"], fetch, [Seen("key", bash("ninja"), notice, 0)])


@pytest.mark.parametrize("rule", ["Bash(make", "Bash()", "make test", "(make)", "Grep(src/**)", "Read(!a)", "bash(ls)"])
def test_a_rule_that_could_do_nothing_is_refused(rule):
    with pytest.raises(ValueError, match=r"is no rule|cannot be used"):
        parse(rule)
