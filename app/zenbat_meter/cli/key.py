"""zenbat key"""

import click

from zenbat_app import json_option
from zenbat_meter.cli import Row, print_rows, read_tokens, with_ledger
lazy from zenbat_meter.ledger import Ledger
lazy from zenbat_meter.ledger.keys import add_key, revoke_key, rotate_key
lazy from zenbat_meter.ledger.operations import find_account
lazy from zenbat_meter.ledger.reports import read_overview


@click.group("key")
def command() -> None:
    """Create, rotate and revoke the accounts' keys."""


@command.command()
@click.argument("account")
@click.option("--label", default="", metavar="TEXT", help="What the key is for.")
@click.option("--spending-cap", metavar="TOKENS", callback=read_tokens, help="The most that it may ever spend.")
@click.option("--expires", metavar="TIME", help="When it stops working, such as 2030-06-01 (00:00 UTC).")
@click.option("--model", "models", multiple=True, metavar="MODEL", help="It may call only these. Repeat for more.")
@with_ledger
def add(
    ledger: Ledger, account: str, label: str, spending_cap: int | None, expires: str | None, models: tuple[str, ...]
) -> None:
    """Make a key, and print it this once."""
    account_id = find_account(ledger, account)
    _print_key(add_key(ledger, account_id, label, spending_cap=spending_cap, expires=expires, models=models or None))


@command.command("list")
@click.argument("account")
@json_option
@with_ledger
def list_(ledger: Ledger, account: str, as_json: bool) -> None:
    """List an account's keys by their ids."""
    keys = read_overview(ledger, find_account(ledger, account))["keys"]
    print_rows(keys, ("id", "label", "state", "created", "expires", "cap_left", "models"), as_json)


@command.command()
@click.argument("key_id")
@with_ledger
def rotate(ledger: Ledger, key_id: str) -> None:
    """Revoke a key, and print the one that replaces it."""
    _print_key(rotate_key(ledger, key_id))


@command.command()
@click.argument("key_id")
@with_ledger
def revoke(ledger: Ledger, key_id: str) -> None:
    """Revoke a key, given its id or the key itself."""
    click.echo(f"Revoked {revoke_key(ledger, key_id)['id']}.")


def _print_key(made: Row) -> None:
    click.echo(made["key"])
    click.echo(f"This is {made['account']}'s key {made['id']}. It is not shown again.", err=True)
