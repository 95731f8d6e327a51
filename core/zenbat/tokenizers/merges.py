"""Makes the merges of a byte-level BPE take less memory: an engine keeps its whole definition for good."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

Pair = tuple[str, str]

# Engines skip a line of merges that starts with this.
HEADER = "#version"
_NEVER = sys.maxsize


def compact(merges: Sequence[Pair]) -> Sequence[str] | Sequence[Pair]:
    """As lines, the older form, where those read the same."""
    lines = list(map(" ".join, merges))
    text = "".join(lines)
    return lines if text.count(" ") == len(lines) and HEADER not in text else merges


def live_merges(merges: Sequence[Pair]) -> list[Pair]:
    """Vocabularies that come from tiktoken list every way to cut a token in two, and half of those are never used.

    Wherever a token is made, its symbols merge in the order in which they would alone. So of all the merges that
    make it, only the last step of that order can apply. Takes a second for a large vocabulary.
    """
    ranks = {pair: rank for rank, pair in enumerate(merges)}
    ways = Counter(map("".join, merges))
    last_steps = {_last_step(token, ranks) for token, count in ways.items() if count > 1}
    return [pair for pair in merges if pair in last_steps or ways["".join(pair)] == 1]


def _last_step(token: str, ranks: Mapping[Pair, int]) -> tuple[str, ...]:
    parts, rank_of = list(token), ranks.get
    gaps = [rank_of(pair, _NEVER) for pair in pairwise(parts)]
    while len(gaps) > 1 and (lowest := min(gaps)) != _NEVER:
        at = gaps.index(lowest)
        del gaps[at]
        parts[at] += parts.pop(at + 1)
        if at > 0:
            gaps[at - 1] = rank_of((parts[at - 1], parts[at]), _NEVER)
        if at < len(gaps):
            gaps[at] = rank_of((parts[at], parts[at + 1]), _NEVER)
    return tuple(parts)
