"""Counts a prompt stretch by stretch, since an agent sends its whole history again on every turn."""

import sys
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, chain
from operator import eq
from typing import Any, NamedTuple

from zenbat.cache import SizedCache
from zenbat.conversation import Fragments, Rendered, Segment
from zenbat.memo import Memo, same_length
from zenbat.tokenizers.encoder import Encoder
from zenbat.tokenizers.stretches import Cutter, Place

# Shorter stretches cost more in look-ups than they spare in tokenizing.
_STRETCH_CHARS = 16_000
# A prompt opens with what many conversations share: a system prompt and tools. So its first stretches are shorter, and
# are kept at first sight.
_OPENING_STRETCHES = 3
# What opens the reply, and so is not in the next prompt, lies within this many segments of the end.
_CLOSING_SEGMENTS = 8
# Up to this length, a text is its own key.
_SHORT_CHARS, _SHORT_KEPT = 64, 4096


class _Entry(NamedTuple):
    subject: tuple[Encoder, bool, Fragments] | None
    tokens: int


_SEEN_ONCE = _Entry(None, 0)


class CountCache(SizedCache[_Entry]):
    """The counts of the most recently used stretches, for all the models of a registry."""

    def __init__(self, max_bytes: int = 16 * 2**20) -> None:
        super().__init__(max_bytes)

    def count(self, encoder: Encoder, stretches: Sequence[Fragments], special: bool, opening: int = 0) -> list[int]:
        """The stretch after the first `opening` shows whether this history has been seen. If not, only that is noted:
        most unseen chats never come again, and keeping their text costs more than it spares."""
        keys = [_key(encoder, stretch, special) for stretch in stretches[: opening + 1]]
        if len(keys) > opening and self.get(keys[-1]) is None:
            self.keep(keys.pop(), _SEEN_ONCE, 0)
        else:
            keys += [_key(encoder, stretch, special) for stretch in stretches[opening + 1 :]]
        counts = {
            index: known.tokens
            for index, known in enumerate(map(self.get, keys))
            if known and known.subject == (encoder, special, stretches[index])
        }
        missed = [index for index in range(len(stretches)) if index not in counts]
        if missed:
            counts.update(
                zip(missed, encoder.count_each(["".join(stretches[at]) for at in missed], special), strict=True)
            )
        for index in missed[: bisect_left(missed, len(keys))]:
            size = sys.getsizeof(stretch := stretches[index]) + sum(map(str.__sizeof__, stretch))
            self.keep(keys[index], _Entry((encoder, special, stretch), counts[index]), size)
        return [counts[index] for index in range(len(stretches))]


def _key(encoder: Encoder, stretch: Fragments, special: bool) -> int:
    """Hashing all its text would cost as much as the rest of a request. Two stretches that look alike can only miss."""
    sizes = tuple(map(len, stretch))
    text = stretch[sizes.index(max(sizes))]
    return hash((encoder, special, sizes, text[:: len(text) // 32 + 1], text[-32:]))


class _Mark(NamedTuple):
    """A place where a prompt was cut, and the tokens in front of it."""

    place: Place
    tokens: int


class PromptCounter:
    def __init__(
        self, encoder: Encoder, cache: CountCache, separators: Sequence[str], stretch_chars: int = _STRETCH_CHARS
    ) -> None:
        self._encoder = encoder
        self._cache = cache
        self._cut = Cutter(encoder, separators, stretch_chars).cut
        self._short: dict[tuple[str, bool], int] = {}

    def count(self, prompt: Rendered, memo: Memo | None = None) -> int:
        """With a `memo`, it goes on from the last mark that lies in what the session's last prompt began with too."""
        parts = (prompt,) if isinstance(prompt, str) else prompt
        earlier, marks = (memo and memo.kept.get(self)) or ((), [])
        same = same_length(eq, parts, earlier)
        # The cache may know more of a prompt that has changed early.
        *marks, start = (same > len(parts) // 2 and marks[: bisect_left(marks, ((same, 0),))]) or [_Mark((0, 0), 0)]
        counts = self._count_parts(parts, start.place)
        *before, total = accumulate(counts.values(), initial=start.tokens)
        if memo:
            memo.kept[self] = tuple(parts), [*marks, *map(_Mark, counts, before, strict=True)]
        return total

    def _count_parts(self, parts: Fragments | list[Any], start: Place) -> dict[Place, int]:
        """The tokens from each of some places, the first being `start`, to the next."""
        if isinstance(parts, list):
            first, last = start[0], max(start[0] + 1, len(parts) - _CLOSING_SEGMENTS)
            return {start: self._count_segments(parts[first:last]), (last, 0): self._count_segments(parts[last:])}
        if start == (0, 0):
            stretches = self._cut(parts, _OPENING_STRETCHES)
            counts = self._cache.count(self._encoder, list(stretches.values()), True, _OPENING_STRETCHES)
        else:
            stretches = self._cut(parts, len(parts), start)
            counts = self._encoder.count_each(list(map("".join, stretches.values())), True)
        return dict(zip(stretches, counts, strict=True))

    def _count_segments(self, prompt: list[Segment | int]) -> int:
        segments = [part for part in prompt if not isinstance(part, int)]
        long = [segment for segment in segments if len(segment[0]) > _SHORT_CHARS]
        plain = [(text,) for text, special in long if not special]
        cut = [self._cut((text,), _OPENING_STRETCHES).values() for text, special in long if special]
        return (
            len(prompt)
            - len(segments)
            + self._count_short([segment for segment in segments if len(segment[0]) <= _SHORT_CHARS])
            + sum(self._cache.count(self._encoder, plain, False, _OPENING_STRETCHES))
            + sum(self._cache.count(self._encoder, list(chain(*cut)), True, _OPENING_STRETCHES))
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
