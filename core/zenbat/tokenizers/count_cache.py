"""Counts a prompt stretch by stretch, since an agent sends its whole history again on every turn."""

import re
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from zenbat.cache import SizedCache
from zenbat.conversation import Fragments, Rendered
from zenbat.tokenizers.encoder import Encoder
from zenbat.tokenizers.spelling import any_of

# Shorter stretches cost more in look-ups than they spare in tokenizing.
_STRETCH_CHARS = 16_000
# A prompt opens with what many conversations share: a system prompt and tools. So its first stretches are shorter, end
# at any separator, and are kept at first sight.
_OPENING_STRETCHES, _OPENING_SHARE = 3, 8
# Up to this length, a text is its own key.
_SHORT_CHARS, _SHORT_KEPT = 64, 4096
# A fragment of this length is most likely one message, so only its head is searched for a separator.
_MESSAGE_CHARS, _HEAD_CHARS = range(2_000, 32_000), 100


class _Entry(NamedTuple):
    subject: tuple[Encoder, bool, Fragments] | None
    tokens: int


_SEEN_ONCE = _Entry(None, 0)


class CountCache(SizedCache[_Entry]):
    """The counts of the most recently used stretches, for all the models of a registry."""

    def __init__(self, max_bytes: int = 16 * 2**20) -> None:
        super().__init__(max_bytes)

    def count(self, encoder: Encoder, stretches: Sequence[Fragments], special: bool, opening: int = 0) -> int:
        """After the first `opening`, a new stretch is kept only if it follows a known one, or comes again: most unseen
        chats never do, and keeping their text costs more than it spares."""
        total, missed, follows_known = 0, [], False
        for index, stretch in enumerate(stretches):
            # Hashing all the text would cost as much as the rest of a request. Two that look alike can only miss.
            sizes = tuple(map(len, stretch))
            text = stretch[sizes.index(max(sizes))]
            known = self.get(key := hash((encoder, special, sizes, text[:: len(text) // 32 + 1], text[-32:])))
            # The long fragments of a known history are the very same strings, so this reads little.
            if known and known.subject == (encoder, special, stretch):
                total += known.tokens
            else:
                missed.append((key, stretch, index < opening or follows_known or known is not None))
            follows_known = known is not None
        counts = encoder.count_each(["".join(stretch) for _, stretch, _ in missed], special) if missed else []
        for (key, stretch, is_kept), tokens in zip(missed, counts, strict=True):
            if is_kept:
                size = sys.getsizeof(stretch) + sum(map(str.__sizeof__, stretch))
                self.keep(key, _Entry((encoder, special, stretch), tokens), size)
            else:
                self.keep(key, _SEEN_ONCE, 0)
        return total + sum(counts)


class PromptCounter:
    """Cuts prompts in front of added tokens, the separators. Each stretch but the first keeps its separator as its
    start, so a tokenizer that strips spaces after it, or adds one to the start of a text, does as in the whole."""

    def __init__(
        self, encoder: Encoder, cache: CountCache, separators: Sequence[str], stretch_chars: int = _STRETCH_CHARS
    ) -> None:
        self._encoder = encoder
        self._cache = cache
        self._separators = separators
        self._any_separator = any_of(separators)
        longest = max(map(len, separators), default=0)
        self._stretch_chars = max(stretch_chars, longest)
        self._opening_chars = max(stretch_chars // _OPENING_SHARE, longest)
        self._hazards = tuple({ending for separator in separators for ending in _hazards(separator, encoder)})
        self._short: dict[tuple[str, bool], int] = {}

    def count(self, prompt: Rendered) -> int:
        if not isinstance(prompt, list):
            stretches = list(self._stretches((prompt,) if isinstance(prompt, str) else prompt))
            return self._cache.count(self._encoder, stretches, True, _OPENING_STRETCHES)
        segments = [part for part in prompt if not isinstance(part, int)]
        long = [segment for segment in segments if len(segment[0]) > _SHORT_CHARS]
        plain = [(text,) for text, special in long if not special]
        stretches = [stretch for text, special in long if special for stretch in self._stretches((text,))]
        return (
            len(prompt)
            - len(segments)
            + self._count_short([segment for segment in segments if len(segment[0]) <= _SHORT_CHARS])
            + self._cache.count(self._encoder, plain, False, _OPENING_STRETCHES)
            + self._cache.count(self._encoder, stretches, True, _OPENING_STRETCHES)
        )

    def _count_short(self, segments: Sequence[tuple[str, bool]]) -> int:
        """The new ones go to the tokenizer together, as each call may be a hand-over to its thread."""
        known = self._short
        new = set(segments).difference(known)
        for special in {flag for _, flag in new}:
            texts = [text for text, flag in new if flag == special]
            counts = self._encoder.count_each(texts, special)
            # Replaced, never changed, since other threads read it.
            known = known | {(text, special): tokens for text, tokens in zip(texts, counts, strict=True)}
        self._short = known if len(known) <= _SHORT_KEPT else {}
        return sum(map(known.__getitem__, segments))

    def _stretches(self, fragments: Fragments) -> Iterator[Fragments]:
        first, offset = 0, 0
        for index, cut in self._cuts(fragments):
            if index == first:
                stretch: Fragments = (fragments[first][offset:cut],)
            else:
                stretch = (fragments[first][offset:], *fragments[first + 1 : index])
                stretch += (fragments[index][:cut],) if cut else ()
            if not (self._hazards and "".join(stretch).endswith(self._hazards)):
                yield stretch
                first, offset = index, cut
        if fragments:
            yield fragments[first][offset:], *fragments[first + 1 :]

    def _cuts(self, fragments: Fragments) -> Iterator[tuple[int, int]]:
        """For each separator that ends a stretch, its fragment's index and its place there."""
        if not self._separators:
            return
        starts = list(accumulate(map(len, fragments), initial=0))
        position, opening = 0, _OPENING_STRETCHES
        while (earliest := position + (self._opening_chars if opening else self._stretch_chars)) < starts[-1]:
            index = bisect_right(starts, earliest) - 1
            skip = earliest - starts[index]
            found = (
                _search(self._any_separator, fragments, index, skip)
                if opening
                else _find(self._separators[0], fragments, index, skip)
            )
            if found is None:
                return
            yield found
            position, opening = starts[found[0]] + found[1], max(0, opening - 1)


def _find(separator: str, fragments: Fragments, first: int, skip: int) -> tuple[int, int] | None:
    for index in range(first, len(fragments)):
        text = fragments[index]
        if (cut := text.find(separator, skip, _HEAD_CHARS if len(text) in _MESSAGE_CHARS else None)) >= 0:
            return index, cut
        skip = 0
    return None


def _search(pattern: re.Pattern[str], fragments: Fragments, first: int, skip: int) -> tuple[int, int] | None:
    """Several times slower than `_find`."""
    for index in range(first, len(fragments)):
        if match := pattern.search(fragments[index], skip if index == first else 0):
            return index, match.start()
    return None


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


def choose_separator(encoder: Encoder, samples: Sequence[str], turns: int) -> list[str]:
    """The tokens that stand in each turn of a sample prompt. Those that do in every sample come first."""
    counts = {text: [sample.count(text) for sample in samples] for text, _ in encoder.added_tokens}
    usable = separators(encoder, [text for text, each in counts.items() if max(each, default=0) >= turns])
    return sorted(usable, key=lambda text: (min(counts[text]) >= turns, sum(counts[text]), len(text)), reverse=True)


def _hazards(separator: str, encoder: Encoder) -> Iterator[str]:
    """The endings with which the text before a separator would start another token that runs into it."""
    for text, _ in encoder.added_tokens:
        cut = 0
        while (cut := text.find(separator[0], cut + 1)) > 0:
            if separator.startswith(text[cut:]):
                yield text[:cut]
