"""tekken.json: tiktoken ranks, whose ids follow those of a block of special tokens."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
lazy from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

from zenbat import Encoder, File, TiktokenRanks


class _Token(msgspec.Struct, gc=False):
    rank: int
    token_bytes: str


class _Config(msgspec.Struct):
    pattern: str
    default_vocab_size: int
    default_num_special_tokens: int


class _Tekken(msgspec.Struct):
    config: _Config
    vocab: list[_Token]


def load_tekken(file: File, path: Path) -> Encoder:
    tekken = msgspec.json.decode(path.read_bytes(), type=_Tekken)
    size, first = tekken.config.default_vocab_size, tekken.config.default_num_special_tokens
    spell = load_without_words(path).instruct_tokenizer.tokenizer.id_to_piece
    declared = TiktokenRanks(file, tekken.config.pattern, special_tokens={spell(id): id for id in range(first)})
    with TemporaryDirectory() as folder:
        ranks = Path(folder, path.name)
        ranks.write_text("".join([f"{t.token_bytes} {first + t.rank}\n" for t in tekken.vocab[: size - first]]))
        return declared.load({file: ranks})


def load_without_words(path: Path) -> MistralTokenizer[Any, Any, Any, Any, Any]:
    """All but the vocabulary past the 256 bytes, which the library would take a second and 100 MB to load."""
    sections: dict[str, Any] = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
    sections["vocab"] = msgspec.json.decode(sections["vocab"], type=list[msgspec.Raw])[:256]
    config = sections["config"] = msgspec.json.decode(sections["config"])
    config["default_vocab_size"] = config["default_num_special_tokens"] + 256
    with TemporaryDirectory() as folder:
        Path(folder, "tekken.json").write_bytes(msgspec.json.encode(sections))
        return MistralTokenizer.from_file(Path(folder, "tekken.json"))
