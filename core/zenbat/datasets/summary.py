"""Totals, exact percentiles and a histogram, without keeping the rows."""

import collections
import heapq
import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from itertools import accumulate, count
from operator import attrgetter
from pathlib import PurePath
from typing import NamedTuple
lazy from fractions import Fraction

from zenbat.datasets.batches import Batch, Row
from zenbat.datasets.sources import Container, Skip

# The most rows that a summary names in each of its lists. It counts them all.
ROWS_NAMED = 1_000
_MOST_EVEN_BINS = 10
# Where the longest row is this many times the shortest, even bins would put nearly all rows in the first.
_WIDE_SPREAD = 16


class Bin(NamedTuple):
    """`rows` rows have from `low` to `high` tokens, both included."""

    low: int
    high: int
    rows: int


@dataclass
class FileTotal:
    rows: int = 0
    tokens: int = 0
    container: Container = Container.TEXT
    shapes: set[str] = field(default_factory=set)
    # The folder that was named, if the file was found under one.
    folder: str | None = None


class Summary:
    def __init__(self, limit: int | None = None) -> None:
        self.limit = limit
        self.tokens = 0
        # The rows that have a count, those with uncounted parts included.
        self.rows = 0
        self.bad_rows = 0
        self.rows_with_uncounted = 0
        self.rows_over_limit = 0
        # What cutting every row to the limit would take away, and what leaving out those over it would.
        self.tokens_over_limit = 0
        self.tokens_in_rows_over_limit = 0
        # The rows that hold a chosen and a rejected sequence. The total has both, and the row's length is the longer.
        self.pairs = 0
        # In training: the assistant's tokens, and the number of rows for which they are known.
        self.assistant_tokens = 0
        self.rows_with_assistant_count = 0
        # How many files were left out, by cause. An ignored folder counts as one.
        self.skipped: collections.Counter[Skip] = collections.Counter()
        self.files: dict[str, FileTotal] = {}
        # The first rows with an error or with uncounted parts.
        self.problems: list[Row] = []
        # The longest rows over the limit, longest first.
        self.over_limit: list[Row] = []
        # Rows by length. n different lengths take n(n-1)/2 tokens, so a trillion tokens make under 1.5 million keys.
        self._lengths: collections.Counter[int] = collections.Counter()

    def add(self, batch: Batch) -> None:
        tokens = sum(batch.tokens)
        self.tokens += tokens
        self.rows += len(batch.tokens)
        self._lengths.update(batch.lengths)
        self.pairs += len(batch.pairs)
        self.assistant_tokens += sum(batch.assistant.values())
        self.rows_with_assistant_count += len(batch.assistant)
        if batch.skipped:
            self.skipped[batch.skipped] += 1
        if batch.tokens:
            total = self.files.setdefault(batch.file, FileTotal(container=batch.container, folder=batch.folder))
            total.rows += len(batch.tokens)
            total.tokens += tokens
            total.shapes |= batch.shapes
        self.bad_rows += len(batch.errors)
        self.rows_with_uncounted += len(batch.uncounted)
        if room := ROWS_NAMED - len(self.problems):
            self.problems += batch.problems()[:room]
        if self.limit is not None and tokens > self.limit and max(batch.tokens) > self.limit:
            self._add_long_rows(batch, self.limit)

    def _add_long_rows(self, batch: Batch, limit: int) -> None:
        floor = self.over_limit[-1].length if len(self.over_limit) == ROWS_NAMED else limit
        longer = []
        for line, tokens, length in zip(batch.lines, batch.tokens, batch.lengths, strict=True):
            if length > limit:
                self.rows_over_limit += 1
                self.tokens_in_rows_over_limit += tokens
                self.tokens_over_limit += length - limit + max(0, tokens - length - limit)
            if length > floor:
                longer.append(batch.row(line, tokens))
        if longer:
            self.over_limit = heapq.nlargest(ROWS_NAMED, self.over_limit + longer, attrgetter("length"))

    @property
    def mean(self) -> float | None:
        return sum(length * rows for length, rows in self._lengths.items()) / self.rows if self.rows else None

    def folders(self) -> dict[str, int]:
        """The tokens under each folder below those that were named, largest first."""
        totals: collections.Counter[str] = collections.Counter()
        for file, total in self.files.items():
            if total.folder is not None:
                for parent in PurePath(file).relative_to(total.folder).parents[:-1]:
                    totals[str(total.folder / parent)] += total.tokens
        return dict(totals.most_common())

    def percentile(self, percent: float) -> int | None:
        """The least length that `percent` of the rows do not exceed (nearest rank). 0 gives the shortest."""
        if not 0 <= percent <= 100:
            raise ValueError(f"a percentile lies from 0 to 100, not at {percent}")
        if not self.rows:
            return None
        lengths, running = self._cumulative()
        # As floats, 7% of 100 rows would be a little over 7.
        return lengths[bisect_left(running, math.ceil(Fraction(str(percent)) * self.rows / 100))]

    def histogram(self) -> list[Bin]:
        if not self.rows:
            return []
        lengths, running = self._cumulative()
        rows_up_to = [0, *running]
        return [
            Bin(low, high, rows_up_to[bisect_right(lengths, high)] - rows_up_to[bisect_left(lengths, low)])
            for low, high in _bins(lengths[0], lengths[-1])
        ]

    def _cumulative(self) -> tuple[list[int], list[int]]:
        lengths = sorted(self._lengths)
        return lengths, list(accumulate(self._lengths[length] for length in lengths))


def _bins(shortest: int, longest: int) -> list[tuple[int, int]]:
    if longest >= _WIDE_SPREAD * max(shortest, 4):
        # Each ends at a power of two, as context lengths do.
        ends = [2**power for power in range(max(shortest - 1, 3).bit_length(), (longest - 1).bit_length() + 1)]
        return [(end // 2 + 1 if end > 4 else 0, end) for end in ends]
    widths = (step * 10**power for power in count() for step in (1, 2, 5))
    width = next(width for width in widths if longest // width - shortest // width < _MOST_EVEN_BINS)
    return [(low, low + width - 1) for low in range(shortest // width * width, longest + 1, width)]
