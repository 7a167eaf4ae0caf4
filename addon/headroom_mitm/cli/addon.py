"""`headroom addon`: the script for plain mitmproxy, for those who have the package and no checkout."""

import click

SCRIPT = '''\
"""Headroom, for `mitmdump -s headroom_addon.py` and `mitmweb -s headroom_addon.py`."""

from headroom_mitm.addon import create

addons = create()
'''


@click.command()
def addon() -> None:
    """Print the script that loads Headroom into the mitmdump or mitmweb that was installed with it.

    \b
    headroom addon > headroom_addon.py
    mitmdump -s headroom_addon.py
    """
    click.echo(SCRIPT, nl=False)
