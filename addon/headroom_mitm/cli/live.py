"""`doctor --live`: one tiny conversation with the user's own client and account."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from headroom_core.cache.model import missed_tokens
from headroom_core.usage.manifest import Manifest
from headroom_mitm.cli.common import Config
from headroom_mitm.cli.connect import run_through

# The second step makes the client resend the first result, which is when its edit has to be replayed.
PROMPT = "Run `cat build.log` in the shell. Then, as a separate step, run `echo checked`. Then say what failed."
COMMANDS = {
    "claude": ["claude", "-p", PROMPT, "--allowedTools", "Bash(cat build.log),Bash(echo checked)"],
    "codex": ["codex", "exec", "--skip-git-repo-check", "--sandbox", "read-only", PROMPT],
    "gemini": [
        "gemini",
        "--skip-trust",
        "--allowed-tools",
        "run_shell_command(cat),run_shell_command(echo)",
        "-p",
        PROMPT,
    ],
}
LOG = "".join(f"tests/test_sum.py::test_case[{n}] {'FAILED' if n == 77 else 'PASSED'}\n" for n in range(200))


def check(config: Config, client: str, *, ask: bool) -> bool:
    if ask:
        click.confirm(f"Run {client} on a made-up log? It makes about three requests on your account", abort=True)
    manifests: list[Manifest] = []
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "build.log").write_text(LOG)
        status = run_through(config, COMMANDS[client], manifests.append, folder)
    passed, verdict = judge([manifest for manifest in manifests if manifest.billed], status)
    click.secho(verdict, fg="green" if passed else "red")
    return passed


def judge(manifests: Sequence[Manifest], status: int) -> tuple[bool, str]:
    if not manifests:
        return False, f"No request reached the proxy, and the client exited with {status}. Is it signed in?"
    if refused := [each for each in manifests if each.status in (400, 403) and (each.edited or each.enrolled)]:
        return False, f"The provider rejected a request that Headroom had edited, with status {refused[0].status}."
    if not any(each.succeeded and each.edited for each in manifests):
        return (
            False,
            f"Nothing was tested. The last request had status {manifests[-1].status}: {manifests[-1].summary()}.",
        )
    if not (replays := [each for each in manifests if each.has_earlier_edits and each.usage]):
        return False, "The provider accepted the edits. The conversation ended too early to show the cache."
    read, earlier = replays[-1].usage[0].read, replays[-1].previous_input
    if not read or missed_tokens(earlier, replays[-1].usage[0]):
        return False, f"The provider accepted the edits, but read only {read:,} of {earlier:,} tokens from its cache."
    return True, f"The provider accepted the edits, and read {read:,} of {earlier:,} earlier tokens from its cache."
