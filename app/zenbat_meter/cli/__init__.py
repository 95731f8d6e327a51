"""The operator's commands. They import the ledger only when they run, so `--help` works without the extra."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import wraps
from typing import Any

import click

from zenbat_app.cli.options import config_option
from zenbat_app.cli.terminal import printable

Row = dict[str, Any]


def with_ledger(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --config, and passes the command the open ledger first."""

    @config_option
    @wraps(command)
    def run(config: str | None, **arguments: Any) -> None:
        try:
            from zenbat import Settings
            from zenbat_meter.config import Config
            from zenbat_meter.ledger.books import Ledger

            ledger = Ledger(Config(Settings.load(config)))
            ledger.database.migrate()
        except ModuleNotFoundError as error:
            raise click.ClickException(f"the meter needs {error.name}: pip install 'zenbat[meter]'") from error
        with closing(ledger.database):
            command(ledger, **arguments)

    return run


def every_row(read_page: Callable[[int, str | None], Row]) -> Iterator[Row]:
    page: Row = {"has_more": True, "last_id": None}
    while page["has_more"]:
        page = read_page(1000, page["last_id"])
        yield from page["data"]


def print_rows(rows: Iterable[Row], columns: Sequence[str], as_json: bool) -> None:
    """Nothing is wrapped or cut, so that ids can be copied and lines can be searched."""
    rows = list(rows)
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return
    lines = [list(columns), *([cell(row[name]) for name in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligns = [">" if rows and type(rows[0][name]) is int else "<" for name in columns]
    for line in lines:
        click.echo("  ".join(map("{:{}{}}".format, line, aligns, widths, strict=False)).rstrip())


def cell(value: object) -> str:
    return f"{value:,}" if type(value) is int else printable(str(value or "-"))
