from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from zenbat.datasets import Batch, Summary
from zenbat.datasets.summary import ROWS_NAMED

LENGTHS = st.lists(st.integers(0, 30) | st.integers(0, 10**7), min_size=1, max_size=200)


def summarise(lengths, limit=None):
    summary = Summary(limit)
    for start in range(0, len(lengths), 70):
        tokens = lengths[start : start + 70]
        summary.add(Batch("f", lines=list(range(1, len(tokens) + 1)), tokens=tokens, lines_before=start))
    return summary


@given(LENGTHS, st.integers(0, 100))
def test_a_percentile_is_the_least_length_that_covers_its_share(lengths, percent):
    covering = [n for n in lengths if 100 * sum(other <= n for other in lengths) >= percent * len(lengths)]
    assert summarise(lengths).percentile(percent) == min(covering)


@given(LENGTHS)
def test_the_histogram_holds_every_row_once(lengths):
    bins = summarise(lengths).histogram()
    assert [rows for _, _, rows in bins] == [sum(low <= n <= high for n in lengths) for low, high, _ in bins]
    assert sum(bin.rows for bin in bins) == len(lengths)
    assert all(left.high + 1 == right.low for left, right in pairwise(bins))
    assert bins[0].rows
    assert bins[-1].rows


def test_all_rows_over_the_limit_are_counted_and_the_longest_are_named():
    summary = summarise(list(range(1, 5_001)), limit=100)
    assert summary.rows_over_limit == 4_900
    assert [(row.line, row.tokens) for row in summary.over_limit] == [(n, n) for n in range(5_000, 0, -1)][:ROWS_NAMED]


def test_no_rows_have_no_percentiles():
    assert (Summary().percentile(50), Summary().histogram()) == (None, [])
