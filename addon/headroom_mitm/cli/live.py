"""`doctor --live`: one tiny conversation with the user's own client and account, which tries all that we add."""

import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click

from headroom_core import open_store
from headroom_core.cache.model import missed_tokens
from headroom_core.usage.manifest import Manifest
from headroom_core.wire.errors import OBJECTIONS
from headroom_mitm.audit import words
from headroom_mitm.clients import KnownClient
from headroom_mitm.config import Choice, Config
from headroom_mitm.launch import background, child, last_good, summary
from headroom_mitm.launch.command import Launch
from headroom_mitm.launch.runs import Run

# The second step makes the client resend the first result, and leaves time for a refresh. The second prompt is
# trimmed, and its command shows whether the provider takes the thinking that follows a trim.
FIRST_PROMPT = "Run `cat build.log` in the shell. Then, as a separate step, run `sh pause.sh`. Then say what failed."
SECOND_PROMPT = "Run `echo checked` in the shell, and then say done."
FILES = {
    "build.log": "".join(
        f"tests/test_sum.py::test_case[{n}] {'FAILED' if n == 77 else 'PASSED'}\n" for n in range(200)
    ),
    "pause.sh": "sleep 4\n",
}


class Verdict(NamedTuple):
    """The result of one check. It has passed neither way if the conversation did not get to it."""

    passed: bool | None
    text: str


def check(config: Config, client: KnownClient, *, ask: bool) -> bool:
    """Hold the conversation and print the verdicts. Returns whether none is a failure."""
    if ask:
        click.confirm(f"Run {client.name} on a made-up log? It makes about six requests on your account", abort=True)
    rehearsing = replace(config, choices={**config.choices, "rehearsal": Choice(True, "doctor --live")})
    runs: list[Run] = []
    status = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            (Path(folder) / name).write_text(text)
        for command in _commands(client):
            found, run, arguments, environment = background.join(rehearsing, Launch.of(command, folder))
            runs.append(run)
            status = status or child.run(arguments, environment, folder)
            background.ask(found, "summary", object, run.user)  # It answers once the last request is in the store.
    # An installed proxy may have another store than this command's.
    with closing(open_store(last_good.recall()["values"]["store"])) as store:
        manifests = [manifest for run in runs for manifest in summary.manifests_of(run, store) if manifest.billed]
    verdicts = list(judge(manifests, status))
    for verdict in verdicts:
        click.secho(verdict.text, fg={True: "green", False: "red", None: None}[verdict.passed])
    return all(verdict.passed is not False for verdict in verdicts)


def _commands(client: KnownClient) -> Iterator[list[str]]:
    start = [client.command, *shlex.split(client.one_prompt)]
    yield [*start, FIRST_PROMPT]
    if client.next_prompt:
        yield [*start, *shlex.split(client.next_prompt), SECOND_PROMPT]


def judge(manifests: Sequence[Manifest], status: int) -> Iterator[Verdict]:
    """What the conversation's manifests show of each thing that we add."""
    turns = [each for each in manifests if not each.refresh]
    if not turns:
        yield Verdict(False, f"No request reached the proxy, and the client exited with {status}. Is it signed in?")
        return
    yield _edits(turns)
    yield _accepted("the retrieval tool in mid-conversation", [each for each in turns if each.declares_late])
    first_trim = next((position for position, each in enumerate(turns) if each.trim), len(turns))
    yield _accepted("a trim", turns[first_trim:])
    yield _refresh([each for each in manifests if each.refresh])
    yield from _billing(turns)


def _edits(turns: Sequence[Manifest]) -> Verdict:
    for each in turns:
        if each.status in OBJECTIONS and (each.edited or each.enrolled) and not each.trim:
            return Verdict(
                False, f"The provider rejected a request that Headroom had edited, with status {each.status}."
            )
    if not any(each.succeeded and each.edited for each in turns):
        last = turns[-1]
        return Verdict(False, f"Nothing was tested. The last request had status {last.status}: {words.summary(last)}.")
    replay = next((each for each in turns if each.has_earlier_edits and each.usage and not each.trim), None)
    if not replay:
        return Verdict(False, "The provider accepted the edits. The conversation ended too early to show the cache.")
    return _read_from_cache("the edits", replay)


def _accepted(what: str, requests: Sequence[Manifest]) -> Verdict:
    if not requests:
        return Verdict(None, f"Not tried: {what}. This client, model or set of options does not get it.")
    if failed := [each for each in requests if not each.succeeded]:
        return Verdict(False, f"The provider answered {what} with status {failed[0].status}.")
    return Verdict(True, f"The provider accepted {what}.")


def _refresh(refreshes: Sequence[Manifest]) -> Verdict:
    if not refreshes:
        return Verdict(None, "Not tried: a refresh. It needs an Anthropic API key, and no message thread.")
    if not refreshes[-1].usage:
        return Verdict(False, f"The provider answered a refresh with status {refreshes[-1].status}, and no usage.")
    return _read_from_cache("a refresh", refreshes[-1])


def _read_from_cache(what: str, manifest: Manifest) -> Verdict:
    usage = manifest.usage[0]
    counts = f"{usage.read:,} of {manifest.previous_input:,} earlier tokens from its cache"
    if not usage.read or missed_tokens(manifest.previous_input, usage):
        return Verdict(False, f"The provider accepted {what}, but read only {counts}.")
    return Verdict(True, f"The provider accepted {what}, and read {counts}.")


def _billing(turns: Sequence[Manifest]) -> Iterator[Verdict]:
    """Whether a subscription paid for the edited requests. There is no verdict where the provider does not say."""
    allowances = [each.allowance for each in turns if each.allowance and each.edited]
    if any(allowance.billed_despite_room for allowance in allowances):
        yield Verdict(False, "An edited request was billed as extra usage, although your plan has room.")
    elif allowances:
        yield Verdict(True, "No edited request was billed as extra usage while your plan had room.")
