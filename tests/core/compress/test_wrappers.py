import json

import pytest

from headroom_core.compress import terminal
from headroom_core.compress.wrappers import retrievable_lines
from headroom_core.wire.call import Call
from tests.core.compress.support import (
    bash,
    records,
    refilled,
    script,
    view,
)

LOG = records(300, errors=(97,))
REMINDER = "<system-reminder>\n" + records(40) + "\n</system-reminder>"


@pytest.mark.parametrize(
    ("head", "tail"),
    [
        ("Exit code 2\n", ""),
        ("", "\n" + REMINDER),
        (REMINDER + "\n", ""),
        ("Script completed\nWall time 0.1 seconds\nOutput:\n", ""),
        ("<untrusted_context>\nOutput: ", "\nExit Code: 1\nProcess Group PGID: 77\n</untrusted_context>"),
        ("<returncode>1</returncode>\n<output>\n", "\n</output>"),
    ],
)
def test_a_wrapper_stays_exact_and_gaps_count_its_lines(head, tail):
    text = head + LOG + tail
    shown = view(text, bash("make"))
    assert shown.startswith(head) and shown.endswith(tail) and len(shown) < len(head + tail) + 1_000
    assert list(refilled(shown, text)) == retrievable_lines(text)


def test_only_bookkeeping_goes_from_a_codex_header():
    kept = "Wall time: 0.2 seconds\nProcess exited with code 1\n"
    shown = view(f"Chunk ID: 5e1f\n{kept}Original token count: 99\nOutput:\n{LOG}", bash("make"))
    assert shown.startswith(kept + "Output:\n2025")


def test_escaped_output_is_shortened_inside_its_string():
    text = json.dumps({"chunk_id": "5e1f", "wall_time_seconds": 0.2, "exit_code": 1, "output": LOG})
    call = Call("1", "exec", 'const r = await tools.exec_command({cmd: "sh build.sh"}); text(r);')
    shown = json.loads(view(text, call))
    assert (list(shown), shown["exit_code"]) == (["wall_time_seconds", "exit_code", "output"], 1)
    assert len(shown["output"]) < 1_000
    assert list(refilled(shown["output"], LOG)) == retrievable_lines(text)


def test_a_settled_promise_is_a_wrapper_too():
    text = json.dumps({"status": "fulfilled", "value": {"exit_code": 1, "output": LOG}}, separators=(",", ":"))
    shown = json.loads(view(text, Call("1", "exec", 'text(await tools.exec_command({cmd: "make"}))')))
    assert (shown["status"], shown["value"]["exit_code"]) == ("fulfilled", 1) and len(shown["value"]["output"]) < 1_000


def test_several_result_objects_in_one_block_are_each_shortened():
    coloured = "\n".join(f"\x1b[32mservice-{n * 7919:x} is up\x1b[0m" for n in range(40))
    outputs = [LOG, "", coloured, records(200, errors=(50,))]
    objects = [{"chunk_id": "5e1f", "exit_code": n, "output": each} for n, each in enumerate(outputs)]
    head = "Warning: truncated output (original token count: 9000)\nTotal output lines: 4\n\n"
    text = head + "\n".join(map(json.dumps, objects))
    shown = view(text, script("make"))
    assert shown.startswith(head)
    results = [json.loads(line) for line in shown.removeprefix(head).split("\n")]
    assert [next(iter(result.items())) for result in results] == [("exit_code", n) for n in range(4)]
    assert results[2]["output"] == f"{terminal.NOTE}\n{terminal.plain(coloured)}"
    assert len(results[3]["output"]) < 1_000
    assert "\n".join(refilled(results[3]["output"], "\n".join(retrievable_lines(text)))) == outputs[3]
