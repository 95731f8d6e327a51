"""`zenbat count`: one text, one request, or whole datasets."""

from contextlib import closing

import click

from zenbat import Registry, Settings
from zenbat.datasets import FittingRows, Reading, Summary, count_sources, find_sources
from zenbat.datasets.sources import STDIN
from zenbat_app.cli import count_output as output
from zenbat_app.cli.count_progress import Progress
from zenbat_app.cli.inputs import chat_option, hint_if_waiting
from zenbat_app.cli.options import format_option, json_option, model_option, with_settings
from zenbat_app.cli.terminal import printable
lazy from zenbat.requests import Format
lazy from zenbat_app.cli.count_report import print_report

BAD_INPUT, PAST_MAX, UNCOUNTED_PARTS = 1, 3, 4

_TOKENS = click.IntRange(min=0)


@click.command("count")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@model_option
@chat_option
@format_option
@click.option("--training", is_flag=True, help="Count conversations as a trainer sees them, and the assistant's share.")
@click.option(
    "--field", metavar="NAME", multiple=True, help="The field with each row's text or request. Several add up."
)
@click.option("--raw", is_flag=True, help="Count every file as plain text.")
@click.option("--jsonl", is_flag=True, help="Read every input as JSON Lines, whatever its name.")
@click.option("--include", metavar="GLOB", multiple=True, help="Count only the files that match, such as '*.py'.")
@click.option("--exclude", metavar="GLOB", multiple=True, help="Leave out the files and folders that match.")
@click.option("--no-ignore", is_flag=True, help="Count what .gitignore files list, too.")
@json_option
@click.option("--rows", type=click.Choice(["jsonl", "csv"], case_sensitive=False), help="Print each row's count.")
@click.option("--limit", type=_TOKENS, metavar="N", help="List rows over N tokens.  [default: context length]")
@click.option("--max", "max_total", type=_TOKENS, metavar="N", help="Fail if the total is over N tokens.")
@click.option("--max-row", type=_TOKENS, metavar="N", help="List rows over N tokens, and fail if there are any.")
@click.option("--write-fitting", metavar="FILE", help="Write the rows within the limit to this new file.")
@click.option("--workers", type=click.IntRange(min=1), metavar="N", help="Cores to use.  [default: all]")
@with_settings
def command(
    settings: Settings,
    files: tuple[str, ...],
    model: str,
    chat: bool,
    format: Format | None,
    training: bool,
    field: tuple[str, ...],
    raw: bool,
    jsonl: bool,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    no_ignore: bool,
    as_json: bool,
    rows: str | None,
    limit: int | None,
    max_total: int | None,
    max_row: int | None,
    write_fitting: str | None,
    workers: int | None,
) -> None:
    """Count files, folders or standard input.

    One text or one request gives just its number. Several files, a folder or a dataset give a summary. A dataset is
    JSON Lines, a JSON array, CSV or TSV (also as .gz, .zst, .bz2 or .xz), Parquet or Arrow. A row may be a text, a
    request, a line of a batch file, or in the shape of ShareGPT, Alpaca or TRL.

    \b
    Exit status:
      0  all counted        2  wrong usage    4  rows with uncounted parts
      1  a bad row or file  3  past --max or --max-row
    """
    row_options = {"--chat": chat, "--format": format, "--training": training, "--field": field, "--jsonl": jsonl}
    for name, value in row_options.items():
        _refuse_both("--raw", raw, name, value)
    _refuse_both("--json", as_json, "--rows", rows)
    _refuse_both("--limit", limit is not None, "--max-row", max_row is not None)
    reading = Reading(
        raw=raw,
        jsonl=jsonl,
        chat=chat,
        training=training,
        field=field,
        format=format,
        ignore=not no_ignore,
        include=include,
        exclude=exclude,
    )
    counter = Registry.discover(settings).counter(model)
    files = files or (STDIN,)
    sources = find_sources(files, reading)
    any_rows = any(source.has_rows for source in sources)
    if field and not any_rows and not any(source.error for source in sources):
        raise click.UsageError("--field is for datasets, and no file is read as one; for JSON Lines, add --jsonl")
    single = not any_rows and len(files) == 1 and [source.name for source in sources] == list(files)
    hint_if_waiting(sources[0].name)

    limit = limit if max_row is None else max_row
    summary = Summary(counter.model.context_length if limit is None else limit)
    write_rows = output.row_writer(rows, training=training) if rows else None
    fitting = None if write_fitting is None else FittingRows(sources, write_fitting, summary.limit)
    with (
        Progress(sources, rows_on_stdout=bool(rows)) as progress,
        closing(count_sources(counter, sources, reading, workers)) as batches,
    ):
        for batch in batches:
            summary.add(batch)
            progress.update(batch, summary)
            if write_rows:
                write_rows(batch)
            if fitting:
                fitting.add(batch)

    if not rows and (summary.rows or not summary.bad_rows or (as_json and not single)):
        _print_result(counter.model.id, summary, single=single, as_json=as_json, any_rows=any_rows, training=training)
    if fitting:
        fitting.write()
        written = f"Wrote {fitting.rows:,} of {output.plural(summary.rows + summary.bad_rows, 'row')}"
        click.echo(f"{written} to {printable(str(write_fitting))}", err=True)
    click.get_current_context().exit(_judge(summary, max_total, max_row, single=single))


def _refuse_both(name: str, value: object, other_name: str, other_value: object) -> None:
    if value and other_value:
        raise click.UsageError(f"{name} and {other_name} cannot be used together")


def _print_result(model: str, summary: Summary, *, single: bool, as_json: bool, any_rows: bool, training: bool) -> None:
    if as_json:
        output.print_json(
            output.single_json(model, summary) if single else output.summary_json(model, summary, training=training)
        )
    elif single:
        click.echo(summary.tokens)
    else:
        print_report(model, summary, any_rows=any_rows, training=training)


def _judge(summary: Summary, max_total: int | None, max_row: int | None, *, single: bool) -> int:
    excesses = []
    if max_total is not None and summary.tokens > max_total:
        excesses.append(f"{summary.tokens:,} tokens is {summary.tokens - max_total:,} over --max {max_total}")
    if max_row is not None and summary.rows_over_limit:
        longest = summary.over_limit[0]
        excesses.append(
            f"{output.plural(summary.rows_over_limit, 'row')} over --max-row {max_row}; "
            f"the longest is {printable(longest.place)}, with {longest.length:,} tokens"
        )
    for excess in excesses:
        click.echo(f"error: {excess}", err=True)
    if summary.bad_rows:
        return BAD_INPUT
    if excesses:
        return PAST_MAX
    return UNCOUNTED_PARTS if summary.rows_with_uncounted and not single else 0
