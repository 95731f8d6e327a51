"""zenbat usage"""

import json

import click

from zenbat_app import json_option
from zenbat_meter.cli import print_rows, with_ledger
lazy from zenbat_meter.ledger import Ledger
lazy from zenbat_meter.ledger.operations import find_account
lazy from zenbat_meter.ledger.usage import as_csv, column_names, read_usage


@click.command("usage")
@click.option("--from", "first", metavar="DATE", help="The first day, in UTC.  [default: 30 days in all]")
@click.option("--to", "last", metavar="DATE", help="The last day.  [default: today]")
@click.option("--by", default="account", show_default=True, help="Some of account, day, model and key, with commas.")
@click.option("--account", metavar="ACCOUNT", help="Only this account's.")
@click.option("--model", metavar="MODEL", help="Only this model's.")
@click.option("--key", metavar="KEY_ID", help="Only this key's.")
@json_option
@click.option("--csv", "csv", is_flag=True, help="Print CSV.")
@with_ledger
def command(
    ledger: Ledger,
    first: str | None,
    last: str | None,
    by: str,
    account: str | None,
    model: str | None,
    key: str | None,
    as_json: bool,
    csv: bool,
) -> None:
    """Sum up requests, tokens and dollars over a range of days."""
    if as_json and csv:
        raise click.UsageError("choose --json or --csv")
    account_id = None if account is None else find_account(ledger, account)
    report = read_usage(ledger, account_id, first=first, last=last, by=by, model=model, key=key)
    if as_json:
        click.echo(json.dumps(report, indent=2))
    elif csv:
        # As bytes, or Windows would add to the line ends.
        click.echo(as_csv(report).encode(), nl=False)
    else:
        columns = column_names(report)
        total = dict.fromkeys(columns, " ") | {columns[0]: "total"} | report["total"]
        print_rows([*report["data"], total], columns, as_json=False)
