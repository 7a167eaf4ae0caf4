"""`headroom demo`: a before and after on a made-up sample."""

import json

import click

from headroom_mitm.cli.common import Config, configured
from headroom_mitm.cli.compress import shorten, verdict

DEMO_LINES = 12


@click.command()
@configured
def demo(config: Config) -> None:
    """Show a before and after on a small, made-up sample. Nothing is stored."""
    for command, text in _samples().items():
        outcome = shorten(config, command, text)
        lines = text.splitlines()
        click.secho(f"$ {command}\n\nBefore, the first {DEMO_LINES} of {len(lines)} lines:", bold=True)
        click.secho("\n".join(lines[:DEMO_LINES]), dim=True)
        click.secho("\nAfter, whole:", bold=True)
        click.echo(outcome.view or text)
        click.secho(f"\n{verdict(outcome)}\n", fg="green")
    click.echo("Tokens removed are not money saved: `headroom estimate` prices them on your own conversations.")


def _samples() -> dict[str, str]:
    """Returns the output of two commands, by command."""
    tests = [f"tests/test_cart.py::test_total[{n}] PASSED" for n in range(1, 121)]
    tests[76] = "tests/test_cart.py::test_total[77] FAILED"
    failure = [
        "________________ test_total[77] ________________",
        "    def test_total(count):",
        ">       assert total(count) == count * 250",
        "E       assert 19249 == 19250",
        "tests/test_cart.py:14: AssertionError",
        "========= 1 failed, 119 passed in 0.41s =========",
    ]
    orders = [{"id": 4100 + n, "status": "shipped", "currency": "EUR", "cents": 250 * n} for n in range(1, 13)]
    return {"pytest -v": "\n".join(tests + failure), "curl localhost:3000/orders": json.dumps(orders, indent=2)}
