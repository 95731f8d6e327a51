"""Cuts a prompt into stretches whose counts add up to its own."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from zenbat.conversation import Fragments
from zenbat.tokenizers.encoder import Encoder
from zenbat.tokenizers.spelling import any_of

_SHORT_SHARE = 8
# Among several fragments, one of this length is most likely a message or the tools, so only its head is searched.
_MESSAGE_CHARS, _HEAD_CHARS, _SEVERAL = range(2_000, 200_000), 100, 4

# A fragment's index, and a place in it.
type Place = tuple[int, int]


class Cutter:
    """Cuts in front of added tokens, the separators. Each stretch but the first keeps its separator as its start, so
    a tokenizer that strips spaces after it, or adds one to the start of a text, does as in the whole."""

    def __init__(self, encoder: Encoder, separators: Sequence[str], stretch_chars: int) -> None:
        self._search = any_of(separators).search if separators else None
        longest = max(map(len, separators), default=0)
        self._long_chars, self._short_chars = max(stretch_chars, longest), max(stretch_chars // _SHORT_SHARE, longest)
        self._hazards = tuple({ending for separator in separators for ending in _hazards(separator, encoder)})
        self._longest_hazard = max(map(len, self._hazards), default=0)

    def cut(self, fragments: Fragments, short: int, start: Place = (0, 0)) -> dict[Place, Fragments]:
        """The stretches from `start` on, by their places. The first `short` are shorter."""
        stretches, (first, offset) = dict[Place, Fragments](), start
        for index, cut in self._places(fragments, short, first, offset):
            if self._hazards and _text_before(fragments, index, cut, self._longest_hazard).endswith(self._hazards):
                continue
            if index == first:
                stretch: Fragments = (fragments[first][offset:cut],)
            else:
                stretch = (fragments[first][offset:], *fragments[first + 1 : index])
                stretch += (fragments[index][:cut],) if cut else ()
            stretches[first, offset] = stretch
            first, offset = index, cut
        stretches[first, offset] = fragments[first][offset:], *fragments[first + 1 :]
        return stretches

    def _places(self, fragments: Fragments, short: int, first: int, offset: int) -> Iterator[Place]:
        starts = list(accumulate(map(len, fragments[first:]), initial=0))
        skimmed = _MESSAGE_CHARS if len(fragments) >= _SEVERAL else ()
        while self._search:
            earliest = offset + (self._short_chars if short > 0 else self._long_chars)
            for index in range(bisect_right(starts, earliest) - 1, len(starts) - 1):
                size = len(text := fragments[first + index])
                if match := self._search(text, earliest - starts[index], _HEAD_CHARS if size in skimmed else size):
                    yield first + index, match.start()
                    offset, short = starts[index] + match.start(), short - 1
                    break
            else:
                return


def _text_before(fragments: Fragments, index: int, cut: int, length: int) -> str:
    text = fragments[index][max(cut - length, 0) : cut]
    while len(text) < length and index:
        text = fragments[index := index - 1][-length:] + text
    return text


def separators(encoder: Encoder, among: Iterable[str]) -> list[str]:
    """Those of these added tokens in front of which a text may be cut."""
    all_tokens = "\0".join(token.text for token in encoder.added_tokens)
    separating = {text for text, separates in encoder.added_tokens if separates and text}
    return [
        text
        for text in among
        # A neighbour may need a word boundary, or strip spaces. A longer token may hold this one.
        if text in separating and text == text.strip() and not f"a{text[0]}".isidentifier()
        if all_tokens.find(text) == all_tokens.rfind(text)
    ]


def choose_separators(encoder: Encoder, samples: Sequence[str], turns: int) -> list[str]:
    """The tokens that stand in each turn of a sample prompt."""
    common = [text for text, _ in encoder.added_tokens if any(sample.count(text) >= turns for sample in samples)]
    return separators(encoder, common)


def _hazards(separator: str, encoder: Encoder) -> Iterator[str]:
    """The endings with which the text before a separator would start another token that runs into it."""
    for text, _ in encoder.added_tokens:
        cut = 0
        while (cut := text.find(separator[0], cut + 1)) > 0:
            if separator.startswith(text[cut:]):
                yield text[:cut]
