"""`headroom compress`: one result, as the model would see it."""

import codecs
from typing import BinaryIO

import click

from headroom_core.compress.codes import WORDS
from headroom_core.compress.context import Context, Outcome
from headroom_core.compress.gates import Compressor
from headroom_core.compress.marker import original_hash
from headroom_core.conversation import keys
from headroom_core.wire.call import Call
from headroom_mitm.cli.common import Config, configured


@click.command()
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--command", default="", help="The command that printed it. `cat x.py` keeps every line, for one.")
@configured
def compress(config: Config, file: BinaryIO, command: str) -> None:
    """Shorten FILE, or standard input, as a shell command's result. `headroom show` gives the text back.

    Line ends are read as LF. The file itself is not changed.
    """
    text = _text_of(file)
    outcome = shorten(config, command, text)
    shown = outcome.view or text
    if outcome.lossy:
        config.store.write(put={keys.original(original_hash(text)): text.encode()})
        shown += "\n"
    click.echo(shown.encode(), nl=False)
    click.echo(verdict(outcome), err=True)


def shorten(config: Config, command: str, text: str) -> Outcome:
    """Returns the decision about a text as the first result of a conversation."""
    context = Context(Call("", "shell", {"command": command}), profile=config.settings.profile)
    return Compressor(config.settings.exclude).shorten(text, context)


def verdict(outcome: Outcome) -> str:
    """Returns one line on what was done, or why nothing was."""
    if outcome.view is None:
        return f"Unchanged: {WORDS[outcome.reason]}."
    how = ", ".join(WORDS[name] for name in outcome.compressors)
    if not outcome.lossy:
        how += "; lossless"
    return f"{outcome.tokens_before:,} → {outcome.tokens_after:,} tokens ({how})."


def _text_of(file: BinaryIO) -> str:
    try:
        # Unlike `bytes.decode`, this takes a file that ends in the middle of a character.
        return codecs.getincrementaldecoder("utf-8-sig")().decode(file.read()).replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise click.ClickException(f"{file.name} is not UTF-8 text (line {line}): save it as UTF-8.") from None
