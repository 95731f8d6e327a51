"""Counts a prompt piece by piece, so that only what is new gets tokenized."""

from collections.abc import Sequence
from functools import lru_cache

from zenbat.conversation import Prompt, Segment
from zenbat.encoder import Encoder
from zenbat.piece_cache import PieceCache

# Below this, tokenizing is quicker than cutting and looking up.
_SHORT_PROMPT = 2_000
_SHORT_SEGMENT = 64


class PromptCounter:
    """Cuts prompts in front of one added token, the separator. Each piece but the first keeps the separator as its
    start, so a tokenizer that strips spaces after it, or adds one to the start of a text, does as in the whole."""

    def __init__(self, encoder: Encoder, cache: PieceCache, separator: str | None) -> None:
        self._encoder = encoder
        self._cache = cache
        self._separator = separator
        self._hazards = _hazards(separator, encoder) if separator else ()
        self._count_short = lru_cache(maxsize=4096)(lambda segment: encoder.count(*segment))

    def count(self, prompt: Prompt) -> int:
        return self._count_text(prompt) if isinstance(prompt, str) else self._count_segments(prompt)

    def _count_text(self, prompt: str) -> int:
        if self._separator is None or len(prompt) < _SHORT_PROMPT:
            return self._encoder.count(prompt)
        first, *rest = pieces = prompt.split(self._separator)
        if self._hazards and any(piece.endswith(self._hazards) for piece in pieces[:-1]):
            return self._encoder.count(prompt)
        total = self._cache.total
        return total(self._encoder, [first]) + total(self._encoder, rest, prefix=self._separator)

    def _count_segments(self, segments: list[Segment]) -> int:
        short, long = [], []
        for segment in segments:
            if len(segment[0]) <= _SHORT_SEGMENT:
                short.append(segment)
            else:
                long.append(segment)
        return (
            sum(map(self._count_short, short))
            + sum([self._count_text(text) for text, special in long if special])
            + self._cache.total(self._encoder, [text for text, special in long if not special], special=False)
        )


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
    """The token that comes closest to standing once in each turn of every sample prompt."""
    seen = {token.text for token in encoder.added_tokens if all(text.count(token.text) >= turns for text in samples)}
    if not samples or not seen:
        return None
    usable = [token for token in separators(encoder) if token in seen]
    return min(usable, key=lambda token: (sum(text.count(token) for text in samples), -len(token)), default=None)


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
