"""Counts rows, whatever file they came from."""

from collections.abc import Iterable, Sequence
from typing import Any

from zenbat.counting import Count, Counter
from zenbat.datasets.batches import Batch
from zenbat.datasets.reading import Reading
from zenbat.datasets.shapes import read_row
from zenbat.errors import InvalidRequest
lazy from zenbat.datasets.training import TrainingCounter
lazy from zenbat.requests import read_request
lazy from zenbat.requests.dataset_rows import Chat, custom_id


class RowCounter:
    def __init__(self, counter: Counter, reading: Reading) -> None:
        self.counter = counter
        self.reading = reading
        self._training = TrainingCounter(counter) if reading.training else None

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
                if (row_id := custom_id(row)) is not None:
                    batch.ids[line] = row_id
                contents = read_row(row, self.reading)
                counts, assistant = zip(*map(self._count_sample, contents.samples or [""]), strict=True)
            except InvalidRequest as error:
                batch.errors[line] = str(error)
                continue
            batch.add(line, counts, is_pair=contents.is_pair)
            batch.shapes.add(contents.shape)
            if None not in assistant:
                batch.assistant[line] = sum(assistant)

    def _count_sample(self, sample: str | Chat) -> tuple[Count, int | None]:
        if isinstance(sample, str):
            return self.counter.count(sample), None
        if self._training:
            return self._training.count(sample)
        return self.counter.count_conversations([read_request(*sample)])[0], None
