"""Counts files or rows from start to end. Small jobs stay in this thread, and import no pool."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, groupby
from typing import Any

from zenbat.counting import Counter
from zenbat.datasets import sources as files
from zenbat.datasets.batches import Batch, Row
from zenbat.datasets.containers.parts import Part
from zenbat.datasets.folders import find_sources
from zenbat.datasets.reading import Reading
from zenbat.datasets.rows import RowCounter
from zenbat.datasets.sources import Source
from zenbat.datasets.summary import Summary
from zenbat.datasets.tasks import Task, cost, parts_of_file, parts_of_objects, plan, run
from zenbat.datasets.texts import BLOCKS_IN_A_LARGE_JOB, count_streamed, is_streamed
from zenbat.datasets.writing import FittingRows
from zenbat.errors import InvalidRequest
lazy from zenbat.datasets.pools import run_in_processes

# The fastest engine takes over a second longer to load, and up to 130 MB more in each worker.
_BYTES_WORTH_WARMING = 400_000_000
_MOST_WARM_WORKERS = 2

type PathName = str | os.PathLike[str]
# A file, a folder, or the rows themselves.
type Input = PathName | Iterable[Any]


def count_dataset(
    counter: Counter,
    *inputs: Input,
    reading: Reading | None = None,
    limit: int | None = None,
    workers: int | None = None,
    skip_bad: bool = False,
    write_fitting: PathName | None = None,
) -> Summary:
    """The totals of files, folders or iterables of rows. `limit` is by default the model's context length.

    A bad row or file raises `InvalidRequest`, unless `skip_bad` leaves it out of the totals. `write_fitting` names a
    new file for the rows that are within the limit.
    """
    summary = Summary(counter.model.context_length if limit is None else limit)
    fitting = None
    if write_fitting is not None:
        if not all(map(_is_path, inputs)):
            raise InvalidRequest("only the rows of files can be written")
        fitting = FittingRows(find_sources(inputs, reading), write_fitting, summary.limit)  # type: ignore[arg-type]
    with closing(_count_inputs(counter, inputs, reading, workers)) as batches:
        for batch in batches:
            if batch.errors and not skip_bad:
                bad = batch.row(min(batch.errors), None)
                raise InvalidRequest(f"{bad.place}: {bad.error}")
            summary.add(batch)
            if fitting:
                fitting.add(batch)
    if fitting:
        fitting.write()
    return summary


def count_rows(
    counter: Counter, *inputs: Input, reading: Reading | None = None, workers: int | None = None
) -> Iterator[Row]:
    """Every row of files, folders or iterables of rows, in order, bad ones included."""
    for batch in _count_inputs(counter, inputs, reading, workers):
        yield from batch.rows()


def _is_path(input: Input) -> bool:
    return isinstance(input, str | os.PathLike)


def _count_inputs(
    counter: Counter, inputs: Iterable[Any], reading: Reading | None, workers: int | None
) -> Generator[Batch]:
    reading = reading or Reading()
    for are_paths, group in groupby(inputs, _is_path):
        if are_paths:
            yield from count_sources(counter, find_sources(group, reading), reading, workers)
        else:
            parts = chain.from_iterable(parts_of_objects(rows, reading) for rows in group)
            yield from _count_parts(RowCounter(counter, reading), parts, _cores(workers))


def count_sources(
    counter: Counter, sources: Iterable[Source], reading: Reading | None = None, workers: int | None = None
) -> Generator[Batch]:
    """Results in order, as they come. A bad row or file is a result; only a fault of the model is raised."""
    rows = RowCounter(counter, reading or Reading())
    sources = list(sources)
    size = sum(source.unpacked_size for source in sources)
    for streamed, group in groupby(sources, lambda source: is_streamed(source, rows.reading)):
        if streamed:
            for source in group:
                yield from count_streamed(counter, source, rows.reading, _cores(workers))
        else:
            parts = chain.from_iterable(parts_of_file(source, rows.reading) for source in group)
            yield from _number_lines(_count_parts(rows, parts, _cores(workers), size))


def _cores(workers: int | None) -> int:
    return workers or os.process_cpu_count() or 1


def _count_parts(rows: RowCounter, parts: Iterable[Part | Batch], workers: int, size: int = 0) -> Iterator[Batch]:
    tasks = plan(parts)
    first: list[Task] = []
    room = BLOCKS_IN_A_LARGE_JOB * files.BLOCK_BYTES
    while room > 0 and (task := next(tasks, None)):
        first.append(task)
        room -= sum(map(cost, task))
    tasks = chain(first, tasks)
    results: Iterator[list[Batch]] = (run(rows, task) for task in tasks)
    if room <= 0:
        if size >= _BYTES_WORTH_WARMING and workers <= _MOST_WARM_WORKERS:
            rows.counter.encoder.warm()
        else:
            rows.counter.encoder.settle()
        if workers > 1:
            results = run_in_processes(rows, tasks, workers)
    for batches in results:
        yield from batches


def _number_lines(batches: Iterable[Batch]) -> Iterator[Batch]:
    lines = 0
    for batch in batches:
        batch.lines_before = 0 if batch.starts_file else lines
        lines = batch.lines_before + batch.line_count
        yield batch
