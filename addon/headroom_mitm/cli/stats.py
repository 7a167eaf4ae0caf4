"""`stats`, and the options and the three forms of the report that it shares with `estimate`."""

import functools
import gc
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from headroom_core.usage.report import Report
from headroom_mitm.cli.common import Config, configured
from headroom_mitm.report import subtotals, tables, text

DAY_S = 86_400


@dataclass(frozen=True)
class Form:
    """How a report is to be shown."""

    by: Sequence[str]
    as_json: bool
    html: Path | None


def report_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the time from which to report, as `since`, and its `form`."""

    @click.option("--since", type=click.DateTime(), metavar="DATE", help="Only from this day on: 2027-01-31.")
    @click.option("--days", type=click.FloatRange(0, min_open=True), metavar="N", help="Only the last N days.")
    @click.option("--by", type=click.Choice(tables.NAMES), multiple=True, help="Show this table, in full.")
    @click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
    @click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write one page with charts.")
    @functools.wraps(command)
    def wrapper(
        since: datetime | None, days: float | None, by: Sequence[str], as_json: bool, html: Path | None, **others: Any
    ) -> None:
        if html and not html.parent.is_dir():  # Said now, and not after minutes of work.
            raise click.BadParameter(f"There is no folder {html.parent}.", param_hint="--html")
        starts = [0.0]
        if since and since.year > 1970:
            starts.append(since.timestamp())
        if days:
            starts.append(time.time() - days * DAY_S)
        command(since=max(starts), form=Form(by, as_json, html), **others)

    return wrapper


@click.command()
@report_options
@configured
def stats(config: Config, since: float, form: Form) -> None:
    """Show where your money went, and what Headroom saved, from the provider's own usage figures."""
    gc.disable()  # The report makes many objects and no cycles.
    present(subtotals.report_on(config.store, config.settings.prices, since), form)


def present(report: Report, form: Form) -> None:
    """Show a report in the forms that were asked for."""
    if form.html:
        from headroom_mitm.report import page  # Imports Jinja.

        form.html.write_text(page.render(report, form.by), "utf-8")
        click.echo(f"Wrote {form.html}.", err=True)
    if form.as_json:
        click.echo(json.dumps(report.plain(), indent=2))
    elif not form.html:
        click.echo(text.render(report, form.by))
