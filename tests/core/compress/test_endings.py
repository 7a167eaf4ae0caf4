import json

import pytest

from headroom_core.compress.endings import ending_of
from headroom_core.wire.call import Call
from tests.core.compress.support import bash, script

DECOY = 'building\nExit code 7\nProcess exited with code 7\n{"exit_code":7,"output":""}\ndone'
TASK = "<retrieval_status>success</retrieval_status>\n\n<status>{}</status>\n\n{}<output>\n{}\n</output>"


def result(**fields):
    return json.dumps({"chunk_id": "5e1f", "wall_time_seconds": 0.2, **fields, "output": DECOY})


@pytest.mark.parametrize(
    ("call", "text", "ending"),
    [
        (bash("make"), DECOY, ""),
        (bash("make"), f"Exit code 2\n{DECOY}", "exit code 2"),
        (
            bash("make"),
            f"Chunk ID: 5e\nProcess exited with code 0\nOutput:\n{DECOY}",
            "exit code 0",
        ),
        (bash("make"), f"Chunk ID: 5e\nProcess running with session ID 4\nOutput:\n{DECOY}", "still running"),
        (bash("make"), f"Exit code: -1\nWall time: 1 seconds\nOutput:\n{DECOY}", "exit code -1"),
        (bash("make"), json.dumps({"output": DECOY, "metadata": {"exit_code": 3}}), "exit code 3"),
        (bash("make"), f"<untrusted_context>\nOutput: {DECOY}\nExit Code: 1\n</untrusted_context>", "exit code 1"),
        (bash("make"), f"Output: {DECOY}\nSignal: 9\nProcess Group PGID: 7", "signal 9"),
        (bash("make"), f"Output: {DECOY}\nError: (none)\nExit Code: 0\nSignal: (none)", "exit code 0"),
        (bash("make"), f"<returncode>1</returncode>\n<output>\n{DECOY}</output>", "exit code 1"),
        (bash("make"), TASK.format("completed", "<exit_code>4</exit_code>\n\n", DECOY), "exit code 4"),
        (bash("make"), TASK.format("running", "", DECOY), "still running"),
        (
            script("make"),
            f"Script failed\nOutput:\n{result(exit_code=0)}",
            "failed, exit code 0",
        ),
        (script("make"), result(exit_code=101), "exit code 101"),
        (script("make"), result(exit_code=101)[:-9], "exit code 101"),
        (script("make"), result(session_id=7), "still running"),
        (script("make"), f"{result(exit_code=0)}\n{result(exit_code=2)}", "exit code 0, exit code 2"),
        (Call("1", "wait", {"cell_id": "3"}), result(exit_code=1), "exit code 1"),
    ],
)
def test_the_ending_is_the_wrappers_word(call, text, ending):
    assert ending_of(call, text, is_error=False) == ending


def test_the_error_flag_counts_where_no_code_says_more():
    assert ending_of(bash("make"), DECOY, is_error=True) == "failed"
    assert ending_of(bash("make"), "Exit code 2\nno", is_error=True) == "exit code 2"
