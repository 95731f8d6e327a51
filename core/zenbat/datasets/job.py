"""Counts a list of files from start to end. Small jobs stay in this thread, and import no pool."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, groupby, islice

from zenbat.counting import Counter
from zenbat.datasets.batches import WHOLE_FILE, Batch, Row
from zenbat.datasets.decoding import decode_blocks
from zenbat.datasets.long_text import cut_at_breaks
from zenbat.datasets.rows import Reading, RowCounter
from zenbat.datasets.sources import Source, find_sources, open_source
from zenbat.datasets.summary import Summary
from zenbat.datasets.tasks import BLOCK_BYTES, has_rows, plan, run
from zenbat.errors import InvalidRequest

PathName = str | os.PathLike[str]

# Less than this is counted sooner than a pool and a fast engine are set up.
BLOCKS_IN_A_LARGE_JOB = 8
# Finding a break in plain text has a fixed cost.
BLOCKS_IN_A_PIECE = 4


def count_dataset(
    counter: Counter,
    *paths: PathName,
    reading: Reading | None = None,
    limit: int | None = None,
    workers: int | None = None,
    skip_bad: bool = False,
) -> Summary:
    """The totals of files and folders. Rows over `limit`, by default the model's context length, are listed.

    A bad row or file raises `InvalidRequest`, unless `skip_bad` leaves it out of the totals.
    """
    summary = Summary(counter.model.context_length if limit is None else limit)
    with closing(count_sources(counter, find_sources(paths), reading, workers)) as batches:
        for batch in batches:
            if batch.errors and not skip_bad:
                bad = batch.row(min(batch.errors), None)
                raise InvalidRequest(f"{bad.place}: {bad.error}")
            summary.add(batch)
    return summary


def count_rows(
    counter: Counter, *paths: PathName, reading: Reading | None = None, workers: int | None = None
) -> Iterator[Row]:
    """Every row of files and folders, in order, bad ones included."""
    for batch in count_sources(counter, find_sources(paths), reading, workers):
        yield from batch.rows()


def count_sources(
    counter: Counter, sources: Iterable[Source], reading: Reading | None = None, workers: int | None = None
) -> Generator[Batch]:
    """Results in order, as they come. A bad row or file is a result; only a fault of the model is raised."""
    rows = RowCounter(counter, reading or Reading())
    workers = workers or _cores()
    for streamed, group in groupby(sources, lambda source: _is_streamed_text(source, rows.reading)):
        if streamed:
            for source in group:
                yield from _count_streamed_text(counter, source, workers)
        else:
            yield from _number_lines(_count_tasks(rows, list(group), workers))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _is_streamed_text(source: Source, reading: Reading) -> bool:
    if has_rows(source, reading) or reading.requests_only:
        return False
    return not source.is_seekable or (source.size or 0) > BLOCKS_IN_A_LARGE_JOB * BLOCK_BYTES


def _count_tasks(rows: RowCounter, sources: list[Source], workers: int) -> Iterator[Batch]:
    tasks = plan(sources, rows.reading)
    first = list(islice(tasks, BLOCKS_IN_A_LARGE_JOB))
    tasks = chain(first, tasks)
    results: Iterator[list[Batch]] = (run(rows, task) for task in tasks)
    if len(first) == BLOCKS_IN_A_LARGE_JOB:
        rows.counter.load(chat=False)
        if workers > 1:
            from zenbat.datasets.pools import run_in_processes

            results = run_in_processes(rows, tasks, workers)
    for batches in results:
        yield from batches


def _number_lines(batches: Iterable[Batch]) -> Iterator[Batch]:
    lines = 0
    for batch in batches:
        batch.lines_before = 0 if batch.starts_file else lines
        lines = batch.lines_before + batch.line_count
        yield batch


def _count_streamed_text(counter: Counter, source: Source, workers: int) -> Iterator[Batch]:
    """Batches with no rows tell how far it has come."""
    tokens = 0
    try:
        with open_source(source) as reader:
            blocks = reader.blocks(BLOCKS_IN_A_PIECE * BLOCK_BYTES)
            first = list(islice(blocks, BLOCKS_IN_A_LARGE_JOB // BLOCKS_IN_A_PIECE + 1))
            pieces = cut_at_breaks(counter.encoder, decode_blocks(chain(first, blocks)))
            counts: Iterator[int] = map(counter.count_text, pieces)
            if sum(map(len, first)) > BLOCKS_IN_A_LARGE_JOB * BLOCK_BYTES:
                from zenbat.datasets.pools import map_in_threads

                counter.load(chat=False)
                counts = map_in_threads(counter.count_text, pieces, workers)
            for count in counts:
                tokens += count
                yield Batch(source.name, reader.advance())
        yield Batch(source.name, lines=[WHOLE_FILE], tokens=[tokens])
    except InvalidRequest as error:
        yield Batch(source.name, errors={WHOLE_FILE: str(error)})
