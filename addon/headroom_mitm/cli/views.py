"""`compress` and `demo`: one result, as the model would see it."""

import codecs
import json
from typing import BinaryIO

import click

from headroom_core.call import Call
from headroom_core.compress.context import Context, Outcome
from headroom_core.compress.gates import Compressor
from headroom_core.marker import original_hash
from headroom_core.retrieval import originals
from headroom_mitm.cli.config import Config, configured

DEMO_LINES = 12


@click.command()
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--command", default="", help="The command that printed it. `cat x.py` keeps every line, for one.")
@configured
def compress(config: Config, file: BinaryIO, command: str) -> None:
    """Shorten FILE, or standard input, as a shell command's result. `headroom show` gives the text back.

    Line ends are read as LF. The file itself is not changed.
    """
    try:
        # Unlike `bytes.decode`, this takes a file that ends in the middle of a character.
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(file.read()).replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise click.ClickException(f"{file.name} is not UTF-8 text (line {line}): save it as UTF-8.") from None
    outcome = _shorten(config, command, text)
    if outcome.lossy:
        config.store.write(put={originals.address(original_hash(text)): text.encode()})
    click.echo((text if outcome.view is None else outcome.view + "\n" * outcome.lossy).encode(), nl=False)
    click.echo(_verdict(outcome), err=True)


@click.command()
@configured
def demo(config: Config) -> None:
    """Show a before and after on a small, made-up sample. Nothing is stored."""
    for command, text in _samples().items():
        outcome, lines = _shorten(config, command, text), text.splitlines()
        click.secho(f"$ {command}\n\nBefore, the first {DEMO_LINES} of {len(lines)} lines:", bold=True)
        click.secho("\n".join(lines[:DEMO_LINES]), dim=True)
        click.secho("\nAfter, whole:", bold=True)
        click.echo(outcome.view or text)
        click.secho(f"\n{_verdict(outcome)}\n", fg="green")
    click.echo("Tokens removed are not money saved: `headroom estimate` prices them on your own conversations.")


def _shorten(config: Config, command: str, text: str) -> Outcome:
    context = Context(Call("", "shell", {"command": command}), profile=config.settings.profile)
    return Compressor(config.settings.exclude).shorten(text, context)


def _verdict(outcome: Outcome) -> str:
    if outcome.view is None:
        return f"Unchanged: {outcome.reason}."
    how = ", ".join(outcome.compressors) + ("" if outcome.lossy else "; lossless")
    return f"{outcome.tokens_before:,} → {outcome.tokens_after:,} tokens ({how})."


def _samples() -> dict[str, str]:
    tests = [f"tests/test_cart.py::test_total[{n}] {'FAILED' if n == 77 else 'PASSED'}" for n in range(1, 121)]
    failure = [
        "________________ test_total[77] ________________",
        "    def test_total(count):",
        ">       assert total(count) == count * 250",
        "E       assert 19249 == 19250",
        "tests/test_cart.py:14: AssertionError",
        "========= 1 failed, 119 passed in 0.41s =========",
    ]
    orders = [{"id": 4100 + n, "status": "shipped", "currency": "EUR", "cents": 250 * n} for n in range(1, 13)]
    return {"pytest -v": "\n".join(tests + failure), "curl localhost:3000/orders": json.dumps(orders, indent=2)}
