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


# The step that spells bytes, after others have split the text.
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}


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


def added_token(text: str, token_id: int, *, special: bool = True) -> dict[str, Any]:
    flags = dict.fromkeys(("normalized", "lstrip", "rstrip", "single_word"), False)
    return {"id": token_id, "content": text, "special": special, **flags}


def split_steps(patterns: Sequence[str]) -> list[dict[str, Any]]:
    return [{"type": "Split", "pattern": {"Regex": each}, "behavior": "Isolated", "invert": False} for each in patterns]
