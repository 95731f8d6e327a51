"""Hands a GGUF vocabulary to the library that has llama.cpp's algorithm for its kind."""

import json
import re
import struct
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec

from zenbat.tokenizers.definition import BYTE_LEVEL, Definition, added_token, split_steps
from zenbat.tokenizers.encoder import Encoder, ForwardingEncoder
from zenbat.tokenizers.gguf.header import read_header
from zenbat.tokenizers.gguf.merges import as_merges, replace_step
from zenbat.tokenizers.gguf.splits import CONTRACTION, Split
from zenbat.tokenizers.gguf.vocabulary import TokenType, Vocabulary
from zenbat.tokenizers.spelling import to_byte_level
lazy from zenbat.tokenizers.sentence_piece import SentencePieceEncoder
lazy from zenbat.tokenizers.staged import load_definition

_USUAL_CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"


def load_gguf(path: Path) -> Encoder:
    vocabulary = Vocabulary(header := read_header(path))
    ids = {text: index for index, text in enumerate(vocabulary.tokens)}
    if len(ids) < len(vocabulary.tokens):
        raise ValueError("its vocabulary holds a token twice")
    types = header.array("tokenizer.ggml.token_type")
    added = vocabulary.added_tokens(ids, types)
    if vocabulary.split:
        definition = _bpe(vocabulary, vocabulary.split, ids, added)
        return (
            _UsualSpelling(path, definition)
            if CONTRACTION in "".join(vocabulary.split.patterns)
            else load_definition(path, definition)
        )
    always_found = {text for text, special in added.items() if not special}
    merges = partial(as_merges, found=always_found, adds_space=vocabulary.flag("add_space_prefix", True))
    return SentencePieceEncoder(
        _sentence_piece(vocabulary, types),
        {text: ids[text] for text in added},
        always_found=always_found,
        strip_after=list(filter(vocabulary.strips_after, added)),
        frame=vocabulary.frame,
        faster=merges if vocabulary.kind == "llama" else None,
    )


class _UsualSpelling(ForwardingEncoder):
    """The engine splits four times as fast if it knows the pattern, so it is given the makers' spelling of
    contractions. That also takes 'ſ for one, as llama.cpp does not."""

    def __init__(self, path: Path, definition: Definition) -> None:
        usual = copy(definition)
        usual.sections = json.loads(json.dumps(definition.sections).replace(CONTRACTION, _USUAL_CONTRACTION))
        self._usual = load_definition(path, usual)
        self._exact = cache(partial(load_definition, path, definition))
        self.added_tokens = self._usual.added_tokens

    @property
    def engine(self) -> Encoder:
        return self._usual

    def _engine_for(self, *texts: str) -> Encoder:
        return self._exact() if any("ſ" in text and "'ſ" in text for text in texts) else self._usual

    def encode(self, text: str, special: bool = True) -> list[int]:
        return self._engine_for(text).encode(text, special)

    def count(self, text: str, special: bool = True) -> int:
        return self._engine_for(text).count(text, special)

    def count_each(self, texts: Sequence[str], special: bool = True) -> list[int]:
        return self._engine_for(*texts).count_each(texts, special)


def _bpe(vocabulary: Vocabulary, split: Split, ids: dict[str, int], added: Mapping[str, bool]) -> Definition:
    lines = vocabulary.header.array("tokenizer.ggml.merges")
    if not lines:
        raise ValueError("its vocabulary has no merges")
    # Of two equal merges llama.cpp keeps the first, and it passes over those that it cannot use.
    merges = [
        (left, right)
        for line in dict.fromkeys(lines)
        if (left := line[: (cut := line.find(" ", 1))]) in ids
        and (right := line[cut + 1 :]) in ids
        and left + right in ids
    ]
    steps = split_steps(split.patterns)
    sections: dict[str, Any]
    if split.byte_level:
        # A byte that has no token is dropped, and nothing merges across it.
        if lost := [rf"\x{byte:02x}" for byte in range(128) if to_byte_level(bytes([byte])) not in ids]:
            steps += [step | {"behavior": "Removed"} for step in split_steps([f"[{''.join(lost)}]"])]
        steps.append(BYTE_LEVEL)
        sections = {"decoder": BYTE_LEVEL}
    else:
        decoders = [replace_step("▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}]
        sections = {"normalizer": replace_step(" ", "▁"), "decoder": {"type": "Sequence", "decoders": decoders}}
    model = {"type": "BPE", "ignore_merges": split.whole_words, "byte_fallback": not split.byte_level}
    sections |= {
        "version": "1.0",
        "added_tokens": [
            added_token(text, ids[text], special=added[text])
            | {"lstrip": vocabulary.strips_before(text), "rstrip": vocabulary.strips_after(text)}
            for text in sorted(added, key=ids.__getitem__)
        ],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "post_processor": _framing(vocabulary),
        "model": model | {"vocab": ids, "merges": merges},
    }
    return Definition(msgspec.json.encode(sections))


def _framing(vocabulary: Vocabulary) -> dict[str, Any]:
    named = dict(zip(("before", "after"), vocabulary.frame, strict=True))
    before, after = ([{"SpecialToken": {"id": name, "type_id": 0}}] if ids else [] for name, ids in named.items())
    text_a, text_b = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    return {
        "type": "TemplateProcessing",
        "single": [*before, text_a, *after],
        "pair": [text_a, text_b],
        "special_tokens": {
            name: {"id": name, "ids": ids, "tokens": [vocabulary.tokens[token] for token in ids]}
            for name, ids in named.items()
            if ids
        },
    }


def _sentence_piece(vocabulary: Vocabulary, types: list[int]) -> bytes:
    """A model file, whose fields are numbered as in sentencepiece_model.proto."""
    header, is_bpe = vocabulary.header, vocabulary.kind == "llama"
    scores = header.array("tokenizer.ggml.scores") or [0.0] * len(vocabulary.tokens)
    unknown = header.get("tokenizer.ggml.unknown_token_id", int, 0 if is_bpe else 2)
    pieces = []
    for index, text in enumerate(vocabulary.tokens):
        if index == unknown:
            kind = TokenType.UNKNOWN
        elif is_bpe:
            # llama.cpp lets a merge make any token, even a control token.
            kind = TokenType.BYTE if re.fullmatch("<0x[0-9A-F]{2}>", text) else TokenType.NORMAL
        else:
            kind = TokenType.CONTROL if types[index] in (TokenType.CONTROL, TokenType.BYTE) else TokenType.NORMAL
        score = bytes([2 << 3 | 5]) + struct.pack("<f", scores[index])
        pieces.append(_field(1, _field(1, text.encode()) + score + _field(3, kind)))
    # The kind of model, and whether unknown characters become bytes.
    trainer = _field(3, 2 if is_bpe else 1) + _field(35, is_bpe)
    characters = bytes(byte & 0xFF for byte in header.array("tokenizer.ggml.precompiled_charsmap"))
    normalizer = (
        _field(2, b"" if is_bpe else characters)
        + _field(3, vocabulary.flag("add_space_prefix", is_bpe))
        + _field(4, not is_bpe and vocabulary.flag("remove_extra_whitespaces", False))
    )
    return b"".join([*pieces, _field(2, trainer), _field(3, normalizer)])


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
