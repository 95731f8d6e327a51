"""`zenbat split`: a text in pieces of at most N tokens."""

import click
import msgspec

from zenbat import Registry, Settings, insight
from zenbat_app.cli.inputs import errors_in, file_argument, read_text
from zenbat_app.cli.options import json_option, model_option, with_settings


@click.command("split")
@model_option
@file_argument
@click.option(
    "-b", "--budget", type=click.IntRange(min=1), required=True, metavar="N", help="The most tokens in a piece."
)
@json_option
@with_settings
def command(settings: Settings, model: str, file: str, budget: int, as_json: bool) -> None:
    """Split the text in FILE, or on standard input, into pieces that join to it exactly.

    Each piece is a line of JSON, with `text` and `tokens`. --json prints one object with `pieces`.
    """
    counter = Registry.discover(settings).counter(model)
    text = read_text(file)
    with errors_in(file):
        pieces = insight.split(counter, text, budget)
    if as_json:
        click.echo(msgspec.json.encode({"model": counter.model.id, "pieces": pieces}))
    else:
        click.echo(msgspec.json.Encoder().encode_lines(pieces), nl=False)
