"""`stats`, and the options and the three forms of the report that it shares with `estimate`."""

import functools
import gc
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from headroom_core.conversation import usage_records
from headroom_core.store.base import Store
from headroom_core.usage.report import Report
from headroom_mitm.advice.summary import closing_lines
from headroom_mitm.cli.common import Config, configured, for_users
from headroom_mitm.cli.period import period_options
from headroom_mitm.report import tables, text


@dataclass(frozen=True)
class ReportForm:
    """How a report is to be shown."""

    by: Sequence[str]
    as_json: bool
    html: Path | None


def report_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the time from which to report, as `since`, and its `form`."""

    @period_options
    @click.option("--by", type=click.Choice(tables.NAMES), multiple=True, help="Show this table, in full.")
    @click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
    @click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write one page with charts.")
    @functools.wraps(command)
    def wrapper(by: Sequence[str], as_json: bool, html: Path | None, **others: Any) -> None:
        if html and not html.parent.is_dir():  # Said now, and not after minutes of work.
            raise click.BadParameter(f"There is no folder {html.parent}.", param_hint="--html")
        command(form=ReportForm(by, as_json, html), **others)

    return wrapper


@click.command()
@report_options
@configured
@for_users
def stats(config: Config, stores: Mapping[str, Store], since: float, form: ReportForm) -> None:
    """Show where your money went, and what Headroom saved, from the provider's own usage figures."""
    gc.disable()  # The report makes many objects and no cycles.
    report = Report(config.settings.prices, since=since)
    for user, store in stores.items():
        for manifest in usage_records.manifests(store, since):
            report.add(manifest, user)
    if since and not report.total.requests:
        report.has_earlier = any(usage_records.any_before(store, since) for store in stores.values())
    present(report, form, closing_lines())


def present(report: Report, form: ReportForm, advice: Sequence[str] = ()) -> None:
    """Show a report in the forms that were asked for. Those for people end with the lines of `advice`."""
    if form.html:
        from headroom_mitm.report import page  # Imports Jinja.

        form.html.write_text(page.render(report, form.by, advice), "utf-8")
        click.echo(f"Wrote {form.html}.", err=True)
    if form.as_json:
        click.echo(json.dumps(report.plain(), indent=2))
    elif not form.html:
        click.echo(text.render(report, form.by, advice))
