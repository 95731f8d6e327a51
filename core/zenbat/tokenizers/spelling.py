"""How vocabularies spell bytes and special tokens."""

import re
from collections.abc import Iterable
from itertools import groupby, takewhile
from operator import itemgetter

_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
# GPT-2's alphabet: printable bytes stand for themselves, and the rest take the characters from U+0100 on.
_CHARACTER_OF_BYTE = dict(zip(_PRINTABLE, _PRINTABLE, strict=True)) | {
    byte: 256 + position for position, byte in enumerate(byte for byte in range(256) if byte not in _PRINTABLE)
}
_BYTE_OF_CHARACTER = {character: byte for byte, character in _CHARACTER_OF_BYTE.items()}
_BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>")


def to_byte_level(token: bytes) -> str:
    return token.decode("latin-1").translate(_CHARACTER_OF_BYTE)


def from_byte_level(token: str) -> bytes:
    return token.translate(_BYTE_OF_CHARACTER).encode("latin-1", errors="replace")


def from_piece(piece: str) -> bytes:
    """SentencePiece's spelling: `▁` for a space, and `<0x0A>` for a lone byte."""
    match = _BYTE_PIECE.fullmatch(piece)
    return bytes.fromhex(match[1]) if match else piece.replace("▁", " ").encode()


def any_of(tokens: Iterable[str]) -> re.Pattern[str]:
    """Matches the longest of `tokens`, as one group, so that `split` keeps it."""
    return re.compile(f"({_tree(sorted(set(tokens) - {''})) or '(?!)'})")


def _tree(tokens: list[str]) -> str:
    """With common starts written once: `re` would try thousands of alternatives in turn, at every `<`."""
    branches = []
    for _, group in groupby(filter(None, tokens), itemgetter(0)):
        alike = list(group)
        start = "".join(
            a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(alike[0], alike[-1], strict=False))
        )
        rest = _tree([token[len(start) :] for token in alike])
        branches.append(re.escape(start) + (f"(?:{rest}){'?' * (alike[0] == start)}" if rest else ""))
    return "|".join(branches)
