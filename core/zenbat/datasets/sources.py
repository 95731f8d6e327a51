"""A file to count, and its bytes."""

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import IO, Literal, NamedTuple, cast
lazy import bz2
lazy import gzip
lazy import lzma
lazy import zlib
lazy from compression import zstd

from zenbat.errors import InvalidRequest

STDIN = "-"
# The longest row, and the largest request file.
MAX_ROW_BYTES = 64 * 2**20
# About as much as is read, and handed to a worker, at a time. From a million characters on, fastokens starts cold.
BLOCK_BYTES = 2**19

_COMPRESSIONS = (".gz", ".zst", ".zstd", ".bz2", ".xz")
# Some corpora are packed with `zstd --long=31`, which the decompressor takes only when it is told to.
_LARGEST_ZSTD_WINDOW = 31

type Skip = Literal["binary", "ignored", "no rows"]


class Container(StrEnum):
    TEXT = "text"
    JSON_LINES = "JSON Lines"
    JSON = "JSON"
    CSV = "CSV"
    TSV = "TSV"
    PARQUET = "Parquet"
    ARROW = "Arrow"
    OBJECTS = "Python objects"


class Source(NamedTuple):
    name: str
    # None for a pipe, which can be read only once and only by this process.
    size: int | None
    # Why it cannot be counted, if that is known before reading it.
    error: str | None = None
    container: Container = Container.TEXT
    # The folder that was named, if the file was found under one.
    folder: str | None = None
    skipped: Skip | None = None
    # Why it is read as text, where its name suggests otherwise.
    hint: str | None = None

    @property
    def has_rows(self) -> bool:
        return self.container is not Container.TEXT

    @property
    def compression(self) -> str:
        return next(filter(self.name.lower().endswith, _COMPRESSIONS), "")

    @property
    def suffix(self) -> str:
        """That of what is inside the compression."""
        return Path(self.name.lower().removesuffix(self.compression)).suffix

    @property
    def unpacked_size(self) -> int:
        """Roughly, and 0 for a pipe."""
        return (self.size or 0) * (3 if self.compression or self.container is Container.PARQUET else 1)

    @property
    def is_seekable(self) -> bool:
        return self.size is not None and not self.compression


def through_compression(file: IO[bytes], compression: str, mode: Literal["rb", "wb"]) -> IO[bytes]:
    match compression:
        case ".gz":
            return cast(IO[bytes], gzip.open(file, mode, compresslevel=6))
        case ".zst" | ".zstd":
            window: dict[int, int] = {zstd.DecompressionParameter.window_log_max: _LARGEST_ZSTD_WINDOW}
            return cast(IO[bytes], zstd.open(file, "rb", options=window) if mode == "rb" else zstd.open(file, "wb"))
        case ".bz2":
            return bz2.open(file, mode)
        case ".xz":
            return lzma.open(file, mode)
    return file


class Reader:
    """A source's bytes, unpacked if need be."""

    def __init__(self, source: Source, file: IO[bytes]) -> None:
        self.stream = cast(io.BufferedReader, through_compression(file, source.compression, "rb"))
        self._file = None if source.size is None else file
        self._reported = 0

    def blocks(self, size: int) -> Iterator[bytes]:
        parts, room = [], size
        try:
            while part := self.stream.read1(room):
                parts.append(part)
                if not (room := room - len(part)):
                    yield b"".join(parts)
                    parts, room = [], size
        except EOFError:
            # The rows before the place where a download was cut short are still good.
            yield b"".join(parts)
            raise
        yield b"".join(parts)

    def advance(self) -> int:
        """The bytes read since the last call. 0 for a pipe."""
        before, self._reported = self._reported, self._file.tell() if self._file else 0
        return self._reported - before


@contextmanager
def open_source(source: Source) -> Iterator[Reader]:
    """Any failure to read becomes an `InvalidRequest`, which spoils only this file."""
    if source.error:
        raise InvalidRequest(source.error)
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if source.name == STDIN else stack.enter_context(Path(source.name).open("rb"))
            yield Reader(source, file)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        cause = f"cannot unpack it to the end: {error}" if source.compression else str(error)
        raise InvalidRequest(getattr(error, "strerror", None) or cause) from error
