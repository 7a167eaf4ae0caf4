"""`audit` and `trial`, as a user runs them on a full store, and what an audit adds to that."""

import subprocess
import time
from contextlib import closing

from msgspec.structs import replace

from headroom_core.conversation import trial, usage_records
from headroom_core.store import open_store
from headroom_core.store.base import DAY, Shelf
from headroom_core.usage.trial import Member, Trial
from tests.bench.measure import median_ms
from tests.support.links import InProcess
from tests.support.outputs import build_log, records
from tests.support.processes import BIN, bare_environment
from tests.support.provider import Provider
from tests.support.today import ClaudeCode, come_back, work

REQUESTS = 100_000
DAYS = 60
EDITS = 100
COMMANDS = ("audit", "audit last", "audit last --html page.html", "audit 00000000-07", "trial", "trial start")


def run(home, results):
    with closing(open_store(f"sqlite://{home}/.local/state/headroom/store.db")) as store:
        running = Trial("bench", 0.5, time.time() - DAYS * DAY)
        trial.save(store, replace(running, share=0))
        manifests = _long_session(store)
        audits = sum(record.size for record in store.records(f"{Shelf.ORIGINALS}audit/"))
        whole = sum(record.size for shelf in Shelf for record in store.records(shelf))
        _repeat(store, manifests, running)
        trial.save(store, replace(running, ended=time.time()))

    def timed(command):
        options = {"env": bare_environment(home), "cwd": home, "capture_output": True, "check": True}
        times = 1 if command == "trial start" else 3
        return median_ms(lambda: subprocess.run([BIN / "headroom", *command.split()], **options), times)

    results.table(f"Audits and trials, on {REQUESTS:,} requests; the last session has {EDITS} edits and a trim", "", "")
    for command in COMMANDS:
        results.row(f"`{command}`, ms", timed(command))
    results.row("The audit's share of what that session stores, %", 100 * audits / whole)


def _long_session(store):
    agent = ClaudeCode(link := InProcess(Provider(), store), login=True)
    for number in range(EDITS // 2):
        agent.run(f"pytest tests/{number}", build_log(number, 500))
        agent.run(f"curl shop/{number}", records(number))
    come_back(work(agent), DAY)
    return link.manifests


def _repeat(store, manifests, running):
    """The same manifests over and over, as other sessions of a trial."""
    count = REQUESTS // len(manifests)
    for number in range(count):
        began = running.started + number * (DAYS - 1) * DAY / count
        whose = {"conversation": f"{number:024x}", "session": f"{number:08x}-07"}
        whose["member"] = Member(running.id, str(number), held_out=bool(number % 2))
        copies = {}
        for turn, manifest in enumerate(manifests):
            copies |= usage_records.stored(replace(manifest, at=began + 20 * turn, **whose))
        store.write(put=copies)
