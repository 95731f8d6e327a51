"""fastokens, which needs a third less CPU than `tokenizers`. It runs only vocabularies on which they were compared."""

import logging
import os
import threading
from collections.abc import Sequence
from compression import zstd
from functools import partial
from importlib.util import find_spec
from itertools import pairwise
from typing import Self

lazy import fastokens

from zenbat.tokenizers.definition import Definition
from zenbat.tokenizers.encoder import HURRIED, WouldWait
from zenbat.tokenizers.fast_threads import call_fastokens
from zenbat.tokenizers.tokenizer_json import JsonEncoder, JsonVocabulary

logger = logging.getLogger("zenbat")

# `Definition.digest` of each vocabulary that has passed tests/core/test_fastokens.py, which also names them.
COMPARED = {
    "3d28799eabd8a62d3f65b70a92b17742b0ea232fa53168825fd1ae7d1b42ffbe",
    "4451bd251914490090750f4b12e1d29144ee907c4c1cebdbad385b5bd744eb5d",
    "5b9747b55236cafc538370b81cbd147126878d7b452448d267ea7073b4dd917c",
    "752d68a8191f87ba55768f12b4bdbbab17014bdd0d1c5966e6cfc325f07c16b2",
    "8438cbe4447c9903ebd78ca14cb6ef4af762cac380fbdb1aebfdb5d68bab6e0d",
    "97ea00de7c3adf21e96f7976f4cf5587ce1f0a0138832278dddbd241bbf5731c",
    "b9f3e18084c9f8a454fddf30d0abc4b765c455f85b8705ec644f29b1f63911fd",
    "d4edce77e1ed380abf001d957769756e18ddaf60145cfaf88af055da8a7106b5",
    "e7e9702b68ea03cd6f90f34040bd73c68373e8f4987ad6b39e8d5e289684c35d",
    "ea8b3f7c660efc9772e061197f7041424e5f8885ba6d40622522eafa856c635e",
    "f338b5aa18ae7dd42c445357d32643ec7ec5f277f206522b5c0015ae84989f24",
}


class FastEncoder(JsonVocabulary):
    def __init__(self, definition: Definition) -> None:
        # Its own pool would only add CPU time, and a table for each thread.
        os.environ["FASTOKENS_BPE_THREADS"] = "1"
        text = definition.text(truncation=None, padding=None)
        engine = fastokens.Tokenizer.from_json_str(text)
        super().__init__(engine, engine.vocab_size, {token["id"]: token for token in engine.added_tokens()}, definition)
        self._fallback: JsonEncoder | bytes = zstd.compress(text.encode(), level=1)
        self._compiling = threading.Lock()
        self.count("The first call builds a table of the vocabulary's words.")

    @classmethod
    def of(cls, definition: Definition) -> Self | None:
        if not (find_spec("fastokens") and _has_plain_added_tokens(definition) and definition.digest() in COMPARED):
            return None
        try:
            return cls(definition)
        except Exception as error:
            logger.warning("fastokens is not used (%s: %s)", type(error).__name__, error)
            return None

    def _exact(self) -> JsonEncoder:
        """Most processes never need it."""
        if isinstance(self._fallback, bytes) and HURRIED.get():
            raise WouldWait
        with self._compiling:
            if isinstance(self._fallback, bytes):
                self._fallback = JsonEncoder(zstd.decompress(self._fallback).decode())
            return self._fallback

    def encode(self, text: str, special: bool = True) -> list[int]:
        if _misreads(text):
            return self._exact().encode(text, special)
        encode = partial(self._engine.encode, text, split_special_tokens=not special)
        ids: list[int] = call_fastokens(encode, len(text)).ids
        return ids

    def count(self, text: str, special: bool = True) -> int:
        return self.count_each([text], special)[0]

    def count_each(self, texts: Sequence[str], special: bool = True) -> list[int]:
        if any(map(_misreads, texts)):
            return self._exact().count_each(texts, special)
        # `encode` builds masks beside the ids, and would hold the GIL for each text under 32 KB.
        encode = partial(self._engine.encode_batch_flat, texts, split_special_tokens=not special)
        ends = call_fastokens(encode, sum(map(len, texts)))[1]
        return [end - start for start, end in pairwise(memoryview(ends).cast("Q"))]

    def _framed(self, text: str) -> list[int]:
        return call_fastokens(partial(super()._framed, text), len(text))


def _misreads(text: str) -> bool:
    """Patterns that ignore case read 'ſ as 's, and fastokens does not. After a space, the apostrophe joins that."""
    return "ſ" in text and text.count("'ſ") > text.count(" 'ſ")


def _has_plain_added_tokens(definition: Definition) -> bool:
    """The digest leaves added tokens out, so they must be of the kinds that were compared."""
    return not any(
        token["lstrip"] or token["rstrip"] or token["single_word"] or (definition.normalizes and token["normalized"])
        for token in definition.sections.get("added_tokens") or ()
    )
