"""`learn`: write down which shapes of result the model keeps asking back."""

from collections.abc import Mapping
from itertools import chain

import click

from headroom_core.conversation.usage_records import manifests
from headroom_core.store.base import Store
from headroom_core.usage import learning
from headroom_mitm import files
from headroom_mitm.cli.common import Config, configured, for_users
from headroom_mitm.options import BadOption, UserFiles, recommendations_path
from headroom_mitm.report import text
from headroom_mitm.report.tables import Table
from headroom_mitm.report.wording import counted, printable

ROWS = 20
AUTH_MODES = {"payg": "API key", "oauth": "OAuth"}


@click.command()
@configured
@for_users
def learn(config: Config, stores: dict[str, Store]) -> None:
    """Write recommendations.toml: results of a shape that the model keeps asking back get lossless edits only."""
    tallies = learning.tally(chain.from_iterable(map(manifests, stores.values())))
    if tallies:
        click.echo(text.table(_asked_back(tallies)) + "\n")
    try:
        earlier = UserFiles.read().gentler
    except BadOption as error:
        raise BadOption(f"{error} Mend or delete it first.") from None
    content = learning.recommendations(tallies, earlier)
    path = recommendations_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write(path, content.encode(), 0o644)
    count = counted(len(learning.parse_recommendations(content)), "recommendation")
    click.echo(f"{path} has {count}. A proxy reads it when it starts.")


def _asked_back(tallies: Mapping[learning.Key, learning.Tally]) -> Table:
    ranked = sorted(tallies.items(), key=lambda pair: -pair[1].retrievals - pair[1].reruns)[:ROWS]
    rows = []
    for (auth, family, shape), tally in ranked:
        name = printable(f"{tally.tool} {shape} ({family}, {AUTH_MODES.get(auth, auth)})")
        rows.append([name, *map(str, tally.counts), "yes" if tally.calls_for_gentler else ""])
    return Table("Asked back", ["results of", "shortened", "retrieved", "rerun", "gentler"], rows)
