"""`zenbat compare`: one text or request on every model."""

from collections.abc import Sequence

import click
import msgspec

from zenbat import Registry, Settings, insight
from zenbat.requests import Format
from zenbat_app.cli.columns import print_columns
from zenbat_app.cli.inputs import chat_option, errors_in, file_argument, read_text
from zenbat_app.cli.insight_io import bar, dollars, percent, warn_uncounted
from zenbat_app.cli.options import format_option, json_option, with_settings
from zenbat_app.cli.terminal import printable

_BAR_WIDTH = 12


@click.command("compare")
@click.option("-m", "--model", "models", multiple=True, metavar="MODEL", help="Only this model. May be repeated.")
@file_argument
@chat_option
@format_option
@json_option
@with_settings
def command(
    settings: Settings, models: tuple[str, ...], file: str, chat: bool, format: Format | None, as_json: bool
) -> None:
    """Count the text in FILE, or on standard input, on every model. With --chat, count a request."""
    registry = Registry.discover(settings)
    text = read_text(file)
    with errors_in(file):
        rows = insight.compare(registry, text.encode() if chat or format else text, format, models=models or None)
    if as_json:
        click.echo(msgspec.json.encode({"rows": rows}))
        return
    _print_table(rows)
    for row in rows:
        warn_uncounted(row.uncounted, f"{row.model}: ")
        if row.error:
            cause = row.error if row.error.startswith(row.model) else f"{row.model}: {row.error}"
            click.echo(f"warning: {printable(cause)}", err=True)


def _print_table(rows: Sequence[insight.Row]) -> None:
    """The fewest tokens first, and marked rows last."""
    priced = any(row.cost is not None for row in rows)
    largest = max([row.tokens or 0 for row in rows], default=0)
    table = [
        [
            printable(row.model),
            "-" if row.tokens is None else f"{row.tokens:,}",
            "" if row.context_share is None else percent(row.context_share),
            "" if row.cost is None else dollars(row.cost),
            _mark(row, largest),
        ]
        for row in sorted(rows, key=lambda row: (row.tokens is None, row.tokens or 0))
    ]
    print_columns(["model", "tokens", "context", "cost" if priced else "", ""], table, right=[1, 2, 3])


def _mark(row: insight.Row, largest: int) -> str:
    if row.tokens is None:
        return click.style(row.status, fg="yellow")
    note = f"  {len(row.uncounted):,} uncounted" if row.uncounted else ""
    drawn = bar(row.tokens, largest, _BAR_WIDTH)
    return click.style(drawn if note else drawn.rstrip(), fg="cyan") + note
