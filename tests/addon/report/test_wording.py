"""The sentences of a report."""

import pytest

from headroom_core.usage.manifest import Manifest, Share
from headroom_core.usage.report import Report
from headroom_core.wire.reply import Usage
from headroom_mitm.report import wording


def reported(*shares, login):
    report = Report({})
    usage = [Usage(read=1_000_000, written=40_000)]
    whose = (1.8e9, "claude-code", "subscription", "anthropic", "claude-opus-5-6")
    report.add(Manifest(*whose, login=login, status=200, previous_input=1_000_000, carried=shares, usage=usage))
    return report


@pytest.mark.parametrize(
    ("login", "tokens", "start"),
    [
        (False, 500_000, "Saved $0.10 (20.0% of the bill), net"),
        (False, -400_000, "Lost $0.08 (25.0% of the bill), net"),
        (True, 500_000, "Saved 20.0% of usage at list prices, net (about 9.1% saved at a plan's weights"),
        (True, -400_000, "Lost 25.0% of usage at list prices, net (about 8.7% lost at a plan's weights"),
    ],
)
def test_a_headline_names_a_loss_and_gives_a_login_both_figures(login, tokens, start):
    [headline] = wording.headlines(reported(Share("Bash", "log", tokens), login=login))
    assert headline.startswith(start)


def test_the_saving_says_how_much_of_it_needs_trims():
    report = reported(Share("Bash", "log", 100_000), Share("Bash", "deep", 300_000), login=False)
    assert wording.totals(report)[1].notes == ["Up to $0.06 of it, or 75%, needs trims."]
