"""`zenbat count`: one text, one request, or whole datasets."""

from contextlib import closing
from typing import TYPE_CHECKING

import click

from zenbat import Registry, Settings
from zenbat.datasets import Reading, Summary, count_sources, find_sources
from zenbat.datasets.sources import STDIN
from zenbat.datasets.tasks import has_rows
from zenbat_app.cli import count_output as output
from zenbat_app.cli.count_progress import Progress
from zenbat_app.cli.inputs import chat_option, hint_if_waiting
from zenbat_app.cli.options import format_option, json_option, model_option, with_settings
from zenbat_app.cli.terminal import printable

if TYPE_CHECKING:
    from zenbat.requests import Format

BAD_INPUT, PAST_MAX, UNCOUNTED_PARTS = 1, 3, 4

_TOKENS = click.IntRange(min=0)


@click.command("count")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@model_option
@chat_option
@format_option
@click.option("--field", metavar="NAME", help="The field with each row's text or request.  [default: text]")
@click.option("--raw", is_flag=True, help="Count JSON Lines files as plain text.")
@click.option("--jsonl", is_flag=True, help="Read every input as JSON Lines, whatever its name.")
@json_option
@click.option("--rows", type=click.Choice(["jsonl", "csv"], case_sensitive=False), help="Print each row's count.")
@click.option("--limit", type=_TOKENS, metavar="N", help="List rows over N tokens.  [default: context length]")
@click.option("--max", "max_total", type=_TOKENS, metavar="N", help="Fail if the total is over N tokens.")
@click.option("--max-row", type=_TOKENS, metavar="N", help="List rows over N tokens, and fail if there are any.")
@click.option("--workers", type=click.IntRange(min=1), metavar="N", help="Cores to use.  [default: all]")
@with_settings
def command(
    settings: Settings,
    files: tuple[str, ...],
    model: str,
    chat: bool,
    format: Format | None,
    field: str | None,
    raw: bool,
    jsonl: bool,
    as_json: bool,
    rows: str | None,
    limit: int | None,
    max_total: int | None,
    max_row: int | None,
    workers: int | None,
) -> None:
    """Count files, folders or standard input.

    One text or one request gives just its number. Several files, a folder or JSON Lines (.jsonl, .jsonl.gz) give a
    summary. A row may be a text, a request in any format, or a line of an OpenAI or Anthropic batch file.

    \b
    Exit status:
      0  all counted        2  wrong usage    4  rows with uncounted parts
      1  a bad row or file  3  past --max or --max-row
    """
    for name, value in {"--chat": chat, "--format": format, "--field": field, "--jsonl": jsonl}.items():
        _refuse_both("--raw", raw, name, value)
    _refuse_both("--json", as_json, "--rows", rows)
    _refuse_both("--limit", limit is not None, "--max-row", max_row is not None)
    reading = Reading(raw=raw, jsonl=jsonl, chat=chat, field=field, format=format)
    counter = Registry.discover(settings).counter(model)
    files = files or (STDIN,)
    sources = find_sources(files)
    any_rows = any(has_rows(source, reading) for source in sources)
    if field is not None and not any_rows and not any(source.error for source in sources):
        raise click.UsageError("--field is for JSON Lines, and no file is named .jsonl; add --jsonl")
    single = not any_rows and len(files) == 1 and [source.name for source in sources] == list(files)
    hint_if_waiting(sources[0].name)

    limit = limit if max_row is None else max_row
    summary = Summary(counter.model.context_length if limit is None else limit)
    write_rows = output.row_writer(rows) if rows else None
    with (
        Progress(sources, rows_on_stdout=bool(rows)) as progress,
        closing(count_sources(counter, sources, reading, workers)) as batches,
    ):
        for batch in batches:
            summary.add(batch)
            progress.update(batch, summary)
            if write_rows:
                write_rows(batch)

    if not rows and (summary.rows or not summary.bad_rows or (as_json and not single)):
        _print_result(counter.model.id, summary, single=single, as_json=as_json, any_rows=any_rows)
    click.get_current_context().exit(_judge(summary, max_total, max_row, single=single))


def _refuse_both(name: str, value: object, other_name: str, other_value: object) -> None:
    if value and other_value:
        raise click.UsageError(f"{name} and {other_name} cannot be used together")


def _print_result(model: str, summary: Summary, *, single: bool, as_json: bool, any_rows: bool) -> None:
    if as_json:
        output.print_json(output.single_json(model, summary) if single else output.summary_json(model, summary))
    elif single:
        click.echo(summary.tokens)
    else:
        from zenbat_app.cli.count_report import print_report

        print_report(model, summary, any_rows=any_rows)


def _judge(summary: Summary, max_total: int | None, max_row: int | None, *, single: bool) -> int:
    excesses = []
    if max_total is not None and summary.tokens > max_total:
        excesses.append(f"{summary.tokens:,} tokens is {summary.tokens - max_total:,} over --max {max_total}")
    if max_row is not None and summary.rows_over_limit:
        longest = summary.over_limit[0]
        excesses.append(
            f"{output.plural(summary.rows_over_limit, 'row')} over --max-row {max_row}; "
            f"the longest is {printable(longest.place)}, with {longest.tokens:,} tokens"
        )
    for excess in excesses:
        click.echo(f"error: {excess}", err=True)
    if summary.bad_rows:
        return BAD_INPUT
    if excesses:
        return PAST_MAX
    return UNCOUNTED_PARTS if summary.rows_with_uncounted and not single else 0
