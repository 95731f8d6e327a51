"""tokenizer.json, on the `tokenizers` library."""

import pickle
import re
import threading
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import tokenizers

from zenbat.tokenizers.encoder import AddedToken, Encoder
from zenbat.tokenizers.express import LEAST_CHARS, start_express
from zenbat.tokenizers.long_text import has_huge_word
from zenbat.tokenizers.spelling import from_byte_level, from_piece

# 1.x has the compiled engine. 0.x, which transformers and LiteLLM require, gives the same counts more slowly.
COMPILES = hasattr(tokenizers.Tokenizer, "compile")

# The end of a word before a space or a stop, or the start of a line of text or JSON.
_WORD_EDGE = re.compile(r'(?<=\w)(?= \w|[,，。])|(?:(?<=\S\n)|(?<=\S\r\n))(?=[\w{\["])')
_WINDOW = 256
_EDGES_TRIED = 16


class JsonEncoder(Encoder):
    def __init__(self, definition: str, *, express: bool = False) -> None:
        tokenizer: Any = tokenizers.Tokenizer.from_str(definition)
        if COMPILES:
            tokenizer.truncation = tokenizer.padding = None
        else:
            tokenizer.no_truncation()
            tokenizer.no_padding()
            if getattr(tokenizer.model, "dropout", None):
                raise ValueError("BPE dropout makes counts random, and 1.x refuses it too")
        self._engine: Any = tokenizer.compile() if COMPILES else tokenizer
        self._replacing = threading.Lock()
        self._byte_level = "ByteLevel" in f"{tokenizer.pre_tokenizer!r}{tokenizer.decoder!r}"
        added = self._engine.added_tokens if COMPILES else tokenizer.get_added_tokens_decoder()
        self._added_ids = frozenset(added)
        self.added_tokens = [
            AddedToken(token.content, not (token.normalized or token.lstrip or token.single_word))
            for token in added.values()
        ]
        self.express = start_express(definition, self) if express else None

    @cached_property
    def _plain_engine(self) -> Any:
        """0.x takes `encode_special_tokens` as a setting, not an argument."""
        engine: Any = tokenizers.Tokenizer.from_str(self._engine.to_str())
        engine.encode_special_tokens = True
        return engine

    def _encode(self, text: str, special: bool) -> Any:
        engine = self._engine
        if not COMPILES:
            return (engine if special else self._plain_engine).encode(text, add_special_tokens=False)
        encoding = engine.encode(text, add_special_tokens=False, encode_special_tokens=not special)
        if has_huge_word(text):
            self._replace(engine)
        return encoding

    def _replace(self, engine: Any) -> None:
        """An engine keeps working memory of 40 times its longest word for good. Unpickling compiles a new one."""
        with self._replacing:
            if self._engine is engine:
                self._engine = pickle.loads(pickle.dumps(engine))

    def encode(self, text: str, special: bool = True) -> list[int]:
        ids: list[int] = self._encode(text, special).ids
        return ids

    def count(self, text: str, special: bool = True) -> int:
        return len(self._encode(text, special)) if len(text) < LEAST_CHARS else self.count_each([text], special)[0]

    def count_each(self, texts: Sequence[str], special: bool = True) -> list[int]:
        counts = self.express.count_each(texts, special) if self.express else None
        return counts or [len(self._encode(text, special)) for text in texts]

    def decode(self, ids: Sequence[int]) -> str:
        # The engine skips unknown ids in silence.
        self.token_strings(list(set(ids)))
        text: str = self._engine.decode(list(ids), skip_special_tokens=False)
        return text

    def token_strings(self, ids: Sequence[int]) -> list[str]:
        strings = {token: self._engine.id_to_token(token) if 0 <= token < 2**32 else None for token in set(ids)}
        if unknown := [token for token, string in strings.items() if string is None]:
            raise LookupError(min(unknown))
        return [strings[token] for token in ids]  # type: ignore[misc]

    def token_bytes(self, ids: Sequence[int]) -> list[bytes]:
        distinct = list(set(ids))
        read = from_byte_level if self._byte_level else from_piece
        table = {
            token: string.encode() if token in self._added_ids else read(string)
            for token, string in zip(distinct, self.token_strings(distinct), strict=True)
        }
        return [table[token] for token in ids]

    def frame(self) -> tuple[list[int], list[int]]:
        bare, framed = self.encode("a"), self._engine.encode("a", add_special_tokens=True).ids
        start = framed.index(bare[0])
        return framed[:start], framed[start + len(bare) :]

    def last_break(self, text: str) -> int:
        # Byte-level tokenizers split words apart before merging, so what holds around an edge holds in any text.
        if not self._byte_level:
            return 0
        edges = _WORD_EDGE.finditer(text, max(_WINDOW, len(text) - 64 * _WINDOW), len(text) - _WINDOW)
        for edge in (match.start() for match in islice(edges, _EDGES_TRIED)):
            left, right = text[edge - _WINDOW : edge], text[edge : edge + _WINDOW]
            if self.encode(left) + self.encode(right) == self.encode(left + right):
                return edge
        return 0
