"""JSON Lines: a row on each line."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import filterfalse, islice
from typing import IO, Any, NamedTuple

import msgspec

from zenbat.datasets import sources
from zenbat.datasets.batches import Batch
from zenbat.datasets.containers.parts import Kept, Part, row_too_long
from zenbat.datasets.decoding import refuse_utf_16
from zenbat.datasets.reading import Reading
from zenbat.datasets.rows import RowCounter
from zenbat.datasets.sources import Reader, Source, open_source
from zenbat.errors import InvalidJson, InvalidRequest
lazy from zenbat.requests import parse_json

_LINES_TO_JUDGE_BY = 10
_LINE_IN_ERROR = re.compile(r" line \d+(?= column \d+$)")
_USUAL_CAUSES = [
    (re.compile(rb"\}\r\{"), "lines must end with LF or CRLF, not CR alone"),
    (re.compile(rb'": ?(NaN|-?Infinity)[,}]'), "JSON has no NaN or Infinity, so write null"),
    (re.compile(rb"\A\s*+[][{}],?\s*+\Z"), "JSON Lines has one whole row on each line, with no array around them"),
]


class Lines(NamedTuple):
    source: Source
    size: int
    # Their offset, where a worker can read them itself, which is quicker than sending them.
    data: bytes | int

    @property
    def length(self) -> int:
        return self.size if isinstance(self.data, int) else len(self.data)

    def count_into(self, batch: Batch, counter: RowCounter) -> None:
        data = self.data
        if isinstance(data, int):
            with open_source(self.source) as reader:
                reader.stream.seek(data)
                # Of a row past the limit, enough to show that it is.
                data = reader.stream.read(min(self.size, sources.BLOCK_BYTES + sources.MAX_ROW_BYTES + 1))
        lines = io.BytesIO(data).readlines()
        batch.line_count = len(lines)
        if (field := counter.reading.text_field) and len(data) <= sources.MAX_ROW_BYTES:
            with suppress(ValueError, RecursionError, InvalidRequest):
                texts = [row.text for row in map(_text_row_reader(field), lines)]
                return counter.count_texts(range(1, len(lines) + 1), texts, batch)
        rows = ((number, parse_row(line)) for number, line in enumerate(lines, 1) if not _is_blank(line))
        return counter.count(rows, batch)


def parts(source: Source, reading: Reading) -> Iterator[Part]:
    with open_source(source) as reader:
        refuse_utf_16(reader.stream.peek(4)[:4])
        yield from _find_lines(source, reader) if source.is_seekable else _read_lines(source, reader)


def _find_lines(source: Source, reader: Reader) -> Iterator[Part]:
    start, size = 0, source.size or 0
    while start < size:
        reader.stream.seek(min(start + sources.BLOCK_BYTES, size) - 1)
        while (rest := reader.stream.readline(sources.BLOCK_BYTES)) and not rest.endswith(b"\n"):
            pass
        end = min(reader.stream.tell(), size)
        yield Lines(source, end - start, start)
        start = end


def _read_lines(source: Source, reader: Reader) -> Iterator[Part]:
    held = bytearray()
    for block in reader.blocks(sources.BLOCK_BYTES):
        if end := block.rfind(b"\n") + 1:
            yield Lines(source, reader.advance(), b"".join([held, memoryview(block)[:end]]))
            held = bytearray(block[end:])
        elif len(held) <= sources.MAX_ROW_BYTES:
            held += block
    yield Lines(source, reader.advance(), bytes(held))


def first_rows(source: Source) -> list[Any]:
    """Nothing, unless the file has several lines and at least half of the first are whole objects."""
    rows = []
    with open_source(source) as reader:
        if not reader.stream.peek(100).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
            return []
        lines = filterfalse(_is_blank, iter(partial(reader.stream.readline, sources.MAX_ROW_BYTES), b""))
        for line in islice(lines, _LINES_TO_JUDGE_BY):
            try:
                rows.append(json.loads(line))
            except ValueError, RecursionError:
                rows.append(None)
            if len(rows) > 1 and len(line) > sources.BLOCK_BYTES:
                break
    objects = [row for row in rows if isinstance(row, dict)]
    return objects if 1 < len(rows) <= 2 * len(objects) else []


def write(kept: Sequence[Kept], file: IO[bytes]) -> None:
    for rows in kept:
        with open_source(rows.source) as reader:
            for number, line in enumerate(reader.stream, 1):
                if rows.has(number):
                    file.write(line.removeprefix(codecs.BOM_UTF8) + b"\n" * (not line.endswith(b"\n")))


def _is_blank(line: bytes) -> bool:
    return line.isspace() or (line.startswith(codecs.BOM_UTF8) and not line[3:].strip())


@lru_cache(maxsize=8)
def _text_row_reader(field: str) -> Callable[[bytes], Any]:
    """Reads the usual row, an object with a text, without building its other fields."""
    return msgspec.json.Decoder(msgspec.defstruct("TextRow", [("text", str)], rename={"text": field}, gc=False)).decode


def parse_row(line: bytes) -> Any:
    """The row, or the `InvalidRequest` that says why there is none."""
    if len(line) > sources.MAX_ROW_BYTES:
        return row_too_long()
    try:
        return parse_json(line)
    except InvalidRequest:
        return _fault_in(line.rstrip(b"\r\n"))


def _fault_in(line: bytes) -> InvalidRequest:
    try:
        line.decode()
        parse_json(line)
    except UnicodeDecodeError as error:
        return InvalidJson(f"not UTF-8 text: byte 0x{line[error.start]:02X} at column {error.start + 1}")
    except InvalidRequest as error:
        # The parser saw only this line, so its own line number would mislead.
        message = _LINE_IN_ERROR.sub("", str(error).removeprefix("the body is "))
    return InvalidJson(message + next((f"; {hint}" for sign, hint in _USUAL_CAUSES if sign.search(line)), ""))
