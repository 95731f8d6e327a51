"""Finds the least that must go for a request to fit, in few counts."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import chain

from zenbat.errors import FormatRefused

# A format that refuses this many shorter requests is not asked about more.
_MOST_REFUSALS = 32
_GUESSES_BEFORE_HALVING = 4


def least_cut(count: Callable[[int], int], sizes: Sequence[int], budget: int, close_enough: int = -1) -> int:
    """The first cut whose `count` fits, or any that leaves at most `close_enough` spare. If none fits, the deepest.

    Cut 0 takes nothing away. `sizes` says about how much each takes, and only steers the search.
    """
    # `low` is known to be too long. `high` is known to fit, unless it is past the end.
    low, high, tries = 0, len(sizes), 0
    if (too_long := count(0)) <= budget:
        return 0
    fitting: int | None = None
    refused: set[int] = set()
    while len(refused) < _MOST_REFUSALS and (fitting is None or budget - fitting > close_enough):
        if fitting is None:
            guess = high - 1
        elif (tries := tries + 1) > _GUESSES_BEFORE_HALVING and tries % 2:
            guess = (low + high + 1) // 2
        else:
            share = (too_long - budget + max(0, close_enough) / 2) / (too_long - fitting)
            guess = bisect_left(sizes, sizes[low] + share * (sizes[high] - sizes[low]), low + 1, high - 1)
        nearest = chain(range(max(guess, low + 1), high), range(guess - 1, low, -1))
        if (at := next((at for at in nearest if at not in refused), None)) is None:
            break
        try:
            tokens = int(count(at))
        except FormatRefused:
            refused.add(at)
            continue
        if tokens <= budget:
            high, fitting = at, tokens
        else:
            low, too_long = at, tokens
    return low if fitting is None else high
