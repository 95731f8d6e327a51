"""How vocabularies spell bytes and special tokens."""

import re
from collections.abc import Iterable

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
    return re.compile("(" + ("|".join(map(re.escape, sorted(tokens, key=len, reverse=True))) or "(?!)") + ")")
