"""Counts a prompt piece by piece, since an agent sends its whole history again on every turn."""

import sys
from collections.abc import Sequence
from functools import lru_cache

from zenbat.byte_cache import ByteCache
from zenbat.conversation import Prompt
from zenbat.encoder import Encoder

PieceCache = ByteCache[tuple[str, int]]
PIECE_CACHE_BYTES = 32 * 2**20

# Shorter pieces cost more in look-ups than they spare in tokenizing.
_PIECE_CHARS = 8_000
# Up to this length, a text is its own key.
_SHORT_CHARS = 64


class PromptCounter:
    """Cuts prompts in front of one added token, the separator. Each piece but the first keeps the separator as its
    start, so a tokenizer that strips spaces after it, or adds one to the start of a text, does as in the whole."""

    def __init__(self, encoder: Encoder, cache: PieceCache, separator: str | None, piece_chars: int = _PIECE_CHARS):
        self._encoder = encoder
        self._cache = cache
        self._separator = separator
        self._piece_chars = piece_chars
        self._hazards = _hazards(separator, encoder) if separator else ()
        self._count_short = lru_cache(maxsize=4096)(lambda segment: encoder.count(*segment))

    def count(self, prompt: Prompt) -> int:
        if isinstance(prompt, str):
            return self._count_text(prompt)
        total = sum(map(self._count_short, [segment for segment in prompt if len(segment[0]) <= _SHORT_CHARS]))
        for text, special in [segment for segment in prompt if len(segment[0]) > _SHORT_CHARS]:
            total += self._count_text(text) if special else self._count_piece(text, special)
        return total

    def _count_text(self, text: str) -> int:
        separator = self._separator
        if separator is None or len(text) <= self._piece_chars:
            return self._count_piece(text, True)
        total = start = 0
        cut = text.find(separator, self._piece_chars)
        while cut >= 0:
            if text.endswith(self._hazards, 0, cut):
                cut = text.find(separator, cut + 1)
                continue
            total += self._count_piece(text[start:cut], True)
            start, cut = cut, text.find(separator, cut + self._piece_chars)
        return total + self._count_piece(text[start:], True)

    def _count_piece(self, piece: str, special: bool) -> int:
        # Hashing every piece whole would cost as much as the rest of a request, so the key is a sample. The piece is
        # then compared in full: two that look alike can only miss.
        key = (self._encoder, special, len(piece), piece[:: len(piece) // 64 + 1], piece[-32:])
        known = self._cache.get(key)
        if known is not None and known[0] == piece:
            return known[1]
        count = self._encoder.count(piece, special)
        self._cache.put(key, (piece, count), sys.getsizeof(piece))
        return count


def separators(encoder: Encoder) -> list[str]:
    """The added tokens in front of which a text may be cut."""
    all_tokens = "\0".join(token.text for token in encoder.added_tokens)
    return [
        text
        for text, separates in encoder.added_tokens
        # A neighbour may need a word boundary, or strip spaces. A longer token may hold this one.
        if separates and text and text == text.strip() and not f"a{text[0]}".isidentifier()
        if all_tokens.find(text) == all_tokens.rfind(text)
    ]


def choose_separator(encoder: Encoder, samples: Sequence[str], turns: int) -> str | None:
    """The commonest token that stands in each turn of every sample prompt."""
    seen = {token.text for token in encoder.added_tokens if all(text.count(token.text) >= turns for text in samples)}
    if not samples or not seen:
        return None
    usable = [token for token in separators(encoder) if token in seen]
    return max(usable, key=lambda token: (sum(text.count(token) for text in samples), len(token)), default=None)


def _hazards(separator: str, encoder: Encoder) -> tuple[str, ...]:
    """The endings with which the text before a separator would start another token that runs into it."""
    return tuple(
        {
            text[:cut]
            for text, _ in encoder.added_tokens
            for cut in range(1, len(text))
            if text[cut] == separator[0] and separator.startswith(text[cut:])
        }
    )
