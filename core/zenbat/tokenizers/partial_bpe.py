"""Counts with just the part of a byte-level BPE that a text can use, since compiling the whole takes a second."""

from array import array
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

import msgspec

from zenbat.tokenizers.definition import Definition
from zenbat.tokenizers.spelling import to_byte_level
from zenbat.tokenizers.tokenizer_json import JsonEncoder

_ALPHABET = to_byte_level(bytes(range(256)))
# With any of these, a token is not simply the symbols that it stands for.
_OTHER_SPELLINGS = ("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback")
# Engines skip a line of merges that starts with this.
_HEADER = "#version"
_GRAM = 4
_FAULTS = (msgspec.MsgspecError, ValueError, LookupError, TypeError, AttributeError, OverflowError)
# Past either, in all, compiling the whole is sooner.
MOST_COUNTS, MOST_CHARS = 5, 100_000


class _Merge(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    left: str
    right: str


class PartialBpe:
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        # This shows the symbols that the model gets. Compiling it checks the file's other sections.
        self._speller = self._compile(set(_ALPHABET), [])
        self.added_tokens = self._speller.added_tokens
        self._tables: tuple[dict[str, int], list[_Merge]] | None = None
        self._counts = self._chars = 0

    @classmethod
    def of(cls, definition: Definition) -> Self | None:
        """None for any other kind of file, a broken one too: the engine is the judge of those."""
        with suppress(*_FAULTS):
            splitter = definition.sections["pre_tokenizer"]
            if (
                definition.model.get("type") == "BPE"
                and not any(map(definition.model.get, _OTHER_SPELLINGS))
                and splitter.get("pretokenizers", [splitter])[-1]["type"] == "ByteLevel"
            ):
                return cls(definition)
        return None

    def count_each(self, texts: Sequence[str], special: bool) -> list[int] | None:
        """None where the whole vocabulary must count them."""
        self._counts += 1
        self._chars += sum(map(len, texts))
        if self._counts > MOST_COUNTS or self._chars > MOST_CHARS:
            return None
        ids = [token for text in texts for token in self._speller.encode(text, special)]
        try:
            encoder = self._for_symbols("".join(self._speller.token_strings(ids)))
        except _FAULTS:
            return None
        return encoder.count_each(texts, special)

    def forget_tables(self) -> None:
        """Their many small objects must go before an engine comes, or what is made meanwhile would pin their pages."""
        self._tables = None

    def _for_symbols(self, symbols: str) -> JsonEncoder:
        """A merge can only make a token that the symbols spell. Such a token starts and ends with symbols that stand
        in a row there, so that is the test; a few others pass it too, and do no harm."""
        vocabulary, merges = self._tables = self._tables or self._read_tables()
        if not vocabulary.keys() >= set(symbols).intersection(_ALPHABET):
            raise ValueError("the engine drops a byte that has no token, which joins its neighbours")
        longest = {symbols[start : start + _GRAM] for start in range(len(symbols))}
        grams = {gram[:size] for gram in longest for size in range(2, _GRAM + 1)}
        grams.update(_ALPHABET)
        kept = {token for token in vocabulary if token[:_GRAM] in grams and token[-_GRAM:] in grams}
        usable = [(merge.left, merge.right) for merge in merges if merge.right in kept and merge.left in kept]
        if not all(left + right in vocabulary for left, right in usable):
            raise ValueError("a merge makes an unknown token")
        return self._compile(kept, [(left, right) for left, right in usable if left + right in kept])

    def _read_tables(self) -> tuple[dict[str, int], list[_Merge]]:
        tables = self._definition.tables
        vocabulary = msgspec.json.decode(tables["vocab"], type=dict[str, int])
        # The array takes only ids that an engine does.
        if len(set(array("I", vocabulary.values()))) < len(vocabulary):
            raise ValueError("tokens share an id")
        with suppress(msgspec.ValidationError):
            return vocabulary, msgspec.json.decode(tables["merges"], type=list[_Merge])
        lines = msgspec.json.decode(tables["merges"], type=list[str])
        return vocabulary, [_Merge(*line.split(" ")) for line in lines if not line.startswith(_HEADER)]

    def _compile(self, tokens: set[str], merges: list[tuple[str, str]]) -> JsonEncoder:
        """Its ids are its own."""
        ids = {token: index for index, token in enumerate(tokens)}
        added = self._definition.sections.get("added_tokens") or []
        added = [token | {"id": ids.get(token["content"], len(ids) + index)} for index, token in enumerate(added)]
        return JsonEncoder(self._definition.text({"vocab": ids, "merges": merges}, added_tokens=added))
