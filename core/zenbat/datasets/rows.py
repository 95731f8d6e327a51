"""Counts rows, whatever file they came from."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from zenbat.counting import Count, Counter
from zenbat.datasets.batches import Batch
from zenbat.datasets.reading import Reading
from zenbat.datasets.shapes import read_row
from zenbat.errors import InvalidRequest
lazy from zenbat.datasets.training import TrainingCounter
lazy from zenbat.requests import read_request
lazy from zenbat.requests.dataset_rows import Contents, custom_id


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
        read: dict[int, Contents] = {}
        for line, row in rows:
            try:
                if isinstance(row, InvalidRequest):
                    raise row
                if (row_id := custom_id(row)) is not None:
                    batch.ids[line] = row_id
                read[line] = read_row(row, self.reading)
            except InvalidRequest as error:
                batch.errors[line] = str(error)
        try:
            self._count_together(read, batch)
        except InvalidRequest:
            for line, contents in read.items():
                try:
                    self._count_together({line: contents}, batch)
                except InvalidRequest as error:
                    batch.errors[line] = str(error)

    def _count_together(self, read: dict[int, Contents], batch: Batch) -> None:
        """Each step for all the rows in turn, so that its code and tables stay in the CPU's cache."""
        samples = [sample for contents in read.values() for sample in contents.samples]
        chats = [sample for sample in samples if not isinstance(sample, str)]
        of_texts = map(Count, self.counter.count_texts([sample for sample in samples if isinstance(sample, str)]))
        if self._training:
            of_chats: Iterator[Count] = iter(list(map(self._training.count, chats)))
        else:
            of_chats = iter(self.counter.count_conversations([read_request(*chat) for chat in chats]))
        for line, (shape, samples, is_pair) in read.items():
            counts = [next(of_texts if isinstance(sample, str) else of_chats) for sample in samples]
            batch.add(line, counts, is_pair=is_pair)
            batch.shapes.add(shape)
            if self._training and None not in (shares := [getattr(count, "assistant", None) for count in counts]):
                batch.assistant[line] = sum(filter(None, shares))
