import re
import string

import pytest

from tests.core.compress.support import bash, chatter, refilled, view

MAKE = bash("make")


def job(*steps):
    """A GitHub Actions log of (command, output) pairs."""
    opening = "##[group]Run {0}\n{0}\nshell: bash\n##[endgroup]"
    lines = [line for command, out in steps for line in [*opening.format(command).split("\n"), *out]]
    return "\n".join(f"2025-01-01T10:00:00.{n:07}Z {line}" for n, line in enumerate(lines))


def errors(count, seed):
    return [line.replace("[INFO]", "Error:") for line in chatter(count, seed)]


def test_a_very_large_log_keeps_each_sort_of_failure_with_its_context():
    early = ["opening the cache", "fatal: cache is corrupt", "  remove it and try again"]
    flood = [f"src/a.py:{n}: error: Name 'x{n}' is not defined" for n in range(900)]
    late = ["run the formatter on:", "src/cart.py", "Process completed with exit code 1."]
    text = "\n".join([*chatter(900), *early, *chatter(900, 1), *flood, *chatter(90, 2), *late, *chatter(300, 3)])
    shown = view(text, MAKE)
    assert all("\n".join(part) in shown for part in (early, flood[:3], late))
    assert "(including failures)" in shown and len(shown) < 13_500
    assert "\n".join(refilled(shown, text)) == text
    assert len(view(text, MAKE, profile="aggressive")) < 6_000


def test_the_failed_step_and_its_command_outrank_errors_in_steps_that_passed():
    failed = [f"FAILED tests/test_cart.py::test_{name} - assert 1 == 2" for name in string.ascii_letters]
    step = ["sh: 1: protoc: not found", *chatter(400), *failed, *chatter(99, 1), "##[error]Ended with exit code 1."]
    shown = view(
        job(("./setup", [step[0], *errors(400, 2)]), ("make check", step), ("docker logs db", errors(400, 3))), MAKE
    )
    assert [line for line in ["##[group]Run make check", step[0], *failed, step[-1]] if line not in shown] == []
    assert step[0] in shown.split("Run make check")[1]


def test_an_echoed_script_is_not_a_failure():
    script = 'echo "Error: no token"'
    text = job((script, chatter(400)), ("make", [*chatter(400, 1), "##[error]Ended with exit code 1."]))
    assert "including failures" not in view(text, MAKE).split("Run make")[0]


def test_a_group_that_a_step_opens_itself_is_output():
    group = ["##[group]Run tests", *chatter(20), "fatal: no database", *chatter(20, 1), "##[endgroup]"]
    text = job(("make", [*chatter(400, 2), *group, *chatter(400, 3), "##[error]Ended with exit code 1."]))
    assert "fatal: no database" in view(text, MAKE)


def test_the_cause_in_the_middle_of_a_long_failure_stays():
    failure = f"Error: {'while sending ' * 30}certificate has expired {'and giving up ' * 30}"
    assert failure in view("\n".join([*chatter(400), failure]), MAKE, is_error=True)


@pytest.mark.parametrize(
    ("command", "extra", "is_error"),
    [
        ("./report", "[INFO] BUILD SUCCESS", False),
        ("./report", "[INFO] done", True),
        ("terragrunt plan", "Process exited with code 2", True),
        ("mvn dependency:tree", "[INFO] BUILD FAILURE", True),
        ("./infra.sh", "[INFO]   # db.main will be destroyed\nProcess exited with code 2", True),
    ],
)
def test_an_answer_is_never_ranked(command, extra, is_error):
    text = "\n".join([*chatter(400), extra])
    assert view(text, bash(command), is_error=is_error) == text


def test_a_line_that_is_unlike_all_the_others_stays():
    lines = [f"[INFO] uploaded assets/{line[7:]}.png" for line in chatter(900)]
    lines[300] = "[INFO] emptied the bucket"
    shown = view("\n".join([*lines, "Process exited with code 1"]), MAKE)
    assert lines[300] in shown and lines[200] not in shown


@pytest.mark.parametrize("heading", ["==> {}.log <==", "=== {} ===", "Logs of {}:", "\n{}", "{}"])
def test_a_kept_line_stays_under_its_own_heading(heading):
    lines = []
    for seed, pod in enumerate(["api", "db", "web", "queue"]):
        lines += [heading.format(pod), *chatter(150, seed), f"[ERROR] {pod} has no disk", *chatter(150, 9 + seed)]
    shown = view("\n".join(lines), bash("for pod in $pods; do kubectl logs $pod; done"))
    assert len(shown) < 14_000
    assert re.findall(r"\b(?:api|db|web|queue)\b", shown) == ["api", "api", "db", "db", "web", "web", "queue", "queue"]


def test_a_diagnostic_stays_under_its_file():
    lines = []
    for file in range(60):
        lines += [f"src/file_{file}.js", *(f"  {n}:1  error  'f{file}_{n}' is not defined" for n in range(20))]
    lines[700] = "  9:1  error  Parsing stopped at 'f33_6'"
    shown = view("\n".join([*lines, "1200 errors"]), bash("eslint ."))
    assert lines[700] in shown and "including failures" in shown
    for section in shown.split("src/file_")[1:]:
        assert set(re.findall(r"'f(\d+)_", section)) <= {section.partition(".")[0]}


def test_what_the_call_searched_for_stays():
    lines = chatter(900)
    lines[300] += " checkout"
    assert lines[300] in view("\n".join(lines), bash("kubectl logs api | grep -C 500 checkout"))


def test_a_report_that_ends_in_a_traceback_is_not_ranked():
    rows = [f"{n:9}    0.000    0.{n:03} {line[7:]}.py:1(<module>)" for n, line in enumerate(chatter(400))]
    traceback = ["Traceback (most recent call last):", *(f'  File "a.py", line {n}, in f' for n in range(20))]
    text = "\n".join([*rows, *traceback, "ValueError: no input"])
    assert view(text, bash("python -m cProfile a.py"), is_error=True) == text
