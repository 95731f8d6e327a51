"""CSV and TSV, with a header, as spreadsheets and pandas write them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from zenbat.datasets import sources
from zenbat.datasets.containers.parts import Kept, Part, gather, row_too_long
from zenbat.datasets.decoding import NotUtf8, refuse_utf_16
from zenbat.datasets.reading import Reading
from zenbat.datasets.sources import Container, Reader, Source, open_source
from zenbat.errors import InvalidRequest
lazy from zenbat.requests.dataset_rows import turns_in

# Excel reads the delimiter from such a first line.
_DECLARED = re.compile(r'"?sep=(.)"?\s*')
# With one column there is no telling which of `,` and `;` a spreadsheet left unquoted, and neither divides anything.
_NO_DELIMITER = "\0"
_MOST_HEADER_LINES = 1000
# Columns that hold either a string or messages. A cell has no type that would say which.
_MAYBE_TURNS = ("prompt", "completion", "chosen", "rejected")


class _Record(NamedTuple):
    line: int
    cells: list[str] | InvalidRequest
    # As it stands in the file.
    text: str


class _Table:
    def __init__(self, source: Source, reader: Reader) -> None:
        refuse_utf_16(reader.stream.peek(100)[:100])
        # The module has one limit for the whole process, which is too low for a document.
        csv.field_size_limit(max(csv.field_size_limit(), sources.MAX_ROW_BYTES))
        # A byte that is not UTF-8 spoils only its row. The wrapper is kept, since it closes the file when it goes.
        self._text = io.TextIOWrapper(reader.stream, "utf-8", "surrogateescape", newline="")
        self._lines: Iterator[str] = iter(partial(self._text.readline, sources.MAX_ROW_BYTES + 1), "")
        self._held: list[str] = []
        self._line = 0
        # All that comes before the rows, as it stands in the file.
        self.head = ""
        delimiters, self.header = "\t,;" if source.container is Container.TSV else ",;\t", list[str]()
        for line in self._lines:
            self.head += line
            self._line += 1
            line = line.removeprefix("\ufeff")
            if declared := _DECLARED.fullmatch(line):
                delimiters = declared[1]
            elif line.strip(" \r\n,;\t"):
                splits = {delimiter: self._split_header(line, delimiter) for delimiter in delimiters}
                self._delimiter, (self.header, more) = max(splits.items(), key=lambda split: len(split[1][0]))
                self.head += "".join(self._held[:more])
                self._line += more
                self._lines, self._held = chain(self._held[more:], self._lines), []
                break
        if len(self.header) < 2:
            self._delimiter = _NO_DELIMITER

    def _split_header(self, line: str, delimiter: str) -> tuple[list[str], int]:
        """Its headings, and how many more lines they take. A quote that is not closed must swallow no rows."""
        lines = islice(chain([line, *self._held], self._noting_lines()), _MOST_HEADER_LINES)
        reader = csv.reader(lines, delimiter=delimiter, strict=True)
        try:
            return next(reader), reader.line_num - 1
        except csv.Error:
            return next(csv.reader([line], delimiter=delimiter)), 0

    def records(self) -> Iterator[_Record]:
        reader = csv.reader(self._noting_lines(), delimiter=self._delimiter, strict=True)
        while True:
            cells: list[str] | InvalidRequest
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                cause = str(error).replace(f"'{_NO_DELIMITER}'", "a line end")
                cells = InvalidRequest(
                    f"not valid CSV: {cause}; a cell that holds a quote must be quoted, with it doubled"
                )
            text = "".join(self._held)
            if isinstance(cells, InvalidRequest) or (any(cells) and not text.isspace()):
                yield _Record(self._line + 1, cells, text)
            self._line += len(self._held)
            self._held.clear()

    def _noting_lines(self) -> Iterator[str]:
        for line in self._lines:
            if len(line) > sources.MAX_ROW_BYTES:
                raise row_too_long()
            self._held.append(line)
            yield line

    def columns(self, reading: Reading) -> list[str]:
        """A heading matches a field in any letter case. Of two that do, the exact one or else the first is read."""
        fields = {field.strip().lower(): field for field in reading.fields}
        names: list[str] = []
        for heading in self.header:
            name = fields.get(heading.strip().lower(), heading.strip().lower())
            names.append(heading if name in self.header else name)
            while names[-1] in names[:-1]:
                names[-1] += "'"
        return names


def columns(source: Source, reading: Reading) -> list[str]:
    with open_source(source) as reader:
        return _Table(source, reader).columns(reading)


def parts(source: Source, reading: Reading) -> Iterator[Part]:
    with open_source(source) as reader:
        table = _Table(source, reader)
        read = partial(_row, table.columns(reading), reading.fields or _MAYBE_TURNS)
        yield from gather(source, reader, ((record.line, read(record), len(record.text)) for record in table.records()))


def _row(names: list[str], maybe_turns: Sequence[str], record: _Record) -> Any:
    cells = record.cells
    if isinstance(cells, InvalidRequest):
        return cells
    try:
        record.text.encode()
    except UnicodeEncodeError as error:
        return NotUtf8(f"not UTF-8 text: byte 0x{ord(record.text[error.start]) & 0xFF:02X}; save the file as CSV UTF-8")
    if len(cells) < len(names) or any(cells[len(names) :]):
        return InvalidRequest(f"the row has {len(cells)} cells, and the header {len(names)}")
    return {name: turns_in(cell) if name in maybe_turns else cell for name, cell in zip(names, cells, strict=False)}


def write(kept: Sequence[Kept], file: IO[bytes]) -> None:
    head = None
    for rows in kept:
        with open_source(rows.source) as reader:
            table = _Table(rows.source, reader)
            if head is None:
                file.write((head := table.head).encode(errors="surrogateescape"))
            elif table.head.strip("\ufeff\r\n") != head.strip("\ufeff\r\n"):
                raise InvalidRequest(f"{rows.source.name} has another header than {kept[0].source.name}")
            for record in table.records():
                if rows.has(record.line):
                    file.write(record.text.encode() + b"\n" * (not record.text.endswith(("\n", "\r"))))
