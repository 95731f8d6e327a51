"""Splits text into words for a BPE that was converted from SentencePiece. It would take all of a text for one word,
which is three times as slow."""

import re
from typing import Any

import msgspec

from zenbat.tokenizers.definition import Definition, split_steps

# With any of these, a word is more than a run of merges.
_WORD_RULES = ("ignore_merges", "continuing_subword_prefix", "end_of_word_suffix")


def word_pattern(space: str, before_space: set[str]) -> str:
    """A word starts with its spaces. After a character of `before_space`, as in Gemma's `> </`, it goes on."""
    listed = re.escape("".join(sorted(before_space)))
    return f"{space}*(?:[{listed}]{space}+|[^{space}])+|{space}+" if listed else f"{space}*[^{space}]+|{space}+"


def split_into_words(definition: Definition) -> dict[str, Any]:
    """The sections to change. No token spans a cut, so the ids stay the same."""
    model, splitter = definition.model, definition.sections.get("pre_tokenizer")
    is_whole = "'split': False" in str(splitter) or "▁" in str(definition.sections.get("normalizer"))
    if not is_whole or "ByteLevel" in str(splitter) or model.get("type") != "BPE" or any(map(model.get, _WORD_RULES)):
        return {}
    vocabulary = msgspec.json.decode(definition.tables["vocab"], type=dict[str, int])
    spanning = [token for token in vocabulary if "▁" in token.lstrip("▁")]
    # These stand for other characters than those that spell them.
    stand_ins = ("<0x", model.get("unk_token") or "<0x")
    if "▁" not in vocabulary or any(stand_in in token for token in spanning for stand_in in stand_ins):
        return {}
    before_space = {left for token in spanning for left in re.findall("[^▁](?=▁)", token)}
    steps = [*([splitter] if splitter else []), *split_steps([word_pattern("▁", before_space)])]
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}
