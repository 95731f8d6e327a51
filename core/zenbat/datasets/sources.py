"""Finds the files to count, and reads their bytes."""

import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple, cast

from zenbat.errors import InvalidRequest

STDIN = "-"

_JSON_LINES = (".jsonl", ".ndjson")
_UNPACKING_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)


class Source(NamedTuple):
    name: str
    # None for a pipe, which can be read only once and only by this process.
    size: int | None
    # Why it cannot be counted, if that is known before reading it.
    error: str | None = None

    @property
    def is_gzip(self) -> bool:
        return self.name.lower().endswith(".gz")

    @property
    def is_seekable(self) -> bool:
        return self.size is not None and not self.is_gzip

    @property
    def is_json_lines(self) -> bool:
        return self.name.lower().removesuffix(".gz").endswith(_JSON_LINES)


def find_sources(paths: Iterable[str | os.PathLike[str]]) -> list[Source]:
    """A folder stands for the files under it, in order of name, without the hidden ones. `-` is standard input."""
    sources = []
    for path in [os.fspath(path) for path in paths]:
        found = [Source(STDIN, None)] if path == STDIN else list(_walk(path, ()))
        sources += found or [Source(path, 0, "the folder holds no files")]
    return sources


def _walk(path: str, parents: tuple[os.stat_result, ...]) -> Iterator[Source]:
    try:
        status = Path(path).stat()
        if stat.S_ISREG(status.st_mode):
            yield Source(path, status.st_size)
        elif not stat.S_ISDIR(status.st_mode):
            # A pipe that merely lies in a folder might never end.
            if not parents:
                yield Source(path, None)
        elif not any(os.path.samestat(status, parent) for parent in parents):
            with os.scandir(path) as entries:
                children = sorted(entry.path for entry in entries if not entry.name.startswith("."))
            for child in children:
                yield from _walk(child, (*parents, status))
    except OSError as error:
        yield Source(path, 0, error.strerror)


class Reader:
    """A source's bytes, unpacked if need be."""

    def __init__(self, source: Source, file: IO[bytes]) -> None:
        self.stream = cast(io.BufferedReader, gzip.GzipFile(fileobj=file, mode="rb") if source.is_gzip else file)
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
        except _UNPACKING_ERRORS:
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
    except _UNPACKING_ERRORS as error:
        raise InvalidRequest(f"cannot unpack it to the end: {error}") from error
    except OSError as error:
        raise InvalidRequest(error.strerror or str(error)) from error
