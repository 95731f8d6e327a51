"""A tokenizer.json with a byte-level BPE, which can be written out again whole, or cut down to what a text needs."""

from array import array
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import msgspec
from jiter import from_json

from zenbat.tokenizers.merges import HEADER, Pair, compact, live_merges
from zenbat.tokenizers.spelling import to_byte_level

_ALPHABET = to_byte_level(bytes(range(256)))
# With any of these, a token is not simply the symbols that it stands for.
_OTHER_SPELLINGS = ("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback")
_GRAM = 4
_FAULTS = (msgspec.MsgspecError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)

_Sections = dict[str, msgspec.Raw]


class _Pair(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    left: str
    right: str


class BpeFile:
    def __init__(self, definition: bytes) -> None:
        self.definition = definition
        self._sections = msgspec.json.decode(definition, type=_Sections)
        model = msgspec.json.decode(self._sections.pop("model"), type=_Sections)
        # msgspec would keep a few of the keys for good, and with them the pages of all.
        self._vocabulary: dict[str, int] = dict(from_json(bytes(model.pop("vocab")), cache_mode="none"))
        self._unread_merges = model.pop("merges")
        self._merges: list[_Pair] = []
        self._settings = {key: msgspec.json.decode(value) for key, value in model.items()}

    @classmethod
    def read(cls, definition: bytes) -> Self | None:
        """None for any other kind of file, a broken one too: the engine is the judge of those."""
        with suppress(*_FAULTS):
            file = cls(definition)
            if file._is_byte_level():
                return file
        return None

    def _is_byte_level(self) -> bool:
        splitter = msgspec.json.decode(self._sections["pre_tokenizer"])
        return (
            self._settings.get("type") == "BPE"
            and not any(map(self._settings.get, _OTHER_SPELLINGS))
            and splitter.get("pretokenizers", [splitter])[-1]["type"] == "ByteLevel"
            and all(symbol in self._vocabulary for symbol in _ALPHABET)
        )

    @cached_property
    def is_sound(self) -> bool:
        """Reads the merges, which takes long. Only a sound file may be written out again."""
        with suppress(*_FAULTS):
            self._merges = [
                merge if isinstance(merge, _Pair) else _Pair(*merge.split(" "))
                for merge in msgspec.json.decode(self._unread_merges, type=list[_Pair | str])
                if isinstance(merge, _Pair) or not merge.startswith(HEADER)
            ]
            # The array takes only ids that an engine does.
            return len(set(array("I", self._vocabulary.values()))) == len(self._vocabulary)
        return False

    def whole(self, *, lean: bool) -> str:
        """In the form that takes an engine least memory. `lean` also leaves out the merges that never apply."""
        if not self.is_sound:
            return self.definition.decode()
        merges = [(merge.left, merge.right) for merge in self._merges]
        return self._write(self._vocabulary, live_merges(merges) if lean else merges, {})

    def for_symbols(self, symbols: str) -> str | None:
        """A tokenizer that cuts these symbols, and any stretch of them, as the whole does. Its ids are its own.

        A merge can only make a token that the symbols spell. Such a token starts and ends with symbols that stand in
        a row there, so that is the test; a few others pass it too, and do no harm.

        None if a merge that could apply makes an unknown token. Checking every merge would take too long.
        """
        longest = {symbols[start : start + _GRAM] for start in range(len(symbols))}
        grams = {gram[:size] for gram in longest for size in range(2, _GRAM + 1)}
        grams.update(_ALPHABET)
        kept = {token for token in self._vocabulary if token[:_GRAM] in grams and token[-_GRAM:] in grams}
        merges = [(m.left, m.right) for m in self._merges if m.right in kept and m.left in kept]
        if not all(left + right in self._vocabulary for left, right in merges):
            return None
        return self._renumbered(kept, [(left, right) for left, right in merges if left + right in kept])

    def without_merges(self) -> str:
        return self._renumbered(set(_ALPHABET), [])

    def _renumbered(self, kept: set[str], merges: list[Pair]) -> str:
        ids = {token: index for index, token in enumerate(kept)}
        added = msgspec.json.decode(self._sections.get("added_tokens", b"null")) or []
        added = [token | {"id": ids.get(token["content"], len(ids) + index)} for index, token in enumerate(added)]
        return self._write(ids, merges, {"added_tokens": added})

    def _write(self, vocabulary: dict[str, int], merges: list[Pair], changes: dict[str, Any]) -> str:
        model = self._settings | {"vocab": vocabulary, "merges": compact(merges)}
        return msgspec.json.encode(self._sections | changes | {"model": model}).decode()
