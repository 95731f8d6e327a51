"""zenbat plan"""

from typing import TYPE_CHECKING

import click

from zenbat_app.cli.options import json_option
from zenbat_meter.cli import print_rows, with_ledger

if TYPE_CHECKING:
    from zenbat_meter.ledger.books import Ledger


@click.group("plan")
def command() -> None:
    """List the plans. They are set in the settings file, under [meter.plans]."""


@command.command("list")
@json_option
@with_ledger
def list_(ledger: Ledger, as_json: bool) -> None:
    """List the plans and their allowances."""
    from zenbat_meter.ledger.reports import list_plans

    print_rows(list_plans(ledger), ("name", "daily_tokens", "calls_per_period"), as_json)
