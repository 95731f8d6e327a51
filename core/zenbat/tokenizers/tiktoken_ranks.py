"""tiktoken ranks. tiktoken loads them in a fraction of a second; the other engines are five times as fast."""

import binascii
import json
from collections.abc import Container, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

import msgspec
import tiktoken

from zenbat.errors import LimitExceeded
from zenbat.tokenizers.definition import BYTE_LEVEL, Definition, added_token, split_steps
from zenbat.tokenizers.encoder import AddedToken, Encoder
from zenbat.tokenizers.spelling import to_byte_level
from zenbat.tokenizers.staged import FirstCounts, StagedEncoder
from zenbat.tokenizers.token_index import TokenIndex, cached_index
from zenbat.tokenizers.tokenizer_json import COMPILES

_CHARS_WORTH_COMPILING = 8_000_000
# The engines read a few constructs of a pattern differently; this text would show it.
_TRIAL = "He'LL say it's 1234567.89 ÉtéÉTÉ 你好世界abc こんにちは Привет!!\r\n\n\t  x  \n /a/b\n// 🙂́  \n\n  "


def read_named_tokens(config: Path) -> dict[str, int]:
    added = json.loads(config.read_bytes())["added_tokens_decoder"]
    return {token["content"]: int(token_id) for token_id, token in added.items()}


def load_ranks(path: Path, pattern: str, named: Mapping[str, int], reserved: int) -> Encoder:
    # Not tiktoken's loader, which keeps a copy under the path's name and would miss a changed file.
    index = cached_index(_index, path.read_bytes())
    unnamed = set(range(len(index.tokens), len(index.tokens) + reserved)) - set(named.values())
    special = dict(named) | {f"<|reserved_token_{token_id}|>": token_id for token_id in sorted(unnamed)}
    first = _Tiktoken(pattern, index, special, named)
    if not COMPILES:
        return first
    define = partial(_as_definition, pattern, index, special)
    return StagedEncoder(path, define, first, _CHARS_WORTH_COMPILING, [_TRIAL, *special])


class _Tiktoken(Encoder):
    def __init__(self, pattern: str, index: TokenIndex[bytes], special: dict[str, int], named: Container[str]) -> None:
        self.added_tokens = [AddedToken(text, separates=text in named) for text in special]
        self._index = index
        self._build = partial(tiktoken.Encoding, "zenbat", pat_str=pattern, special_tokens=special)
        # A bad pattern must fail on loading.
        self._build(mergeable_ranks={b"a": 0}, special_tokens={})
        self._first_counts = FirstCounts()
        self._special_names = {token_id: text for text, token_id in special.items()}
        self._allowed = set(special)

    @cached_property
    def _encoding(self) -> tiktoken.Encoding:
        return self._build(mergeable_ranks=dict(self._index.items()))

    def warm(self) -> None:
        self.encode("")

    def count_each(self, texts: Sequence[str], special: bool = True) -> list[int]:
        if "_encoding" in vars(self) or not self._first_counts.include(texts):
            return super().count_each(texts, special)
        # tiktoken takes no empty vocabulary.
        encoding = self._build(mergeable_ranks=self._index.spelled_by(f"{''.join(texts)} ".encode()))
        return [len(self._encode(encoding, text, special)) for text in texts]

    def encode(self, text: str, special: bool = True) -> list[int]:
        return self._encode(self._encoding, text, special)

    def _encode(self, encoding: tiktoken.Encoding, text: str, special: bool) -> list[int]:
        # tiktoken would replace a lone surrogate, where the other engines refuse it.
        text.encode()
        try:
            return encoding.encode(text, allowed_special=self._allowed if special else set(), disallowed_special=())
        except BaseException as error:
            # Its regex engine gives up on a very long run, with a ValueError or a Rust panic.
            if not isinstance(error, ValueError) and type(error).__name__ != "PanicException":
                raise
            raise LimitExceeded("the text holds a run of characters that is too long for this tokenizer") from None

    def decode(self, ids: Sequence[int]) -> str:
        return b"".join(self.token_bytes(ids)).decode(errors="replace")

    def token_strings(self, ids: Sequence[int]) -> list[str]:
        pairs = zip(ids, self.token_bytes(ids), strict=True)
        return [self._special_names.get(token) or to_byte_level(data) for token, data in pairs]

    def token_bytes(self, ids: Sequence[int]) -> list[bytes]:
        table = {}
        for token in sorted(set(ids)):
            try:
                table[token] = self._encoding.decode_single_token_bytes(token)
            except KeyError, OverflowError:
                raise LookupError(token) from None
        return [table[token] for token in ids]


def _index(file: bytes) -> TokenIndex[bytes]:
    words = file.decode("utf-8-sig").split()
    ranks = dict(zip(map(binascii.a2b_base64, words[::2]), map(int, words[1::2]), strict=True))
    if any(bytes([byte]) not in ranks for byte in range(256)):
        raise ValueError("it does not rank all 256 bytes")
    return TokenIndex.of(ranks)


def _as_definition(pattern: str, index: TokenIndex[bytes], special: dict[str, int]) -> Definition:
    """The same vocabulary as a BPE in which any two tokens merge, in the order of the token that they make."""
    ranks = dict(index.items())
    vocabulary = {to_byte_level(token): rank for token, rank in sorted(ranks.items(), key=lambda item: item[1])}
    merges = [
        (token[:cut], token[cut:])
        for token in vocabulary
        for cut in range(1, len(token))
        if token[:cut] in vocabulary and token[cut:] in vocabulary
    ]
    # An added token keeps an id in front of the ranks only if the vocabulary gives it that id too.
    first_rank = min(ranks.values())
    vocabulary |= {text: token_id for text, token_id in special.items() if token_id < first_rank}
    sections = {
        "version": "1.0",
        "added_tokens": [added_token(text, special[text]) for text in sorted(special, key=special.__getitem__)],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*split_steps([pattern]), BYTE_LEVEL]},
        "decoder": BYTE_LEVEL,
        "model": {"type": "BPE", "ignore_merges": True, "vocab": vocabulary, "merges": merges},
    }
    return Definition(msgspec.json.encode(sections))
