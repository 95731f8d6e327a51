"""zenbat plan"""

import click

from zenbat_app import json_option
from zenbat_meter.cli import print_rows, with_ledger
lazy from zenbat_meter.ledger import Ledger
lazy from zenbat_meter.ledger.reports import list_plans


@click.group("plan")
def command() -> None:
    """List the plans. They are set in the settings file, under [meter.plans]."""


@command.command("list")
@json_option
@with_ledger
def list_(ledger: Ledger, as_json: bool) -> None:
    """List the plans and their allowances."""
    print_rows(list_plans(ledger), ("name", "daily_tokens", "calls_per_period"), as_json)
