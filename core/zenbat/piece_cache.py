"""Remembers the counts of pieces of prompts, since an agent sends its whole history again on every turn."""

import sys
from collections.abc import Sequence

from zenbat.encoder import Encoder

_ENTRY_OVERHEAD = 700

_Entries = dict[tuple[object, ...], tuple[str, int]]


class PieceCache:
    """Bounded in bytes by keeping two generations: when the young one is half the budget, the old one is dropped.

    A piece is looked up by its length and a few samples, as hashing it whole costs as much as the rest of a cached
    request. It is then compared in full, so two pieces that look alike can only miss.
    """

    def __init__(self, max_bytes: int = 64 * 2**20) -> None:
        self._generation_bytes = max_bytes // 2
        self._young: _Entries = {}
        self._old: _Entries = {}
        self._young_bytes = 0

    def total(self, encoder: Encoder, pieces: Sequence[str], *, special: bool = True, prefix: str = "") -> int:
        """The sum of the counts of `prefix + piece`."""
        total = 0
        young = self._young
        missed_keys, missed = [], []
        for piece in pieces:
            size = len(piece)
            key = (encoder, special, prefix, size, piece[:: size // 48 + 1], piece[-48:])
            entry = young.get(key)
            if entry is None and (entry := self._old.get(key)) is not None:
                self._keep(key, entry)
            if entry is not None and entry[0] == piece:
                total += entry[1]
            else:
                missed_keys.append(key)
                missed.append(piece)
        if missed:
            counts = encoder.count_each([prefix + piece for piece in missed], special)
            for key, piece, count in zip(missed_keys, missed, counts, strict=True):
                self._keep(key, (piece, count))
            total += sum(counts)
        return total

    def _keep(self, key: tuple[object, ...], entry: tuple[str, int]) -> None:
        # No lock: a race can lose an entry, but cannot pair a piece with another's count.
        size = sys.getsizeof(entry[0]) + _ENTRY_OVERHEAD
        if size > self._generation_bytes // 4:
            return
        if self._young_bytes + size > self._generation_bytes:
            self._old, self._young, self._young_bytes = self._young, {}, 0
        self._young[key] = entry
        self._young_bytes += size
