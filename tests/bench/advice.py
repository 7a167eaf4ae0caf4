"""`advise` on 70 sessions and on a gigabyte, and `estimate` on the 70."""

import os
import secrets
import subprocess
import time

from tests.support.outputs import build_log, source
from tests.support.processes import BIN, bare_environment
from tests.support.transcripts import Sized

TOOLS = {"Bash": 9000, "Artifact": 13_000, "Workflow": 1400, "ScheduleWakeup": 1000}
SKILLS = {f"skill-{number}": 50 for number in range(30)}


def run(home, results):
    results.table("Advice", "Command", "Seconds", "CPU seconds", "Largest process, MB")
    size = write_sessions(home, range(70))
    seconds = _timed(home, results, "advise", f"70 sessions, {size / 1e6:.0f} MB")
    results.at_most("advise on 70 sessions, in seconds,", seconds, 3)
    _timed(home, results, "estimate", "the same")
    count = round(70 * 1e9 / size)
    write_sessions(home, range(70, count))
    seconds = _timed(home, results, "advise", f"{count} sessions, 1 GB")
    results.at_most("advise on a gigabyte, in seconds,", seconds, 40)


def write_sessions(home, numbers):
    """Sessions of 24 to 216 requests, with about 19 KB of transcript for each. Returns the bytes."""
    size = 0
    for number in numbers:
        transcript = Sized(TOOLS, SKILLS, start=time.time() - 86_400 - 3000 * number)
        for task in range(2 + 4 * (number % 5)):
            transcript.task(steps=11, growth=1400).suggest().now += [40, 400, 40, 5000][task % 4]
        transcript.rows = [filled for place, row in enumerate(transcript.rows) for filled in _filled(row, place)]
        size += transcript.save(home).stat().st_size
    return size


def _filled(row, place):
    """A row with the bulk of a real one, and the rows that a real client writes beside it."""
    match row:
        case {"type": "user", "message": {"content": [result]}}:
            result["content"] = source(place, 40) if place % 3 else build_log(place, 40)
            yield row | {"toolUseResult": {"stdout": result["content"]}}
            yield {"type": "attachment", "attachment": {"type": "hook_success", "content": "Fine. " * 200}}
        case {"type": "assistant", "message": message}:
            thinking = {"type": "thinking", "thinking": "", "signature": secrets.token_urlsafe(4000)}
            yield row | {"message": message | {"content": [thinking]}}
            yield row
        case _:
            yield row


def _timed(home, results, command, what):
    began = time.perf_counter()
    process = subprocess.Popen([BIN / "headroom", command], env=bare_environment(home), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds = time.perf_counter() - began
    results.row(f"`{command}`, {what}", seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
    return seconds
