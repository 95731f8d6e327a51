"""zenbat account"""

import json
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import click

from zenbat_app.cli.options import json_option
from zenbat_meter.cli import cell, every_row, print_rows, with_ledger

if TYPE_CHECKING:
    from zenbat_meter.ledger.books import Ledger

plan_option = click.option("--plan", required=True, metavar="PLAN", help="One of the settings file's plans.")


@click.group("account")
def command() -> None:
    """Manage the meter's accounts."""


@command.command()
@click.argument("account")
@plan_option
@with_ledger
def add(ledger: Ledger, account: str, plan: str) -> None:
    """Open an account."""
    from zenbat_meter.ledger.office import add_account

    add_account(ledger, account, plan)
    click.echo(f"Added {account}. Give it a key with `zenbat key add`.")


@command.command("set")
@click.argument("account")
@plan_option
@with_ledger
def set_(ledger: Ledger, account: str, plan: str) -> None:
    """Move an account to another plan, as of now."""
    from zenbat_meter.ledger.office import find_account, set_plan

    set_plan(ledger, find_account(ledger, account), plan)
    click.echo(f"{account} is now on {plan}.")


@command.command("list")
@json_option
@with_ledger
def list_(ledger: Ledger, as_json: bool) -> None:
    """List the accounts and their balances."""
    from zenbat_meter.ledger.reports import list_accounts

    columns = ("name", "plan", "spendable", "allowance", "credit", "reserved")
    print_rows(every_row(partial(list_accounts, ledger)), columns, as_json)


@command.command()
@click.argument("account")
@json_option
@with_ledger
def show(ledger: Ledger, account: str, as_json: bool) -> None:
    """Show an account's balance, calls and spend."""
    from zenbat_meter.ledger.office import find_account
    from zenbat_meter.ledger.reports import read_overview

    overview = read_overview(ledger, find_account(ledger, account))
    if as_json:
        click.echo(json.dumps(overview, indent=2))
        return
    overview["spend_30_days"] = f"${overview['spend_30_days']['dollars']}"
    overview["keys"] = ", ".join(key["id"] for key in overview["keys"] if not key["revoked"])
    for name, value in overview.items():
        click.echo(f"{name:<18}{cell(value)}")


@command.command()
@click.argument("account")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@json_option
@with_ledger
def requests(ledger: Ledger, account: str, limit: int, as_json: bool) -> None:
    """List an account's requests, newest first."""
    from zenbat_meter.ledger.office import find_account
    from zenbat_meter.ledger.reports import list_requests

    rows = every_row(partial(list_requests, ledger, find_account(ledger, account)))
    columns = ("time", "endpoint", "model", "status", "cached_tokens", "billed_tokens", "cost")
    print_rows(islice(rows, limit), columns, as_json)
