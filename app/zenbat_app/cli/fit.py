"""`zenbat fit`: a request less its oldest turns, or the start of a text."""

import click
import msgspec

from zenbat import Registry, Settings, insight
from zenbat.requests import Format
from zenbat_app.cli.inputs import chat_option, errors_in, file_argument
from zenbat_app.cli.insight_io import read_request_or_text, text_option, warn_uncounted, write_text
from zenbat_app.cli.options import format_option, json_option, model_option, with_settings


@click.command("fit")
@model_option
@file_argument
@click.option(
    "-b",
    "--budget",
    type=click.IntRange(min=0),
    metavar="N",
    help="The most tokens allowed.  [default: the context window, less the request's max_tokens]",
)
@chat_option
@text_option
@format_option
@json_option
@with_settings
def command(
    settings: Settings,
    model: str,
    file: str,
    budget: int | None,
    chat: bool,
    text: bool,
    format: Format | None,
    as_json: bool,
) -> None:
    """Print the request in FILE, or on standard input, with the fewest oldest turns dropped so that it fits.

    With --text, print the start of a text.
    """
    counter = Registry.discover(settings).counter(model)
    subject = read_request_or_text(file, chat=chat or bool(format), text=text)
    with errors_in(file):
        if isinstance(subject, str):
            result: insight.Cut | insight.Fit = insight.cut(counter, subject, budget)
        else:
            result = insight.fit(counter, subject, budget, format)
    if as_json:
        click.echo(msgspec.json.encode(result))
        return
    if isinstance(result, insight.Cut):
        write_text(result.text)
        lost = f"characters dropped: {len(subject) - len(result.text):,}"
    else:
        click.echo(msgspec.json.encode(result.request))
        warn_uncounted(result.uncounted)
        lost = f"messages dropped: {len(result.dropped):,}"
    click.echo(f"{result.tokens:,} of {result.budget:,} tokens; {lost}", err=True)
