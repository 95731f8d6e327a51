"""What a container is divided into: runs of rows that any process can count."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from zenbat.datasets import sources
from zenbat.datasets.batches import Batch
from zenbat.datasets.rows import RowCounter
from zenbat.datasets.sources import Reader, Source
from zenbat.errors import InvalidRequest, LimitExceeded

# About the time that a row takes beside its text, in bytes.
_COST_OF_A_ROW = 50


class Part(Protocol):
    @property
    def source(self) -> Source: ...

    @property
    def size(self) -> int:
        """How many of the file's bytes on disk it accounts for."""

    @property
    def length(self) -> int:
        """About how many bytes it holds, unpacked."""

    def count_into(self, batch: Batch, counter: RowCounter) -> None: ...


class Rows(NamedTuple):
    """Rows that have been read already, each with its line."""

    source: Source
    size: int
    length: int
    rows: list[tuple[int, Any]]

    def count_into(self, batch: Batch, counter: RowCounter) -> None:
        counter.count(self.rows, batch)


class Kept(NamedTuple):
    """The rows of a file to write again: those at whose line `marks` is not 0."""

    source: Source
    marks: bytearray

    def has(self, line: int) -> bool:
        return line < len(self.marks) and bool(self.marks[line])


def gather(source: Source, reader: Reader | None, rows: Iterable[tuple[int, Any, int]]) -> Iterator[Rows]:
    """Gathers rows, each with its line and its length, into blocks."""
    held: list[tuple[int, Any]] = []
    total = 0
    try:
        for line, row, length in rows:
            held.append((line, row))
            if (total := total + length + _COST_OF_A_ROW) >= sources.BLOCK_BYTES:
                yield Rows(source, reader.advance() if reader else 0, total, held)
                held, total = [], 0
    except InvalidRequest, EOFError:
        # The rows before a fault in the file are still good.
        yield Rows(source, 0, total, held)
        raise
    yield Rows(source, reader.advance() if reader else 0, total, held)


def row_too_long() -> LimitExceeded:
    return LimitExceeded(f"the row is longer than {sources.MAX_ROW_BYTES:,} bytes")
