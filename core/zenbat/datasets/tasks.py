"""Divides files into tasks of about a block each, which any process can count."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from zenbat.datasets.batches import WHOLE_FILE, Batch
from zenbat.datasets.decoding import decode_blocks
from zenbat.datasets.rows import MAX_ROW_BYTES, Reading, RowCounter
from zenbat.datasets.sources import STDIN, Reader, Source, open_source
from zenbat.errors import InvalidRequest, LimitExceeded

BLOCK_BYTES = 2**20
# Opening a file takes about as long as counting this many bytes.
_COST_OF_A_FILE = 8_000


class WholeFile(NamedTuple):
    source: Source
    # None where a worker can read it.
    data: bytes | None
    size: int


class Lines(NamedTuple):
    source: Source
    # Their offset, where a worker can read them itself, which is quicker than sending them.
    data: bytes | int
    size: int


# A batch among the parts is a result that is already known: an error, or the start of a file.
Part = WholeFile | Lines | Batch
Task = list[Part]


def has_rows(source: Source, reading: Reading) -> bool:
    # Standard input has no name to go by, and only rows have fields.
    implied = source.name == STDIN and reading.field is not None
    return not reading.raw and (reading.jsonl or source.is_json_lines or implied)


def plan(sources: Iterable[Source], reading: Reading) -> Iterator[Task]:
    task: Task = []
    cost = 0
    for source in sources:
        for part in _parts_of_rows(source) if has_rows(source, reading) else [_whole_file(source)]:
            task.append(part)
            cost += _COST_OF_A_FILE + _length(part)
            if cost >= BLOCK_BYTES:
                yield task
                task, cost = [], 0
    if task:
        yield task


def _length(part: Part) -> int:
    return len(part.data) if not isinstance(part, Batch) and isinstance(part.data, bytes) else part.size


def _whole_file(source: Source) -> Part:
    try:
        return WholeFile(source, _read_whole(source) if source.size is None else None, source.size or 0)
    except InvalidRequest as error:
        return Batch(source.name, errors={WHOLE_FILE: str(error)})


def _read_whole(source: Source) -> bytes:
    with open_source(source) as reader:
        data = b"".join(islice(reader.blocks(BLOCK_BYTES), MAX_ROW_BYTES // BLOCK_BYTES + 1))
    if len(data) > MAX_ROW_BYTES:
        raise LimitExceeded(f"the request is longer than {MAX_ROW_BYTES:,} bytes")
    return data


def _parts_of_rows(source: Source) -> Iterator[Part]:
    yield Batch(source.name, starts_file=True)
    try:
        with open_source(source) as reader:
            if reader.stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise InvalidRequest("not UTF-8 text: it starts as UTF-16 does; save the file as UTF-8")
            yield from _find_lines(source, reader) if source.is_seekable else _read_lines(source, reader)
    except InvalidRequest as error:
        yield Batch(source.name, errors={WHOLE_FILE: str(error)})


def _find_lines(source: Source, reader: Reader) -> Iterator[Part]:
    start, size = 0, source.size or 0
    while start < size:
        reader.stream.seek(min(start + BLOCK_BYTES, size) - 1)
        while (rest := reader.stream.readline(BLOCK_BYTES)) and not rest.endswith(b"\n"):
            pass
        end = min(reader.stream.tell(), size)
        yield Lines(source, start, end - start)
        start = end


def _read_lines(source: Source, reader: Reader) -> Iterator[Part]:
    held = bytearray()
    for block in reader.blocks(BLOCK_BYTES):
        if end := block.rfind(b"\n") + 1:
            yield Lines(source, b"".join([held, memoryview(block)[:end]]), reader.advance())
            held = bytearray(block[end:])
        elif len(held) <= MAX_ROW_BYTES:
            held += block
    yield Lines(source, bytes(held), reader.advance())


def run(rows: RowCounter, task: Task) -> list[Batch]:
    return [part if isinstance(part, Batch) else _count_part(rows, part) for part in task]


def _count_part(rows: RowCounter, part: WholeFile | Lines) -> Batch:
    batch = Batch(part.source.name, part.size)
    try:
        if isinstance(part, Lines):
            _count_lines(rows, part, batch)
        else:
            _count_file(rows, part, batch)
    except InvalidRequest as error:
        batch.errors[WHOLE_FILE] = str(error)
    return batch


def _count_lines(rows: RowCounter, part: Lines, batch: Batch) -> None:
    data = part.data
    if isinstance(data, int):
        with open_source(part.source) as reader:
            reader.stream.seek(data)
            # Of a row past the limit, enough to show that it is.
            data = reader.stream.read(min(part.size, BLOCK_BYTES + MAX_ROW_BYTES + 1))
    rows.count_lines(data, batch)


def _count_file(rows: RowCounter, part: WholeFile, batch: Batch) -> None:
    data = _read_whole(part.source) if part.data is None else part.data
    text = "".join(decode_blocks([data]))
    batch.add(WHOLE_FILE, rows.counter.count(data if rows.reading.requests_only else text, rows.reading.format))
