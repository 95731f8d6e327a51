"""Counts a file that has no rows: as one text of any size, or as one request."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, islice
from typing import NamedTuple
lazy from concurrent.futures import ThreadPoolExecutor

from zenbat.counting import Count, Counter
from zenbat.datasets import sources
from zenbat.datasets.batches import WHOLE_FILE, Batch
from zenbat.datasets.decoding import decode_blocks
from zenbat.datasets.long_text import cut_at_breaks
from zenbat.datasets.reading import Reading
from zenbat.datasets.rows import RowCounter
from zenbat.datasets.sources import Source, open_source
from zenbat.errors import InvalidRequest, LimitExceeded

# Less than this is counted sooner than a pool and a fast engine are set up.
BLOCKS_IN_A_LARGE_JOB = 16
# Finding a break in plain text has a fixed cost.
_BLOCKS_IN_A_PIECE = 8
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*+(?:\[\s*+)?\{\s*+"')
_REQUEST_FIELD = re.compile(rb'"(?:messages|input|role)"\s*+:')
_SECOND_ROW = re.compile(rb"\}\r?\n\{")


class WholeFile(NamedTuple):
    source: Source
    size: int
    # None where a worker can read it.
    data: bytes | None

    @property
    def length(self) -> int:
        return self.size if self.data is None else len(self.data)

    def count_into(self, batch: Batch, counter: RowCounter) -> None:
        reading = counter.reading
        if reading.training:
            raise InvalidRequest("--training needs rows, and this file is read as text; for JSON Lines, add --jsonl")
        data = _read_whole(self.source) if self.data is None else self.data
        text = "".join(decode_blocks([data]))
        batch.add(WHOLE_FILE, [counter.counter.count(data if reading.requests_only else text, reading.format)])
        batch.hint = _hint(self.source, data, reading)


def whole_file(source: Source) -> WholeFile:
    return WholeFile(source, source.size or 0, _read_whole(source) if source.size is None else None)


def _read_whole(source: Source) -> bytes:
    with open_source(source) as reader:
        data = b"".join(islice(reader.blocks(sources.BLOCK_BYTES), sources.MAX_ROW_BYTES // sources.BLOCK_BYTES + 1))
    if len(data) > sources.MAX_ROW_BYTES:
        raise LimitExceeded(f"the request is longer than {sources.MAX_ROW_BYTES:,} bytes")
    return data


def is_streamed(source: Source, reading: Reading) -> bool:
    if source.has_rows or source.skipped or reading.requests_only:
        return False
    return not source.is_seekable or (source.size or 0) > BLOCKS_IN_A_LARGE_JOB * sources.BLOCK_BYTES


def count_streamed(counter: Counter, source: Source, reading: Reading, workers: int) -> Iterator[Batch]:
    """Batches with no rows tell how far it has come."""
    tokens = 0
    try:
        with open_source(source) as reader, ExitStack() as stack:
            blocks = reader.blocks(_BLOCKS_IN_A_PIECE * sources.BLOCK_BYTES)
            first = list(islice(blocks, BLOCKS_IN_A_LARGE_JOB // _BLOCKS_IN_A_PIECE + 1))
            pieces = cut_at_breaks(counter.encoder, decode_blocks(chain(first, blocks)))
            counts: Iterator[int] = map(counter.count_text, pieces)
            # One piece first, so that a large binary file is skipped before anything is set up.
            tokens = next(counts)
            if sum(map(len, first)) > BLOCKS_IN_A_LARGE_JOB * sources.BLOCK_BYTES:
                counter.encoder.settle()
                # Tokenizing releases the GIL.
                pool = stack.enter_context(ThreadPoolExecutor(workers))
                counts = pool.map(counter.count_text, pieces, buffersize=workers + 1)
            for count in counts:
                tokens += count
                yield Batch.of(source, reader.advance())
            batch = Batch.of(source, reader.advance())
        batch.add(WHOLE_FILE, [Count(tokens)])
        batch.hint = _hint(source, first[0], reading)
        yield batch
    except InvalidRequest as error:
        yield Batch.failed(source, error)


def _hint(source: Source, start: bytes, reading: Reading) -> str | None:
    """For a text that was probably meant as something else."""
    if reading.raw or reading.requests_only:
        return None
    if source.hint or source.folder is not None or not _JSON_START.match(start):
        return source.hint
    if _SECOND_ROW.search(start):
        return "read as text; add --jsonl to count its rows"
    if source.suffix == ".json" or _REQUEST_FIELD.search(start):
        return "read as text; add --chat to count it as a request"
    return None
