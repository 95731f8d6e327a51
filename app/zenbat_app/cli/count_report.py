"""The summary of a dataset, for people."""

import heapq
import math
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import attrgetter

import click

from zenbat.datasets import Summary
from zenbat_app.cli.columns import print_columns
from zenbat_app.cli.count_output import PERCENTILES, plural
from zenbat_app.cli.terminal import printable

_FILES_SHOWN = 20
_FOLDERS_SHOWN = 10
_LONG_ROWS_SHOWN = 10
_FILES_WORTH_A_HISTOGRAM = 5
_BAR_WIDTH = 36
_SKIPPED: dict[str, Callable[[int], str]] = {
    "binary": lambda number: plural(number, "binary file"),
    "ignored": lambda number: f"{number:,} that .gitignore lists (--no-ignore counts them)",
    "no rows": lambda number: f"{plural(number, 'file')} with no rows",
}
_container = attrgetter("container")


def print_report(model: str, summary: Summary, *, any_rows: bool, training: bool) -> None:
    noun = "row" if any_rows else "file"
    scope = plural(summary.rows, noun)
    if any_rows and len(summary.files) > 1:
        scope += f" of {plural(len(summary.files), 'file')}"
    click.echo(f"{click.style(plural(summary.tokens, 'token'), bold=True)} in {scope}, for {printable(model)}")
    for line in _remarks(summary, any_rows=any_rows, training=training):
        click.echo(printable(line))
    if summary.bad_rows:
        click.secho(f"Not in the total: {plural(summary.bad_rows, f'bad {noun}')}", fg="red")
    if summary.rows_with_uncounted:
        click.secho(f"With uncounted parts: {plural(summary.rows_with_uncounted, noun)}", fg="yellow")
    if len(summary.files) > 1 or (summary.files and not any_rows):
        _print_files(summary, any_rows=any_rows)
    if folders := summary.folders():
        _print_folders(folders, summary.tokens)
    if summary.rows >= (1 if any_rows else _FILES_WORTH_A_HISTOGRAM):
        _print_spread(summary, noun)
    if summary.over_limit:
        _print_long_rows(summary, noun)


def _remarks(summary: Summary, *, any_rows: bool, training: bool) -> Iterator[str]:
    if any_rows:
        for container, totals in groupby(sorted(summary.files.values(), key=_container), _container):
            shapes = [total.shapes for total in totals]
            files = f" ({plural(len(shapes), 'file')})" * (len(summary.files) > 1)
            yield f"Read as {container}{files}: {'; '.join(sorted(set().union(*shapes)))}".removesuffix(": ")
    if training and summary.tokens:
        unknown = summary.rows - summary.rows_with_assistant_count
        caveat = f"; not known for {plural(unknown, 'row')}" * bool(unknown)
        share = summary.assistant_tokens / summary.tokens
        yield f"As a trainer sees them. The assistant's: {summary.assistant_tokens:,} ({share:.1%}){caveat}"
    if summary.pairs:
        yield f"{plural(summary.pairs, 'pair')}: the total has both sides, and a row's length is that of the longer"
    if summary.skipped:
        yield f"Skipped: {', '.join(_SKIPPED[cause](number) for cause, number in sorted(summary.skipped.items()))}"


def _section(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], right: Container[int]) -> None:
    click.secho(f"\n{title}", bold=True)
    print_columns(header, rows, right=right, indent="  ")


def _print_files(summary: Summary, *, any_rows: bool) -> None:
    files = heapq.nlargest(_FILES_SHOWN, summary.files.items(), lambda item: item[1].tokens)
    title = "Files" if len(files) == len(summary.files) else f"The {_FILES_SHOWN} largest files"
    rows = [[f"{total.tokens:,}", *[f"{total.rows:,}"] * any_rows, printable(file)] for file, total in files]
    _section(title, ["tokens", *["rows"] * any_rows, "file"], rows, range(1 + any_rows))


def _print_folders(folders: dict[str, int], total: int) -> None:
    title = "Folders" if len(folders) <= _FOLDERS_SHOWN else f"The {_FOLDERS_SHOWN} largest folders"
    shown = islice(folders.items(), _FOLDERS_SHOWN)
    rows = [[f"{tokens:,}", f"{tokens / (total or 1):.1%}", printable(folder)] for folder, tokens in shown]
    _section(title, ["tokens", "share", "folder"], rows, range(2))


def _print_spread(summary: Summary, noun: str) -> None:
    figures = {name: f"{summary.percentile(percent):,}" for name, percent in PERCENTILES.items()}
    figures["mean"] = f"{summary.mean:,.1f}"
    _section(f"Tokens per {noun}", list(figures), [list(figures.values())], range(len(figures)))

    bins = summary.histogram()
    tallest, width = max(bin.rows for bin in bins), len(f"{bins[-1].high:,}")
    rows = [
        [
            f"{low:,}" if low == high else f"{low:,} - {high:>{width},}",
            f"{rows:,}",
            f"{rows / summary.rows:.1%}",
            click.style(_bar(rows / tallest), fg="cyan") if rows else "",
        ]
        for low, high, rows in bins
    ]
    _section("Histogram", ["tokens", f"{noun}s", "share", ""], rows, range(3))


def _bar(share: float) -> str:
    if not sys.stdout.encoding.lower().startswith("utf"):
        return "#" * math.ceil(share * _BAR_WIDTH)
    whole, eighths = divmod(math.ceil(share * _BAR_WIDTH * 8), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()


def _print_long_rows(summary: Summary, noun: str) -> None:
    shown = summary.over_limit[:_LONG_ROWS_SHOWN]
    title = f"{plural(summary.rows_over_limit, noun)} over {plural(summary.limit or 0, 'token')}"
    if len(shown) < summary.rows_over_limit:
        title += f"; the {len(shown)} longest"
    rows = [[f"{row.length:,}", printable(f"{row.place}  {row.id or ''}")] for row in shown]
    _section(title, ["tokens", noun], rows, [0])
    cut, dropped = summary.tokens_over_limit, summary.tokens_in_rows_over_limit
    click.echo(
        f"Cutting them to {summary.limit:,} loses {plural(cut, 'token')} ({cut / summary.tokens:.1%}); "
        f"leaving them out loses {dropped:,} ({dropped / summary.tokens:.1%})"
    )
