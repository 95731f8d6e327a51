"""Finds long runs in a text, and cuts it where a maker's own tokenizer code does: each cut can change the count."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise

from zenbat.tokenizers.encoder import Encoder, ForwardingEncoder
from zenbat.tokenizers.spelling import any_of

# `\s` is `str.isspace`.
_RUN = re.compile(r"\s++|\S++")
# What a byte-level tokenizer may take for one word.
_WORD = re.compile(r"\s++|[^\s\d,.，。]++|[^\s\w]++|\d++")
_HUGE_WORD = 500_000


def may_hold_run(text: str, run: re.Pattern[str], length: int) -> bool:
    """A run of over `length` would fill a window of half that. In ordinary text each look ends within a word."""
    half = max(1, length // 2)
    return len(text) > length and any(
        run.fullmatch(text, start, start + half) for start in range(0, len(text) - half + 1, half)
    )


def has_huge_word(text: str) -> bool:
    return len(text) > _HUGE_WORD and may_hold_run(text, _WORD, _HUGE_WORD)


class LongTextCutter:
    def __init__(self, named_tokens: Iterable[str], max_chars: int | None, max_run: int | None) -> None:
        named_tokens = list(named_tokens)
        self._named = any_of(named_tokens)
        self._longest_name = max(map(len, named_tokens), default=0)
        self._max_chars = max_chars or sys.maxsize
        self._max_run = max_run or sys.maxsize
        # The length up to which a text stays whole.
        self.never_cut = min(self._max_chars, self._max_run)

    def cut(self, text: str, special: bool) -> list[str]:
        if len(text) <= self._max_chars and not may_hold_run(text, _RUN, self._max_run):
            return [text]
        cuts, start = [0], 0
        for stretch in self._named.split(text) if special else [text]:
            if len(stretch) > self.never_cut:
                cuts += [start + cut for cut in self._cuts(stretch) if cut]
            start += len(stretch)
        return [text[start:end] for start, end in pairwise([*cuts, len(text)])]

    def last_break(self, text: str) -> int:
        # The text's last characters may be the start of a named token.
        settled = len(text) - self._longest_name
        start = max((match.end() for match in self._named.finditer(text) if match.start() < settled), default=0)
        return start + max(0, settled - start) // self._max_chars * self._max_chars

    def _cuts(self, stretch: str) -> Iterator[int]:
        for start in range(0, len(stretch), self._max_chars):
            yield start
            part = stretch[start : start + self._max_chars]
            if may_hold_run(part, _RUN, self._max_run):
                for run in _RUN.finditer(part):
                    yield from range(start + run.start() + self._max_run, start + run.end(), self._max_run)


class CuttingEncoder(ForwardingEncoder):
    def __init__(self, encoder: Encoder, cutter: LongTextCutter) -> None:
        self._uncut = encoder
        self._cutter = cutter
        self.added_tokens = encoder.added_tokens

    @property
    def engine(self) -> Encoder:
        return self._uncut

    def encode(self, text: str, special: bool = True) -> list[int]:
        return [token for part in self._cutter.cut(text, special) for token in self._uncut.encode(part, special)]

    def count(self, text: str, special: bool = True) -> int:
        return sum(self._uncut.count_each(self._cutter.cut(text, special), special))

    def count_each(self, texts: Sequence[str], special: bool = True) -> list[int]:
        if max(map(len, texts), default=0) <= self._cutter.never_cut:
            return self._uncut.count_each(texts, special)
        cut = [self._cutter.cut(text, special) for text in texts]
        counts = iter(self._uncut.count_each([part for parts in cut for part in parts], special))
        return [sum(islice(counts, len(parts))) for parts in cut]

    def last_break(self, text: str) -> int:
        return self._cutter.last_break(text)
