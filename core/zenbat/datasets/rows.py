"""Counts rows, whatever file they came from."""

from collections.abc import Iterable, Sequence
from typing import Any

from zenbat.counting import Count, Counter
from zenbat.datasets.batches import Batch
from zenbat.datasets.reading import Reading
from zenbat.datasets.shapes import Sample, read_row
from zenbat.errors import InvalidRequest


class RowCounter:
    def __init__(self, counter: Counter, reading: Reading) -> None:
        self.counter = counter
        self.reading = reading

    def count_texts(self, lines: Sequence[int], texts: Sequence[str], batch: Batch) -> None:
        """The short way, for rows whose text is already at hand."""
        batch.tokens += self.counter.count_texts(texts)
        batch.lines += lines
        batch.shapes.add(self.reading.text_field or "text")

    def count(self, rows: Iterable[tuple[int, Any]], batch: Batch) -> None:
        """Each row comes with its line. One that could not be read is an `InvalidRequest`."""
        for line, row in rows:
            try:
                if isinstance(row, InvalidRequest):
                    raise row
                if isinstance(row, dict) and isinstance(row.get("custom_id"), str):
                    batch.ids[line] = row["custom_id"]
                contents = read_row(row, self.reading)
                batch.add(line, list(map(self._count_sample, contents.samples)), is_pair=contents.is_pair)
                batch.shapes.add(contents.shape)
            except InvalidRequest as error:
                batch.errors[line] = str(error)

    def _count_sample(self, sample: Sample) -> Count:
        return self.counter.count(sample) if isinstance(sample, str) else self.counter.count(*sample)
