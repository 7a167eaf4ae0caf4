"""The time that the engine takes for the request that trims a long history, and for the one after it."""

import time
from contextlib import closing

from headroom_core import open_store
from tests.support.dialects import HOUR
from tests.support.links import InProcess
from tests.support.outputs import source
from tests.support.provider import Provider, Turn
from tests.support.today import ClaudeCode

CALLS_PER_TURN = 4
SIZES = (100_000, 500_000)


def run(home, results):
    results.table("Preparing a request in the engine, ms, by the history's tokens", "", "the trim", "the next request")
    for tokens in SIZES:
        with closing(open_store(f"sqlite://{home}/{tokens}.db")) as store:
            link = InProcess(Provider(remembers=1), store)
            agent = ClaudeCode(link, login=True)
            while agent.context_size < tokens:
                numbers = range(len(agent.history), len(agent.history) + CALLS_PER_TURN)
                calls = [("Bash", {"command": f"cat m{number}.py"}) for number in numbers]
                agent.step(Turn(calls=calls), outputs=map(source, numbers))
            agent.step(Turn("Read."))
            link.wait(2 * HOUR)
            times = [_prepare_ms(link, agent) for _ in range(2)]
            assert link.manifests[-2].trim
        results.row(f"{tokens:,}", *times)
        results.at_most(f"a trim of {tokens:,} tokens, in ms,", times[0], 200)


def _prepare_ms(link, agent):
    agent.say("Go on.")
    request = agent.request()
    began = time.perf_counter()
    link.prepare(*request)
    took = time.perf_counter() - began
    agent.step()
    return 1000 * took
