"""`stats`, `estimate` and the status line, as a user runs them."""

import os
import subprocess
import time
from contextlib import closing

from msgspec.structs import replace

from headroom_core import open_store
from headroom_core.conversation import usage_records
from tests.bench import wires
from tests.bench.measure import median_ms
from tests.support.agent import Agent
from tests.support.links import InProcess
from tests.support.processes import BIN, bare_environment
from tests.support.provider import Provider
from tests.support.transcripts import Transcribing

REQUESTS = 100_000
TURNS = 50
SESSIONS = 40
DAYS = 60


def run(home, results):
    _fill_store(home)
    megabytes = _write_transcripts(home / "transcripts") / 1e6
    (home / ".local/state/headroom/status").mkdir()
    (home / ".local/state/headroom/status/s.json").write_text('{"paid_dollars": 9, "saved_dollars": 1}')

    def timed(program, *arguments, times=5, given=b""):
        options = {"env": bare_environment(home), "cwd": home, "input": given, "capture_output": True, "check": True}
        return median_ms(lambda: subprocess.run([BIN / program, *arguments], **options), times)

    stats = timed("headroom", "stats")
    status_line = timed("headroom-statusline", times=21, given=b'{"session_id": "s"}')
    results.table("Reports, ms (median)", "", "time")
    results.row(f"`stats`, {REQUESTS:,} requests", stats)
    results.row("`stats --days 1`", timed("headroom", "stats", "--days", "1"))
    results.row("`stats --json`", timed("headroom", "stats", "--json"))
    results.row("`stats --html`", timed("headroom", "stats", "--html", "page.html"))
    estimate = timed("headroom", "estimate", "transcripts", times=1)
    results.row(f"`estimate`, {SESSIONS * TURNS:,} requests in {megabytes:.0f} MB, {os.cpu_count()} cores", estimate)
    results.row("`headroom-statusline`", status_line)
    results.at_most(f"stats on {REQUESTS:,} requests, in ms,", stats, 1000)
    results.at_most("the status line, in ms,", status_line, 50)


def _fill_store(home):
    """One conversation's manifests, over and over."""
    with closing(open_store(f"sqlite://{home}/.local/state/headroom/store.db")) as store:
        link = InProcess(Provider(), store)
        wires.converse([Agent(link)], TURNS)
        start = time.time() - DAYS * 86_400
        for number in range(1, REQUESTS // TURNS):
            began = start + number * DAYS * 86_400 * TURNS / REQUESTS
            whose = {"conversation": f"{number:024x}", "session": f"{number:036x}", "project": f"/work/{number % 9}"}
            records = {}
            for turn, manifest in enumerate(link.manifests):
                records |= usage_records.stored(replace(manifest, at=began + 20 * turn, **whose))
            store.write(put=records)


def _write_transcripts(folder):
    """Returns their size."""
    folder.mkdir()
    for number in range(SESSIONS):
        recorder = Transcribing()
        wires.converse([Agent(recorder)], TURNS)
        (folder / f"{number}.jsonl").write_bytes(recorder.data)
    return sum(path.stat().st_size for path in folder.iterdir())
