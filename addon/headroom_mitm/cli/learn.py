"""`learn`."""

import click

from headroom_core import manifests
from headroom_core.usage import learning
from headroom_mitm.cli.common import Config, configured
from headroom_mitm.cli.stats import print_tables
from headroom_mitm.options import BadOption, UserFiles, recommendations_path
from headroom_mitm.report.wording import Table, printable

ROWS = 20


@click.command()
@configured
def learn(config: Config) -> None:
    """Write recommendations.toml: results of a shape that the model keeps asking back get lossless edits only."""
    tallies = learning.tally(manifests(config.store))
    ranked = sorted(tallies.items(), key=lambda pair: -pair[1].retrievals - pair[1].reruns)[:ROWS]
    header = ["results of", "shortened", "retrieved", "rerun", "gentler"]
    rows = [
        [printable(f"{each.tool} {shape} ({family}, {auth})"), *map(str, each.counts), "yes" * each.calls_for_gentler]
        for (auth, family, shape), each in ranked
    ]
    print_tables([Table("Asked back", header, rows, [])] if rows else [])
    try:
        earlier = UserFiles.read().gentler
    except BadOption as error:
        raise BadOption(f"{error} Mend or delete it first.") from None
    text = learning.recommendations(tallies, earlier)
    path = recommendations_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".new").write_text(text, "utf-8")
    path.with_suffix(".new").replace(path)
    count = len(learning.parse_recommendations(text))
    click.echo(f"{path} has {count} recommendation{'s' * (count != 1)}. A proxy reads it when it starts.")
