"""`stats`, and the three forms in which it and `estimate` show a report."""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click

from headroom_core import manifests
from headroom_core.usage.report import BY_CAUSE, BY_REQUEST, Report
from headroom_mitm.cli.common import Config, configured
from headroom_mitm.report import wording

DIMENSIONS = BY_REQUEST + BY_CAUSE
ROWS_IN_OVERVIEW = 8
ROWS_IN_PAGE = 31


def report_options(command: Callable[..., None]) -> Callable[..., None]:
    by = click.option("--by", type=click.Choice(DIMENSIONS), multiple=True, help="Show only this table, in full.")
    as_json = click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
    html = click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write one page with charts.")
    return by(as_json(html(command)))


@click.command()
@click.option("--days", type=click.FloatRange(0, min_open=True), help="Only the last so many days.")
@report_options
@configured
def stats(config: Config, days: float | None, by: Sequence[str], as_json: bool, html: Path | None) -> None:
    """Show what was saved, net, from the provider's own usage figures."""
    report = Report(config.settings.prices)
    for manifest in manifests(config.store, time.time() - days * 86_400 if days else 0):
        report.add(manifest)
    present(report, by, as_json, html)


def present(report: Report, by: Sequence[str], as_json: bool, html: Path | None) -> None:
    if html:
        html.write_text(_page(report, by or DIMENSIONS), "utf-8")
        click.echo(f"Wrote {html}.", err=True)
    if as_json:
        click.echo(json.dumps(report.plain(), indent=2))
    elif not html:
        click.secho("\n".join(wording.headlines(report)), bold=True)
        print_tables(wording.tables(report, by or DIMENSIONS, None if by else ROWS_IN_OVERVIEW))
        click.echo("\n".join(["", *wording.remarks(report)]))


def print_tables(tables: Iterable[wording.Table]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, highlight=False, emoji=False)
    for title, header, rows, _ in tables:
        columns = [Column(header[0], overflow="fold"), *(Column(name, justify="right") for name in header[1:])]
        table = Table(
            *columns, title=title, title_justify="left", box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0)
        )
        for row in rows:
            table.add_row(*row)
        console.print()
        console.print(table)


def _page(report: Report, dimensions: Sequence[str]) -> str:
    from jinja2 import Environment, PackageLoader

    template = Environment(loader=PackageLoader(__package__, "."), autoescape=True).get_template("stats.html")
    tables = wording.tables(report, dimensions, ROWS_IN_PAGE)
    return template.render(headlines=wording.headlines(report), remarks=wording.remarks(report), tables=tables)
