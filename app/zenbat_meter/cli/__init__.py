"""The operator's commands. They import the ledger only when they run, so `--help` works without the extra."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import wraps
from typing import Any

import click

from zenbat_app import config_option, print_columns, printable
lazy from zenbat import Settings
lazy from zenbat_meter.config import Config
lazy from zenbat_meter.ledger import Ledger

type Row = Mapping[str, Any]


def with_ledger(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --config, and passes the command the open ledger first."""

    @config_option
    @wraps(command)
    def run(config: str | None, **arguments: Any) -> None:
        try:
            ledger = Ledger(Config(Settings.load(config)))
            ledger.database.migrate()
        except ModuleNotFoundError as error:
            raise click.ClickException(f"the meter needs {error.name}: pip install 'zenbat[meter]'") from error
        with closing(ledger.database):
            command(ledger, **arguments)

    return run


def read_tokens(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not re.fullmatch(r"[0-9]{1,18}|[0-9]{1,3}([,_][0-9]{3}){1,5}", text):
        raise click.BadParameter("should be a whole number, such as 1000000 or 1,000,000")
    return int(re.sub("[,_]", "", text))


def every_row(read_page: Callable[[int, str | None], Row]) -> Iterator[Row]:
    page: Row = {"has_more": True, "last_id": None}
    while page["has_more"]:
        page = read_page(1000, page["last_id"])
        yield from page["data"]


def print_rows(rows: Iterable[Row], columns: Sequence[str], as_json: bool) -> None:
    rows = list(rows)
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return
    numbers = [index for index, name in enumerate(columns) if any(type(row[name]) is int for row in rows)]
    print_columns(columns, [[cell(row[name]) for name in columns] for row in rows], right=numbers)


def cell(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case list():
            value = ", ".join(value)
    return printable(str(value or "-"))
