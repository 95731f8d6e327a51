"""Writes the rows that fit a limit to a new file, in the input's format."""

import os
from collections.abc import Sequence
from pathlib import Path

from zenbat.datasets.batches import WHOLE_FILE, Batch
from zenbat.datasets.containers import SUFFIXES, module_for
from zenbat.datasets.containers.parts import Kept
from zenbat.datasets.sources import Container, Source, through_compression
from zenbat.errors import InvalidRequest


class FittingRows:
    """Notes which rows fit while they are counted, in a byte for each, and then reads the files again to copy them."""

    def __init__(self, sources: Sequence[Source], path: str | os.PathLike[str], limit: int | None) -> None:
        """Refuses at once what would otherwise fail after the whole count."""
        self.rows = 0
        self._path, self._target = Path(path), Source(os.fspath(path), None)
        # A dataset's folder also holds its README.
        inputs = [source for source in sources if source.has_rows or source.error or source.folder is None]
        self._kept = {source.name: Kept(source, bytearray()) for source in inputs}
        self._container = inputs[0].container if inputs else Container.TEXT
        if limit is None:
            raise self._refusal("the model has no context length, so give a limit")
        self._limit = limit
        if cause := self._obstacle(inputs):
            raise self._refusal(cause)

    def _obstacle(self, inputs: list[Source]) -> str | None:
        if self._path.exists(follow_symlinks=False):
            return "it exists, and the rows go only to a new file"
        if not (self._path.parent.is_dir() and os.access(self._path.parent, os.W_OK)):
            return "its folder is missing or read-only"
        for source in inputs:
            if source.error or source.size is None or not source.has_rows:
                return f"{source.name}: {source.error or 'only the rows of a dataset file can be copied'}"
            if source.container is not self._container:
                return f"the inputs mix {self._container} and {source.container}"
        if not inputs:
            return "no file has rows"
        is_other = SUFFIXES.get(self._target.suffix, self._container) is not self._container
        is_packed = self._target.compression and self._container in (Container.PARQUET, Container.ARROW)
        if is_packed or (is_other and self._target.suffix != inputs[0].suffix):
            return f"the rows are written as they were read, as {self._container}, and this name says otherwise"
        return None

    def add(self, batch: Batch) -> None:
        if batch.file not in self._kept:
            return
        if WHOLE_FILE in batch.errors:
            raise self._refusal(f"{batch.file}: {batch.errors[WHOLE_FILE]}")
        marks = self._kept[batch.file].marks
        for line, length in zip(batch.lines, batch.lengths, strict=True):
            if length <= self._limit and (gap := batch.lines_before + line - len(marks)) >= 0:
                marks += bytes(gap) + b"\1"
                self.rows += 1

    def write(self) -> None:
        with self._path.open("xb") as file:
            try:
                with through_compression(file, self._target.compression, "wb") as packed:
                    module_for(self._container).write(list(self._kept.values()), packed)
            except BaseException:
                file.close()
                self._path.unlink()
                raise

    def _refusal(self, cause: str) -> InvalidRequest:
        return InvalidRequest(f"cannot write {self._path}: {cause}")
