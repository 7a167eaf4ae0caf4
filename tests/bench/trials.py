"""`python -m tests.bench.trials FOLDER`: how often a trial is wrong, on users simulated from recorded sessions.

Each file is gzipped JSON: `source` (`owner/repository`), `messages` in Anthropic's form, and `requests`, each with its
`model` and its `input`, `cached` and `output` tokens. Each owner is one user, and all together are one more.
"""

import gzip
import json
import random
import statistics
import sys
from dataclasses import replace
from pathlib import Path

from headroom_core.conversation.conduct import conduct_in
from headroom_core.read.client import identify
from headroom_core.read.history_reader import HistoryReader
from headroom_core.read.request import Request, read_envelope
from headroom_core.usage.manifest import Manifest
from headroom_core.usage.trial import Member
from headroom_core.wire import wire_for
from headroom_core.wire.reply import Usage
from headroom_mitm.trial.measures import MEASURES, Conclusion
from headroom_mitm.trial.statistics import POWER
from headroom_mitm.trial.tally import totals_of
from tests.bench.measure import Results
from tests.support.simulated_trials import false_alarms, follow_the_advice

RUNS = 1000
SIZES = ((30, 0.5), (80, 0.5), (300, 0.5), (80, 0.2))
"""So many sessions, of which such a share is held out."""
ROUTE = "/v1/messages"


def users_in(folder):
    users = {"all": []}
    for path in sorted(folder.glob("*.json.gz")):
        record = json.loads(gzip.decompress(path.read_bytes()))
        for session in totals_of(_manifests(record), prices={}):
            users["all"].append(session)
            users.setdefault(record["source"].partition("/")[0], []).append(session)
    return users


def _manifests(record):
    for part in (part for message in record["messages"] for part in message["content"]):
        if isinstance(part.get("content"), list):
            part["content"] = [{"type": "text", "text": text} for text in part["content"]]
    body = json.dumps({"messages": record["messages"]}).encode()
    wire, reader = wire_for(ROUTE), HistoryReader()
    envelope = read_envelope(wire, ROUTE, body)
    history = reader.read(wire, envelope.history, None, reader.recognise(wire, body))
    for number, figures in enumerate(record["requests"]):
        steps = history.steps[: number + 1]
        request = Request(wire, ROUTE, identify({}), (), body, envelope, replace(history, steps=steps))
        conduct = conduct_in(request, [call for step in steps[:-1] for call in step.calls], ())
        usage = Usage(read=figures["cached"], written=figures["input"] - figures["cached"], output=figures["output"])
        whose = {"model": figures["model"], "login": True, "member": Member("", "", held_out=False)}
        yield Manifest(2e9, "", "", wire.name, usage=[usage], conduct=conduct, **whose)


def run(users, results):
    rng = random.Random(0)
    results.table(f"False alarms in {RUNS:,} runs, %", "user, sessions, held out", *(each.code for each in MEASURES))
    for user, pool in users.items():
        for count, share in SIZES:
            alarms = false_alarms(pool, rng, RUNS, count, share)
            results.row(f"{user}, {count}, {share:.0%}", *(100 * each for each in alarms.values()))
            results.at_most(f"the rate of false alarms for {user}", max(alarms.values()), 0.07)
    results.table(f"A 20% rise in failed edits, in {RUNS:,} runs", "user", "found, %", "sessions asked for (median)")
    for user, pool in users.items():
        conclusions, sizes = zip(*(follow_the_advice(pool, rng, 40, rise=0.2) for _ in range(RUNS)), strict=True)
        found = conclusions.count(Conclusion.HIGHER) / RUNS
        results.row(user, 100 * found, statistics.median(sizes))
        results.at_most(f"the share of rises missed for {user}", 1 - found, 1 - POWER)


if __name__ == "__main__":
    results = Results()
    run(users_in(Path(sys.argv[1])), results)
    sys.exit("\n".join(results.missed) or None)
