"""`headroom config`: each option's value, and where it was set."""

import re

import click

from headroom_mitm.cli.common import Config, configured
from headroom_mitm.config import own_file
from headroom_mitm.options import PREFIX, spelt

_PASSWORD = re.compile(r"(?<=://).*(?=@)|(?<=password=)[^&]*")


@click.command()
@configured
def config(config: Config) -> None:
    """Show each option's value, and where it was set."""
    shown = {name: _PASSWORD.sub("***", spelt(value)) or '""' for name, value in config.values.items()}
    name_width = len(PREFIX) + max(map(len, shown))
    value_width = max(map(len, shown.values()))
    for name, value in shown.items():
        click.echo(f"{PREFIX + name:{name_width}}  {value:{value_width}}  {config.choices[name].source}")
    click.echo(f"\nTo keep a value, put it in {own_file()}.")
