"""tokenizer.json, on the `tokenizers` library."""

import re
import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any
lazy import pickle

import tokenizers

from zenbat.tokenizers.definition import Definition
from zenbat.tokenizers.encoder import AddedToken, Encoder
from zenbat.tokenizers.long_text import has_huge_word
from zenbat.tokenizers.old_unicode import OldUnicode
from zenbat.tokenizers.spelling import from_byte_level, from_piece
from zenbat.tokenizers.words import split_into_words

# 1.x has the compiled engine. 0.x, which transformers and LiteLLM require, gives the same counts more slowly.
COMPILES = hasattr(tokenizers.Tokenizer, "compile")

# The end of a word before a space or a stop, or the start of a line of text or JSON.
_WORD_EDGE = re.compile(r'(?<=[^\W_])(?= \w|[,，。])|(?:(?<=\S\n)|(?<=\S\r\n))(?=[\w{\["])')
_WINDOW = 256
_EDGES_TRIED = 16
_TOKEN_FIELDS = ("content", "normalized", "lstrip", "single_word")


class JsonVocabulary(Encoder):
    """What is the same on every engine that runs a tokenizer.json."""

    def __init__(self, engine: Any, size: int, added: Mapping[int, dict[str, Any]], definition: Definition) -> None:
        self._engine = engine
        self._size = size
        self._added_ids = frozenset(added)
        self._byte_level = "ByteLevel" in str([definition.sections.get(key) for key in ("pre_tokenizer", "decoder")])
        raw = tuple(token["content"] for token in added.values() if not token["normalized"])
        starts = {text[:2] for text in raw if text}

        def separates(content: str, normalized: bool, lstrip: bool, single_word: bool, **_: Any) -> bool:
            # Tokens that match the raw text are found first, so none of those may begin within it.
            is_found = not normalized or not (
                definition.normalizes
                or content.startswith(raw)
                or any(start in content[1:] or start[0] == content[-1] for start in starts)
            )
            return is_found and not (lstrip or single_word)

        self.added_tokens = [AddedToken(token["content"], separates(**token)) for token in added.values()]

    def decode(self, ids: Sequence[int]) -> str:
        # The engines skip unknown ids in silence.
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
        # A start token may have the id of one text, but not of both.
        bare, framed, other = self.encode("a"), self._framed("a"), self._framed("b")
        start = next(
            place
            for place in range(len(framed) + 1)
            if framed[place : place + len(bare)] == bare and other[place : place + 1] == self.encode("b")[:1]
        )
        return framed[:start], framed[start + len(bare) :]

    def _framed(self, text: str) -> list[int]:
        return list(self._engine.encode(text, add_special_tokens=True).ids)

    def last_break(self, text: str) -> int:
        """A cut must change neither the words nor the merges. Encoding its surroundings both ways shows the first:
        it tries the file's own pattern, normaliser and added tokens. The vocabulary proves the second."""
        if not self._byte_level:
            return 0
        edges = _WORD_EDGE.finditer(text, max(_WINDOW, len(text) - 64 * _WINDOW), len(text) - _WINDOW)
        for edge in (match.start() for match in islice(edges, _EDGES_TRIED)):
            before, after = text[edge - _WINDOW : edge], text[edge : edge + _WINDOW]
            left, right = self.encode(before), self.encode(after)
            if left and right and left + right == self.encode(before + after):
                # Where tokens end in a long run depends on its start, which the window may not show. That cannot
                # matter if no token holds the two bytes that meet here.
                last, first = self.token_strings([left[-1], right[0]])
                if last[-1] + first[0] not in self._all_tokens:
                    return edge
        return 0

    @cached_property
    def _all_tokens(self) -> str:
        return " ".join(filter(None, map(self._engine.id_to_token, range(self._size))))


class JsonEncoder(JsonVocabulary):
    def __init__(self, definition: Definition | str) -> None:
        definition = Definition(definition.encode()) if isinstance(definition, str) else definition
        self._old_unicode = OldUnicode(definition.sections if COMPILES else {})
        text = definition.text(
            truncation=None, padding=None, **self._old_unicode.changes, **split_into_words(definition)
        )
        tokenizer: Any = tokenizers.Tokenizer.from_str(text)
        if definition.model.get("dropout"):
            raise ValueError("BPE dropout makes counts random")
        engine = tokenizer.compile() if COMPILES else tokenizer
        tokens = engine.added_tokens if COMPILES else engine.get_added_tokens_decoder()
        added = {token_id: {key: getattr(token, key) for key in _TOKEN_FIELDS} for token_id, token in tokens.items()}
        super().__init__(engine, engine.get_vocab_size(), added, definition)
        self._replacing = threading.Lock()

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
        text = self._old_unicode.escape(text)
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
        return len(self._encode(text, special))
