"""Finds the tokens that a text can use, in a form of the vocabulary that is quick to read and is kept on disk."""

import hashlib
import os
import sys
from array import array
from collections.abc import Buffer, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import msgpack

# Change the number whenever the same vocabulary would give another index.
_FORMAT = f"1-{sys.byteorder}"
BYTES_WORTH_KEEPING = 500_000
_GRAM = 4


class TokenIndex[T: (str, bytes)](NamedTuple):
    tokens: list[T]
    # Arrays, since making objects is what takes the time: each token's id, and for each merge the id of the token that
    # it makes and the length of its left part.
    ids: bytes
    made: bytes
    cuts: bytes

    @classmethod
    def of(cls, vocabulary: Mapping[T, int], made: Iterable[T] = (), cuts: Iterable[int] = ()) -> Self:
        if len(set(vocabulary.values())) < len(vocabulary):
            raise ValueError("tokens share an id")
        # An array takes only ids that an engine does.
        numbers = vocabulary.values(), map(vocabulary.__getitem__, made), cuts
        return cls(list(vocabulary), *(bytes(array("I", each)) for each in numbers))

    def items(self) -> Iterator[tuple[T, int]]:
        return zip(self.tokens, array("I", self.ids), strict=True)

    def spelled_by(self, symbols: T) -> dict[T, int]:
        """A merge can only make a token that the symbols spell. Such a token starts and ends with symbols that stand
        in a row there, so that is the test; a few others pass it too, and do no harm."""
        longest = {symbols[start : start + _GRAM] for start in range(len(symbols))}
        grams = {gram[:size] for gram in longest for size in range(1, _GRAM + 1)}
        return {token: number for token, number in self.items() if token[:_GRAM] in grams and token[-_GRAM:] in grams}

    def merges_within(self, vocabulary: Mapping[T, int]) -> list[tuple[T, T]]:
        tokens, made = {number: token for token, number in vocabulary.items()}, array("I", self.made)
        found = compress(zip(made, array("I", self.cuts), strict=True), map(tokens.__contains__, made))
        pairs = [(tokens[number][:cut], tokens[number][cut:]) for number, cut in found]
        return [(left, right) for left, right in pairs if left in vocabulary and right in vocabulary]


def cached_index[T: (str, bytes)](build: Callable[..., TokenIndex[T]], *sources: Buffer) -> TokenIndex[T]:
    """What `build` makes of `sources`. The file is named by their hash, and its checksum covers that name, so one that
    is stale, damaged or misplaced is never used."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "zenbat")  # noqa: PTH111
    # The path stays relative for a user with no home, where Path.expanduser would raise.
    if not folder.is_absolute() or sum(len(memoryview(source)) for source in sources) < BYTES_WORTH_KEEPING:
        return build(*sources)
    key = _sha256(b"".join(map(_sha256, sources)) + _FORMAT.encode())
    path = folder / key.hex()
    with suppress(OSError), path.open("rb") as file:
        checksum, packed = file.read(len(key)), file.read()
        if checksum == _sha256(key + _sha256(packed)):
            return TokenIndex(*msgpack.decode(packed))
    index = build(*sources)
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        packed, draft = msgpack.encode(index), path.with_suffix(f".{os.getpid()}")
        try:
            draft.write_bytes(_sha256(key + _sha256(packed)) + packed)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return index


def _sha256(data: Buffer) -> bytes:
    return hashlib.sha256(data).digest()
