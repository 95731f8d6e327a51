"""Counts a prompt piece by piece, since an agent sends its whole history again on every turn."""

import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

from zenbat.byte_cache import ByteCache
from zenbat.conversation import Fragments, Rendered
from zenbat.tokenizers.encoder import Encoder

PieceCache = ByteCache[tuple[tuple[Encoder, bool, str] | None, int]]
PIECE_CACHE_BYTES = 16 * 2**20

# Shorter pieces cost more in look-ups than they spare in tokenizing.
_PIECE_CHARS = 8_000
# Up to this length, a text is its own key.
_SHORT_CHARS = 64
_SEEN_ONCE = (None, 0)


class PromptCounter:
    """Cuts prompts in front of one added token, the separator. Each piece but the first keeps the separator as its
    start, so a tokenizer that strips spaces after it, or adds one to the start of a text, does as in the whole."""

    def __init__(self, encoder: Encoder, cache: PieceCache, separator: str | None, piece_chars: int = _PIECE_CHARS):
        self._encoder = encoder
        self._cache = cache
        self._separator = separator
        self._piece_chars = max(piece_chars, len(separator or ""))
        self._hazards = _hazards(separator, encoder) if separator else ()
        self._count_short = lru_cache(maxsize=4096)(lambda segment: encoder.count(*segment))

    def count(self, prompt: Rendered) -> int:
        if not isinstance(prompt, list):
            return self._count_pieces(self._pieces((prompt,) if isinstance(prompt, str) else prompt), True)
        segments = [part for part in prompt if not isinstance(part, int)]
        long = [segment for segment in segments if len(segment[0]) > _SHORT_CHARS]
        return (
            len(prompt)
            - len(segments)
            + sum(map(self._count_short, [segment for segment in segments if len(segment[0]) <= _SHORT_CHARS]))
            + self._count_pieces([text for text, special in long if not special], False)
            + self._count_pieces([piece for text, special in long if special for piece in self._pieces((text,))], True)
        )

    def _pieces(self, fragments: Fragments) -> Iterator[str]:
        held = []
        for stretch in _stretches(fragments, self._separator, self._piece_chars):
            held.append(stretch)
            if not stretch.endswith(self._hazards):
                yield "".join(held)
                held.clear()
        if held:
            yield "".join(held)

    def _count_pieces(self, pieces: Iterable[str], special: bool) -> int:
        """A new piece is kept only if it follows a known one, or comes again: most unseen chats never do, and
        keeping their text costs more than it spares."""
        encoder, cache = self._encoder, self._cache
        total, follows_known = 0, False
        missed: list[str] = []
        kept: list[tuple[int, int]] = []
        for piece in pieces:
            # Hashing every piece whole would cost as much as the rest of a request, so the key is a sample. The piece
            # is then compared in full: two that look alike can only miss.
            key = hash((encoder, special, len(piece), piece[:: len(piece) // 64 + 1], piece[-32:]))
            known = cache.get(key)
            if known and known[0] == (encoder, special, piece):
                total += known[1]
            else:
                if known or follows_known:
                    kept.append((key, len(missed)))
                else:
                    cache.put(key, _SEEN_ONCE, 0)
                missed.append(piece)
            follows_known = known is not None
        counts = encoder.count_each(missed, special) if missed else []
        for key, index in kept:
            cache.put(key, ((encoder, special, missed[index]), counts[index]), sys.getsizeof(missed[index]))
        return total + sum(counts)


def _stretches(fragments: Fragments, separator: str | None, least: int) -> Iterator[str]:
    """The text, cut at the first separator that a fragment holds after every `least` characters.

    Each stretch is joined alone: the whole would be as wide as its widest character, and outgrow the CPU's cache.
    """
    starts = list(accumulate(map(len, fragments), initial=0))
    # The stretch begins at `offset` in the fragment `first`.
    first = offset = 0
    while separator:
        earliest = starts[first] + offset + least
        index = bisect_right(starts, earliest) - 1
        if index == len(fragments):
            break
        if (cut := fragments[index].find(separator, earliest - starts[index])) < 0:
            for index in range(index + 1, len(fragments)):  # noqa: B020
                if separator in fragments[index]:
                    break
            else:
                break
            cut = fragments[index].find(separator)
        if index == first:
            yield fragments[first][offset:cut]
        else:
            yield "".join((fragments[first][offset:], *fragments[first + 1 : index], fragments[index][:cut]))
        first, offset = index, cut
    yield "".join((fragments[first][offset:], *fragments[first + 1 :])) if fragments else ""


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
