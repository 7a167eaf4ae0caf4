"""`headroom trial`: start, report and end a hold-out."""

import gc
import json
import secrets
import time
from collections.abc import Mapping

import click
import msgspec

from headroom_core.conversation import usage_records
from headroom_core.conversation.trial import latest_in, save
from headroom_core.store.base import DAY, Store
from headroom_core.usage.prices import Price
from headroom_core.usage.report import Report
from headroom_core.usage.trial import Trial
from headroom_mitm.audit.overview import minute
from headroom_mitm.cli.common import Config, configured, for_users
from headroom_mitm.report.text import wrapped
from headroom_mitm.report.wording import counted, dollars
from headroom_mitm.trial import report, tally

RECENT_DAYS = 30
NO_TRIAL = "No trial has been started. `headroom trial start` holds out half of your new sessions, to compare them."

type Stores = Mapping[str, Store]


@click.command()
@click.argument("action", type=click.Choice(["start", "report", "end"]), default="report")
@click.option("--share", type=click.IntRange(5, 95), metavar="PERCENT", help="How many to hold out: 50 by default.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@configured
@for_users
def trial(config: Config, stores: Stores, action: str, share: int | None, as_json: bool) -> None:
    """Send a random share of new sessions through untouched, and compare them with the rest.

    Without an action, it reports.
    """
    if share and action != "start":
        raise click.UsageError("--share goes with `headroom trial start`.")
    if as_json and action == "start":
        raise click.UsageError("--json goes with a report.")
    gc.disable()  # Reading the store makes many objects and no cycles.
    if action == "start":
        _start(stores, config.settings.prices, (share or 50) / 100)
        return
    if action == "end":
        _end(stores)
    _report(stores, config.settings.prices, as_json)


def _start(stores: Stores, prices: Mapping[str, Price], share: float) -> None:
    if running := [each for each in _trials(stores).values() if not each.ended]:
        raise click.ClickException(f"A trial has run since {minute(running[0].started)}. First `headroom trial end`.")
    started = Trial(secrets.token_hex(6), share, time.time())
    forecast = _forecast(stores, prices, started)
    for store in stores.values():
        save(store, started)
    click.echo(f"Started. {share:.0%} of new sessions, drawn at random, now go through untouched.")
    click.echo(wrapped(forecast))
    click.echo(wrapped(report.USUAL_SIZES))
    click.echo("`headroom trial` reports, and `headroom trial end` ends it.")


def _forecast(stores: Stores, prices: Mapping[str, Price], started: Trial) -> str:
    """What a trial will cost, judged by the recent past."""
    recent = Report(prices)
    first = started.started - DAY
    for user, store in stores.items():
        for manifest in usage_records.manifests(store, started.started - RECENT_DAYS * DAY):
            recent.add(manifest, user)
            first = min(first, manifest.at)
    saved = recent.total.net_dollars_saved
    price = f"It forgoes {started.share:.0%} of Headroom's saving"
    if saved <= 0:
        return f"{price}. None is on record yet: `headroom estimate` shows what to expect."
    days = round((started.started - first) / DAY)
    weekly = dollars(saved * started.share * 7 / days)
    return f"{price}: about {weekly} a week at list prices, as it saved {dollars(saved)} in {counted(days, 'day')}."


def _end(stores: Stores) -> None:
    running = {user: each for user, each in _trials(stores).items() if not each.ended}
    if not running:
        raise click.ClickException("No trial is running.")
    now = time.time()
    for user, each in running.items():
        save(stores[user], msgspec.structs.replace(each, ended=now))
    click.echo("Ended. New sessions are no longer held out; those that were stay untouched.\n", err=True)


def _report(stores: Stores, prices: Mapping[str, Price], as_json: bool) -> None:
    """Report on the latest trial, over all the users who are in it."""
    trials = _trials(stores)
    if not trials:
        raise click.ClickException(NO_TRIAL)
    latest = max(trials.values(), key=lambda each: (each.started, not each.ended))
    taking_part = {user: each for user, each in trials.items() if each.id == latest.id}
    sessions = [
        totals for user, each in taking_part.items() for totals in tally.sessions_of(each, stores[user], prices)
    ]
    click.echo(json.dumps(report.as_json(latest, sessions), indent=2) if as_json else report.as_text(latest, sessions))


def _trials(stores: Stores) -> dict[str, Trial]:
    """The latest trial of each user who has had one."""
    return {user: found for user, store in stores.items() if (found := latest_in(store))}
