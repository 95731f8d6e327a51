"""zenbat key"""

from typing import TYPE_CHECKING

import click

from zenbat_app.cli.options import json_option
from zenbat_meter.cli import Row, print_rows, with_ledger

if TYPE_CHECKING:
    from zenbat_meter.ledger.books import Ledger


@click.group("key")
def command() -> None:
    """Create, rotate and revoke the accounts' keys."""


@command.command()
@click.argument("account")
@click.option("--label", default="", metavar="TEXT", help="What the key is for.")
@with_ledger
def add(ledger: Ledger, account: str, label: str) -> None:
    """Make a key, and print it this once."""
    from zenbat_meter.ledger.keys import add_key
    from zenbat_meter.ledger.office import find_account

    _print_key(add_key(ledger, find_account(ledger, account), label))


@command.command("list")
@click.argument("account")
@json_option
@with_ledger
def list_(ledger: Ledger, account: str, as_json: bool) -> None:
    """List an account's keys by their ids."""
    from zenbat_meter.ledger.office import find_account
    from zenbat_meter.ledger.reports import read_overview

    keys = read_overview(ledger, find_account(ledger, account))["keys"]
    print_rows(keys, ("id", "label", "created", "revoked"), as_json)


@command.command()
@click.argument("key_id")
@with_ledger
def rotate(ledger: Ledger, key_id: str) -> None:
    """Revoke a key, and print the one that replaces it."""
    from zenbat_meter.ledger.keys import rotate_key

    _print_key(rotate_key(ledger, key_id))


@command.command()
@click.argument("key_id")
@with_ledger
def revoke(ledger: Ledger, key_id: str) -> None:
    """Revoke a key, given its id or the key itself."""
    from zenbat_meter.ledger.keys import revoke_key

    click.echo(f"Revoked {revoke_key(ledger, key_id)['id']}.")


def _print_key(made: Row) -> None:
    click.echo(made["key"])
    click.echo(f"This is {made['account']}'s key {made['id']}. It is not shown again.", err=True)
