"""The built-in kinds of tokenizer. These are declarations: each imports its engine only when it is loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Protocol

from zenbat.files.sources import File, Paths
from zenbat.tokenizers.encoder import Encoder
lazy from zenbat.tokenizers.definition import Definition
lazy from zenbat.tokenizers.gguf.encoders import load_gguf
lazy from zenbat.tokenizers.long_text import CuttingEncoder, LongTextCutter
lazy from zenbat.tokenizers.sentence_piece import SentencePieceEncoder
lazy from zenbat.tokenizers.staged import load_definition
lazy from zenbat.tokenizers.tiktoken_ranks import load_ranks, read_named_tokens


class Tokenizer(Protocol):
    """Models whose declarations are equal, and whose files have the same bytes, share one encoder."""

    @property
    def files(self) -> Sequence[File]: ...

    def load(self, paths: Paths) -> Encoder: ...


@dataclass(frozen=True)
class _OneFile:
    file: File

    def __post_init__(self) -> None:
        if not isinstance(self.file, File):
            raise TypeError(f"{type(self).__name__} takes a file from HubRepo(...).file() or LocalFolder(...).file()")

    @property
    def files(self) -> Sequence[File]:
        return (self.file,)


@dataclass(frozen=True)
class TokenizerJson(_OneFile):
    """A Hugging Face tokenizer.json."""

    def load(self, paths: Paths) -> Encoder:
        return load_definition(paths[self.file], Definition(paths[self.file].read_bytes()))


@dataclass(frozen=True)
class TiktokenRanks(_OneFile):
    """A tiktoken file: on each line a token's bytes in base64, and its rank."""

    pattern: str
    _: KW_ONLY
    special_tokens: Mapping[str, int] = field(default_factory=dict)
    # A tokenizer_config.json whose `added_tokens_decoder` names more special tokens.
    config: File | None = None
    # This many ids follow the ranks. Those without a name are spelled `<|reserved_token_ID|>`.
    reserved: int = 0
    # Some makers' code cuts text before encoding it, which changes counts. Between named special tokens it cuts
    # every `max_chars` characters, then within each slice after `max_run` spaces or non-spaces in a row.
    max_chars: int | None = None
    max_run: int | None = None

    @property
    def files(self) -> Sequence[File]:
        return (self.file, self.config) if self.config else (self.file,)

    def load(self, paths: Paths) -> Encoder:
        named = dict(self.special_tokens) | (read_named_tokens(paths[self.config]) if self.config else {})
        encoder = load_ranks(paths[self.file], self.pattern, named, self.reserved)
        if self.max_chars or self.max_run:
            return CuttingEncoder(encoder, LongTextCutter(named, self.max_chars, self.max_run))
        return encoder


@dataclass(frozen=True)
class SentencePiece(_OneFile):
    """A SentencePiece model. Its control pieces, such as `</s>`, are special tokens."""

    _: KW_ONLY
    # Special tokens that the model file does not hold.
    special_tokens: Mapping[str, int] = field(default_factory=dict)

    def load(self, paths: Paths) -> Encoder:
        return SentencePieceEncoder(paths[self.file].read_bytes(), self.special_tokens)


@dataclass(frozen=True)
class GgufTokenizer(_OneFile):
    """The vocabulary in a GGUF file's header."""

    def load(self, paths: Paths) -> Encoder:
        return load_gguf(paths[self.file])
