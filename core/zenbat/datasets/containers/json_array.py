"""A JSON array of rows, read one element at a time. A file with one object, or one list of messages, is one row."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import IO, Any, NamedTuple

from zenbat.datasets import sources
from zenbat.datasets.batches import Batch
from zenbat.datasets.containers.json_lines import parse_row
from zenbat.datasets.containers.parts import Kept, Part, Rows, gather
from zenbat.datasets.decoding import decode_blocks
from zenbat.datasets.reading import Reading
from zenbat.datasets.rows import RowCounter
from zenbat.datasets.sources import Reader, Source, open_source
from zenbat.errors import InvalidJson, InvalidRequest
lazy from zenbat.requests.dataset_rows import is_turns

_ROWS_TO_JUDGE_BY = 10
_SPACE = re.compile(r"[ \t\r\n]*")
# It only finds where an element ends, so it lets through what `parse_row` will refuse in that row alone.
_decode = json.JSONDecoder(strict=False, parse_int=len).raw_decode


class _Element(NamedTuple):
    line: int
    text: bytes


class _Elements(Rows):
    def count_into(self, batch: Batch, counter: RowCounter) -> None:
        counter.count(((number, parse_row(element.text)) for number, element in self.rows), batch)
        for number, element in self.rows:
            if number in batch.errors:
                batch.errors[number] += f" (row {number} starts on line {element.line})"


class _Scanner:
    """Holds only the text that has been read and not yet taken."""

    def __init__(self, reader: Reader) -> None:
        self._blocks = decode_blocks(reader.blocks(sources.BLOCK_BYTES))
        self._text, self._at, self.line = "", 0, 1

    def peek(self) -> str:
        """The next character that is not white space, or none at the end."""
        while True:
            self.take(_SPACE.match(self._text, self._at).end() - self._at)  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, length: int) -> str:
        taken = self._text[self._at : self._at + length]
        self._at += length
        self.line += taken.count("\n")
        return taken

    def element(self) -> _Element:
        self.peek()
        while True:
            try:
                length = _decode(self._text, self._at)[1] - self._at
                # A number may go on in the next block.
                if self._at + length + len("e+1") <= len(self._text) or not self._read_more():
                    return _Element(self.line, self.take(length).encode())
            except RecursionError:
                raise self.fault("nested too deeply") from None
            except json.JSONDecodeError as error:
                line = self.line + self._text.count("\n", self._at, error.pos)
                is_too_long = len(self._text) - self._at > sources.MAX_ROW_BYTES
                # Only a fault near the end, or in an open string, can be mended by what follows.
                is_cut = error.msg.startswith("Unterminated") or len(self._text) - error.pos < len("-Infinity") + 4
                if is_cut and is_too_long:
                    raise self.fault(f"a row of over {sources.MAX_ROW_BYTES:,} bytes") from None
                if not is_cut or not self._read_more():
                    raise self.fault(error.msg.removesuffix(" at").removesuffix(" starting"), line) from None

    def fault(self, cause: str, line: int | None = None) -> InvalidJson:
        return InvalidJson(f"not valid JSON on line {line or self.line}: {cause}; the rows from there on are not read")

    def _read_more(self) -> bool:
        """Doubles what is held, so that a long row is not parsed again for every block."""
        held, more = self._text[self._at :], ""
        while len(more) <= len(held) and (block := next(self._blocks, None)) is not None:
            more += block
        self._text, self._at = held + more, 0
        return bool(more)


def _elements(reader: Reader, *, whole: bool = False) -> Iterator[_Element]:
    scanner = _Scanner(reader)
    if whole or scanner.peek() != "[":
        while scanner.peek():
            yield scanner.element()
        return
    scanner.take(1)
    while scanner.peek() != "]":
        yield scanner.element()
        if scanner.peek() == ",":
            scanner.take(1)
        elif scanner.peek() != "]":
            raise scanner.fault("Expecting ',' or ']'")
    scanner.take(1)
    if scanner.peek():
        raise scanner.fault("more follows the array")


def _rows(source: Source, reader: Reader) -> Iterator[tuple[int, _Element]]:
    return enumerate(_elements(reader, whole=is_turns(first_rows(source))), 1)


def parts(source: Source, reading: Reading) -> Iterator[Part]:
    with open_source(source) as reader:
        rows = ((number, element, len(element.text)) for number, element in _rows(source, reader))
        yield from (_Elements(*part) for part in gather(source, reader, rows))


def is_array(source: Source) -> bool:
    with open_source(source) as reader:
        return _Scanner(reader).peek() == "["


def first_rows(source: Source) -> list[Any]:
    rows = []
    with open_source(source) as reader, suppress(InvalidRequest, ValueError):
        for element in islice(_elements(reader), _ROWS_TO_JUDGE_BY):
            rows.append(json.loads(element.text, strict=False))
    return rows


def write(kept: Sequence[Kept], file: IO[bytes]) -> None:
    file.write(b"[")
    separator = b"\n"
    for rows in kept:
        with open_source(rows.source) as reader:
            for number, element in _rows(rows.source, reader):
                if rows.has(number):
                    file.write(separator + element.text)
                    separator = b",\n"
    file.write(b"\n]\n")
