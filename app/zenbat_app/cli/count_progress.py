"""What `zenbat count` says on standard error while it runs: problems as they come and, on a terminal, a bar."""

import sys
import time
from collections.abc import Sequence
from typing import Self

import click
lazy from rich import progress
lazy from rich.console import Console

from zenbat.datasets import Batch, Row, Source, Summary
from zenbat_app.cli.count_output import plural
from zenbat_app.cli.terminal import printable

_BYTES_WORTH_A_BAR = 1_000_000
_SECONDS_WORTH_A_BAR = 1.0
_SECONDS_BETWEEN_FRAMES = 0.1
# A wrong --field would otherwise scroll for minutes. A log or a pipe gets every problem.
_PROBLEMS_ON_A_TERMINAL = 20


class Progress:
    def __init__(self, sources: Sequence[Source], *, rows_on_stdout: bool) -> None:
        self._on_terminal = sys.stderr.isatty()
        typed = any(source.size is None for source in sources) and sys.stdin.isatty()
        self._may_draw = self._on_terminal and not typed and not (rows_on_stdout and sys.stdout.isatty())
        sizes = [source.size for source in sources if source.size is not None]
        self._size = sum(sizes) if len(sizes) == len(sources) else None
        self._done = self._problems = 0
        self._next_frame = time.monotonic() + _SECONDS_WORTH_A_BAR
        self._bar: progress.Progress | None = None

    def __enter__(self) -> Self:
        if self._may_draw and (self._size or 0) >= _BYTES_WORTH_A_BAR:
            self._draw(0)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()
        if self._on_terminal and (hidden := self._problems - _PROBLEMS_ON_A_TERMINAL) > 0:
            click.echo(f"... and {plural(hidden, 'more row')}; `2> FILE` or --rows gives them all", err=True)

    def update(self, batch: Batch, summary: Summary) -> None:
        self._done += batch.size
        if batch.hint:
            self._say(f"note: {printable(Row(batch.file, None, None).place)}: {printable(batch.hint)}\n")
        if problems := batch.problems():
            room = max(0, _PROBLEMS_ON_A_TERMINAL - self._problems) if self._on_terminal else None
            self._problems += len(problems)
            self._say("".join(map(_describe, problems[:room])))
        if self._may_draw and time.monotonic() >= self._next_frame:
            self._draw(summary.tokens)

    def _say(self, lines: str) -> None:
        if self._bar and lines:
            self._bar.console.print(lines, end="", markup=False, emoji=False, highlight=False, soft_wrap=True)
        else:
            click.echo(lines, err=True, nl=False)

    def _draw(self, tokens: int) -> None:
        bar = self._bar = self._bar or _start_bar(self._size)
        # A streamed text has no tokens to its name until it ends.
        so_far = plural(tokens, "token") if tokens else ""
        bar.update(bar.task_ids[0], completed=self._done, description=so_far, refresh=True)
        self._next_frame = time.monotonic() + _SECONDS_BETWEEN_FRAMES


def _describe(row: Row) -> str:
    if row.error:
        return f"error: {printable(row.place)}: {printable(row.error)}\n"
    return "".join(f"warning: {printable(row.place)}: uncounted: {printable(part)}\n" for part in row.uncounted)


def _start_bar(size: int | None) -> progress.Progress:
    amounts = [progress.TaskProgressColumn(), progress.TransferSpeedColumn(), progress.TimeRemainingColumn()]
    bar = progress.Progress(
        "Counting",
        progress.BarColumn(bar_width=24),
        *(amounts if size else [progress.TimeElapsedColumn()]),
        "{task.description}",
        console=Console(stderr=True),
        transient=True,
        # A drawing thread would keep the workers from being forked.
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=size)
    bar.start()
    return bar
