"""Totals, exact percentiles and a histogram, without keeping the rows."""

import collections
import heapq
import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, count
from typing import NamedTuple

from zenbat.datasets.batches import Batch, Row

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


class Summary:
    def __init__(self, limit: int | None = None) -> None:
        self.limit = limit
        self.tokens = 0
        # The rows that have a count, those with uncounted parts included.
        self.rows = 0
        self.bad_rows = 0
        self.rows_with_uncounted = 0
        self.rows_over_limit = 0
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
        self._lengths.update(batch.tokens)
        if batch.tokens:
            total = self.files.setdefault(batch.file, FileTotal())
            total.rows += len(batch.tokens)
            total.tokens += tokens
        self.bad_rows += len(batch.errors)
        self.rows_with_uncounted += len(batch.uncounted)
        if room := ROWS_NAMED - len(self.problems):
            self.problems += batch.problems()[:room]
        if self.limit is not None and tokens > self.limit:
            self._add_long_rows(batch, self.limit)

    def _add_long_rows(self, batch: Batch, limit: int) -> None:
        if max(batch.tokens) <= limit:
            return
        over = [(line, tokens) for line, tokens in zip(batch.lines, batch.tokens, strict=True) if tokens > limit]
        self.rows_over_limit += len(over)
        floor = _tokens(self.over_limit[-1]) if len(self.over_limit) == ROWS_NAMED else limit
        if longer := [batch.row(line, tokens) for line, tokens in over if tokens > floor]:
            self.over_limit = heapq.nlargest(ROWS_NAMED, self.over_limit + longer, _tokens)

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


def _tokens(row: Row) -> int:
    return row.tokens or 0


def _bins(shortest: int, longest: int) -> list[tuple[int, int]]:
    if longest >= _WIDE_SPREAD * max(shortest, 4):
        # Each ends at a power of two, as context lengths do.
        ends = [2**power for power in range(max(shortest - 1, 3).bit_length(), (longest - 1).bit_length() + 1)]
        return [(end // 2 + 1 if end > 4 else 0, end) for end in ends]
    widths = (step * 10**power for power in count() for step in (1, 2, 5))
    width = next(width for width in widths if longest // width - shortest // width < _MOST_EVEN_BINS)
    return [(low, low + width - 1) for low in range(shortest // width * width, longest + 1, width)]
