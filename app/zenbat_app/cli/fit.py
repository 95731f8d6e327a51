"""`zenbat fit`: a request less its oldest turns, or the start of a text."""

import click
import msgspec

from zenbat import Registry, Settings, insight
from zenbat.requests import Format
from zenbat_app.cli.inputs import chat_option, file_argument
from zenbat_app.cli.insight_io import request_or_text, text_option, warn_uncounted, write_text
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
@click.option("--keep-first", is_flag=True, help="Keep the first user message, which is an agent's task.")
@click.option("--shorten-results", is_flag=True, help="Cut the middle of the longest tool results before dropping any.")
@click.option("--allow-uncounted", is_flag=True, help="Fit the rest of a request that has uncounted parts.")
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
    **options: bool,
) -> None:
    """Print the request in FILE, or on standard input, with the fewest oldest turns dropped so that it fits.

    With --text, print the start of a text.
    """
    counter = Registry.discover(settings).counter(model)
    with request_or_text(file, chat=chat or bool(format), text=text) as subject:
        if isinstance(subject, str):
            result: insight.Cut | insight.Fit = insight.cut(counter, subject, budget)
        else:
            result = insight.fit(counter, subject, budget, format, raw_numbers=True, **options)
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
        lost += f"; results shortened: {len(result.shortened):,}" if result.shortened else ""
    click.echo(f"{result.tokens:,} of {result.budget:,} tokens; {lost}", err=True)
