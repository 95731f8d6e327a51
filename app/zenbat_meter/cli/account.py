"""zenbat account"""

import json
from functools import partial
from itertools import islice

import click

from zenbat_app import json_option, print_columns
from zenbat_meter.cli import cell, every_row, print_rows, with_ledger
lazy from zenbat_meter.ledger import Ledger
lazy from zenbat_meter.ledger.operations import add_account, change_account, find_account
lazy from zenbat_meter.ledger.reports import list_accounts, list_requests, read_overview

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
    add_account(ledger, account, plan)
    click.echo(f"Added {account}. Give it a key with `zenbat key add`.")


@command.command("set")
@click.argument("account")
@plan_option
@with_ledger
def set_(ledger: Ledger, account: str, plan: str) -> None:
    """Move an account to another plan, as of now."""
    change_account(ledger, find_account(ledger, account), plan=plan)
    click.echo(f"{account} is now on {plan}.")


@command.command()
@click.argument("account")
@with_ledger
def suspend(ledger: Ledger, account: str) -> None:
    """Stop an account's keys from calling models. Open requests finish."""
    change_account(ledger, find_account(ledger, account), suspended=True)
    click.echo(f"{account} is suspended. `zenbat account resume` undoes it.")


@command.command()
@click.argument("account")
@with_ledger
def resume(ledger: Ledger, account: str) -> None:
    """End a suspension."""
    change_account(ledger, find_account(ledger, account), suspended=False)
    click.echo(f"{account} can call models again.")


@command.command("list")
@json_option
@with_ledger
def list_(ledger: Ledger, as_json: bool) -> None:
    """List the accounts and their balances."""
    columns = ("name", "plan", "spendable", "allowance", "credit", "reserved", "suspended")
    print_rows(every_row(partial(list_accounts, ledger)), columns, as_json)


@command.command()
@click.argument("account")
@json_option
@with_ledger
def show(ledger: Ledger, account: str, as_json: bool) -> None:
    """Show an account's balance, calls and spend."""
    overview = read_overview(ledger, find_account(ledger, account))
    if as_json:
        click.echo(json.dumps(overview, indent=2))
        return
    shown = {name: value for name, value in overview.items() if name not in ("now", "key_id", "plan_page")}
    shown["spend_30_days"] = f"${overview['spend_30_days']['dollars']}"
    shown["keys"] = [key["id"] for key in overview["keys"] if key["state"] == "active"]
    print_columns(None, [(name, cell(value)) for name, value in shown.items()])


@command.command()
@click.argument("account")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@click.option("--model", metavar="MODEL", help="Only this model's.")
@click.option("--key", metavar="KEY_ID", help="Only this key's.")
@json_option
@with_ledger
def requests(ledger: Ledger, account: str, limit: int, model: str | None, key: str | None, as_json: bool) -> None:
    """List an account's requests, newest first."""
    rows = every_row(partial(list_requests, ledger, find_account(ledger, account), model=model, key=key))
    columns = ("time", "id", "key_id", "endpoint", "model", "status", "basis", "billed_tokens", "calls", "paid")
    print_rows(islice(rows, limit), columns, as_json)
