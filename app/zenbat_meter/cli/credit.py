"""zenbat credit"""

from functools import partial
from itertools import islice

import click

from zenbat_app import json_option
from zenbat_meter.cli import Row, every_row, print_rows, read_tokens, with_ledger
lazy from zenbat_meter.ledger import Ledger
lazy from zenbat_meter.ledger.audit import audit
lazy from zenbat_meter.ledger.operations import correct, find_account, top_up
lazy from zenbat_meter.ledger.reports import list_entries

tokens_argument = click.argument("tokens", callback=read_tokens)
once_option = click.option("--idempotency-key", metavar="ID", help="Running the command again with it changes nothing.")


@click.group("credit")
def command() -> None:
    """Add credit, and inspect the ledger."""


@command.command()
@click.argument("account")
@tokens_argument
@once_option
@with_ledger
def add(ledger: Ledger, account: str, tokens: int, idempotency_key: str | None) -> None:
    """Add from 1,000,000 ($5) to 100,000,000 tokens."""
    _report("Added", top_up(ledger, find_account(ledger, account), tokens, idempotency_key))


@command.command()
@click.argument("account")
@tokens_argument
@once_option
@with_ledger
def remove(ledger: Ledger, account: str, tokens: int, idempotency_key: str | None) -> None:
    """Take credit back. What has been spent of it becomes a debt."""
    _report("Removed", correct(ledger, find_account(ledger, account), -tokens, idempotency_key))


@command.command()
@click.argument("account")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@json_option
@with_ledger
def history(ledger: Ledger, account: str, limit: int, as_json: bool) -> None:
    """List the changes to an account's balance, newest first."""
    rows = every_row(partial(list_entries, ledger, find_account(ledger, account)))
    print_rows(islice(rows, limit), ("time", "kind", "allowance", "credit", "request_id", "idempotency_key"), as_json)


@command.command("audit")
@with_ledger
def audit_(ledger: Ledger) -> None:
    """Check that every balance is the sum of its entries."""
    if faults := audit(ledger):
        click.echo("\n".join(faults))
        raise click.ClickException("the ledger does not add up")
    click.echo("The ledger adds up.")


def _report(verb: str, entered: Row) -> None:
    amount = f"{abs(entered['tokens']):,} tokens (${entered['dollars'].lstrip('-')})"
    done = "This was done before, so nothing changed" if entered["repeated"] else f"{verb} {amount}"
    click.echo(f"{done}. {entered['account']} has {entered['credit']:,} tokens of credit.")
