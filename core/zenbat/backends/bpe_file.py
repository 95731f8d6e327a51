"""A tokenizer.json with a byte-level BPE, which can be written out again whole, or cut down to what a text needs."""

from contextlib import suppress
from typing import Any, Self

import msgspec
from jiter import from_json

from zenbat.backends.merges import Pair, as_lines, live_merges
from zenbat.backends.spelling import to_byte_level

_ALPHABET = to_byte_level(bytes(range(256)))
# With any of these, a token is not simply the symbols that it stands for.
_OTHER_SPELLINGS = ("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback")
_GRAM = 4

_Sections = dict[str, msgspec.Raw]


class _Pair(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    left: str
    right: str


class BpeFile:
    def __init__(self, definition: bytes) -> None:
        self._sections = msgspec.json.decode(definition, type=_Sections)
        model = msgspec.json.decode(self._sections.pop("model"), type=_Sections)
        # msgspec would keep a few of the keys for good, and with them the pages of all.
        self._vocabulary: dict[str, int] = dict(from_json(bytes(model.pop("vocab")), cache_mode="none"))
        merges = msgspec.json.decode(model.pop("merges"), type=list[_Pair | str])
        self._merges = [merge if isinstance(merge, _Pair) else _Pair(*merge.split(" ")) for merge in merges]
        self._settings = {key: msgspec.json.decode(value) for key, value in model.items()}

    @classmethod
    def read(cls, definition: bytes) -> Self | None:
        """None for any other kind of file, a broken one too: the engine is the judge of those."""
        with suppress(msgspec.MsgspecError, ValueError, LookupError, TypeError, RecursionError):
            file = cls(definition)
            is_plain = file._settings.get("type") == "BPE" and not any(map(file._settings.get, _OTHER_SPELLINGS))
            is_byte_level = b'"ByteLevel"' in bytes(file._sections["pre_tokenizer"])
            if is_plain and is_byte_level and all(symbol in file._vocabulary for symbol in _ALPHABET):
                return file
        return None

    def whole(self, *, lean: bool) -> str:
        """`lean` spends time to leave out the merges that never apply."""
        merges = [(merge.left, merge.right) for merge in self._merges]
        return self._write(self._vocabulary, live_merges(merges) if lean else merges, {})

    def for_symbols(self, symbols: str) -> str:
        """A tokenizer that cuts these symbols, and any stretch of them, as the whole does. Its ids are its own.

        A merge can only make a token that the symbols spell. Such a token starts and ends with symbols that stand in
        a row there, so that is the test; a few others pass it too, and do no harm.
        """
        grams = {symbols[start : start + size] for size in range(2, _GRAM + 1) for start in range(len(symbols))}
        grams.update(_ALPHABET)
        tokens = self._vocabulary if symbols else _ALPHABET
        kept = {token for token in tokens if token[:_GRAM] in grams and token[-_GRAM:] in grams}
        candidates = self._merges if symbols else ()
        merges = [
            (m.left, m.right) for m in candidates if m.right in kept and m.left in kept and m.left + m.right in kept
        ]
        ids = {token: index for index, token in enumerate(kept)}
        added = msgspec.json.decode(self._sections.get("added_tokens", b"null")) or []
        added = [token | {"id": ids.get(token["content"], len(ids) + index)} for index, token in enumerate(added)]
        return self._write(ids, merges, {"added_tokens": added, "post_processor": None})

    def _write(self, vocabulary: dict[str, int], merges: list[Pair], changes: dict[str, Any]) -> str:
        model = self._settings | {"vocab": vocabulary, "merges": as_lines(merges)}
        return msgspec.json.encode(self._sections | changes | {"model": model}).decode()
