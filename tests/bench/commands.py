"""Each command as a user runs it, on a small and on a large store or file."""

import json
import statistics
import subprocess
from contextlib import closing
from time import perf_counter

from msgspec.structs import replace

from headroom_core.compress.marker import original_hash
from headroom_core.conversation import usage_records
from headroom_core.memory import notes
from headroom_core.store import open_store
from tests.bench import inputs, wires
from tests.bench.measure import median_ms
from tests.support.agent import Agent
from tests.support.background import stop_proxies
from tests.support.links import InProcess
from tests.support.processes import BIN, bare_environment, free_port
from tests.support.provider import Provider
from tests.support.transcripts import Transcribing

SCALES = {"small": (100, 10, 20, 30_000), "large": (100_000, 5_000, 400, 900_000)}
"""Requests in the store, notes, turns in the transcript, and bytes in the log."""
UNTIL_CHILD = "run, until its command starts"


def run(home, results):
    columns = [_time_all(home / name, *scale) for name, scale in SCALES.items()]
    results.table("Commands, ms (median of three)", "", *SCALES)
    for name in columns[0]:
        results.row(f"`{name}`", *(column[name] for column in columns))
    results.at_most("a second run's wait for its command, in ms,", max(each[UNTIL_CHILD] for each in columns), 300)
    results.at_most("headroom --help, in ms,", columns[0]["--help"], 150)


def _time_all(home, requests, note_count, turns, log_bytes):
    home.mkdir()
    _fill(home, requests, note_count, turns)
    log = inputs.log(log_bytes)
    (home / "build.log").write_text(log)
    commands = {
        "--help": "--help",
        "run": "run true",
        "status": "status",
        "config": "config",
        "env": "env",
        "doctor": f"doctor --port {free_port()}",
        "demo": "demo",
        "compress": "compress build.log",
        "show": f"show {original_hash(log)}",
        "stats": "stats",
        "stats --html": "stats --html page.html",
        "estimate": "estimate transcript.jsonl",
        "learn": "learn",
        "memory search": "memory search module fetched --project shop",
        "pause": "pause",
    }

    def time(arguments, times=3):
        command = [BIN / "headroom", *arguments.split()]
        options = {"env": bare_environment(home), "cwd": home}
        return median_ms(lambda: subprocess.run(command, check=True, capture_output=True, **options), times)

    try:
        found = {"run, starting the proxy": time("run true", times=1)}
        found |= {name: time(arguments) for name, arguments in commands.items()}
        found[UNTIL_CHILD] = statistics.median(_until_child_ms(home) for _ in range(9))
        return found | {"stop": time("stop", times=1), "purge": time("purge", times=1)}
    finally:
        stop_proxies(home)


def _until_child_ms(home):
    began = perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([BIN / "headroom", "run", "echo"], env=bare_environment(home), cwd=home, **pipes) as process:
        assert process.stdout.readline()
        return 1000 * (perf_counter() - began)


def _fill(home, requests, note_count, turns):
    with closing(open_store(f"sqlite://{home}/.local/state/headroom/store.db")) as store:
        link = InProcess(Provider(), store)
        wires.converse([Agent(link)], 50)
        copies = (replace(link.manifests[n % 50], conversation=str(n // 50)) for n in range(requests - 50))
        store.write(put={key: value for each in copies for key, value in usage_records.stored(each).items()})
        for line in inputs.log(100 * note_count).split("\n")[:note_count]:
            store.write(put=notes.stored("shop", notes.new_note(line)))
    recorder = Transcribing()
    wires.converse([Agent(recorder)], turns)
    (home / "transcript.jsonl").write_text("\n".join(map(json.dumps, recorder.rows)))
