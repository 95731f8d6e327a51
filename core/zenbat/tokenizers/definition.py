"""A tokenizer.json, with its two large tables left unparsed."""

import codecs
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import msgspec


class _Sections(TypedDict, total=False):
    """Spelled out, so that one pass over the file both reads these and finds the tables."""

    version: Any
    truncation: Any
    padding: Any
    added_tokens: Any
    normalizer: Any
    pre_tokenizer: Any
    post_processor: Any
    decoder: Any
    model: dict[str, msgspec.Raw]


class Definition:
    """`changes` are sections that take the place of the file's."""

    def __init__(self, text: bytes, changes: Mapping[str, Any] = frozendict()) -> None:
        self.sections: dict[str, Any] = dict(msgspec.json.decode(text.removeprefix(codecs.BOM_UTF8), type=_Sections))
        if (model := self.sections.pop("model", None)) is None:
            raise ValueError("it has no model")
        self.tables = {key: model.pop(key) for key in ("vocab", "merges") if key in model}
        self.model: dict[str, Any] = {key: msgspec.json.decode(value) for key, value in model.items()}
        self.sections.update(changes)
        self.normalizes = self.sections.get("normalizer") not in (None, {"type": "Sequence", "normalizers": []})

    def text(self, tables: Mapping[str, Any] | None = None, **changes: Any) -> str:
        # Without the file's indentation, which can be two thirds of its size.
        whole = self.sections | changes | {"model": self.model | dict(tables or self.tables)}
        return msgspec.json.format(msgspec.json.encode(whole), indent=-1).decode()

    def digest(self) -> str:
        """Of all that decides how text between added tokens is encoded. Fine-tunes have their base model's."""
        rules = [self.sections.get("normalizer"), self.sections.get("pre_tokenizer"), self.model]
        digest = hashlib.sha256(msgspec.json.encode(rules, order="sorted"))
        for table in self.tables.values():
            digest.update(msgspec.json.format(table, indent=-1))
        return digest.hexdigest()


def byte_level_bpe(
    vocabulary: Mapping[str, int],
    merges: Sequence[tuple[str, str]] | Sequence[str],
    patterns: Sequence[str],
    special: Mapping[str, int],
    *,
    ignore_merges: bool,
) -> Definition:
    """Each pattern splits further what the one before it left."""
    flags = {"special": True, "normalized": False, "lstrip": False, "rstrip": False, "single_word": False}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    splits = [
        {"type": "Split", "pattern": {"Regex": each}, "behavior": "Isolated", "invert": False} for each in patterns
    ]
    sections = {
        "version": "1.0",
        "added_tokens": [
            {"id": special[text], "content": text, **flags} for text in sorted(special, key=special.__getitem__)
        ],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*splits, byte_level]},
        "decoder": byte_level,
        "model": {"type": "BPE", "ignore_merges": ignore_merges, "vocab": vocabulary, "merges": merges},
    }
    return Definition(msgspec.json.encode(sections))
