import random

import pytest

from headroom_core.compress.intent.shell import UNPARSED, commands


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("A=1 timeout 5 /bin/Make.exe -j2 2>/dev/null", [("make", ("-j2",), False)]),
        ('a \'b c\' "d\\"" || e |& f', [("a", ("b c", 'd"'), False), ("e", (), False), ("f", (), True)]),
        ("x=$(head a.py)", [("head", ("a.py",), False)]),
        ("a && tr x < b.py", [("a", (), False), ("tr", ("x", "b.py"), False)]),
        ("sh -c 'ls | wc'", [("sh", ("-c", "ls | wc"), False), ("ls", (), False), ("wc", (), True)]),
        ("cat > a <<E\nhead b\nE", [("cat", (), False)]),
    ],
)
def test_commands(line, expected):
    assert [(command.program, command.words, command.is_piped) for command in commands(line)] == expected


def test_a_line_that_is_not_bash_keeps_all_its_words():
    first = next(commands("if (Test-Path a) { Get-Content a"))
    assert first.program == UNPARSED
    assert "Get-Content" in first.words


@pytest.mark.parametrize("seed", range(20))
def test_any_line_can_be_taken_apart(seed):
    pieces = ["cat ", "<<E\n", "\nE\n", "$(", ")", "'", '"', "|", "&&", "<", ">", "\\", "${", "`", "語", "\0", "\ud800"]
    line = "".join(random.Random(seed).choices(pieces, k=300))
    assert all(isinstance(command.program, str) for command in commands(line))
