"""A BPE that takes all of a text for one word gives the same ids when it is given words."""

import json
import random

import pytest
import tokenizers

from support.tiny import added
from zenbat.tokenizers.definition import Definition
from zenbat.tokenizers.tokenizer_json import COMPILES, JsonEncoder
from zenbat.tokenizers.words import split_into_words

REPLACE = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
SECTIONS = {
    "metaspace": {
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
    },
    "normalizer": {"normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, REPLACE]}},
}
WORDS = [["▁", "a"], ["a", "b"], ["▁", "▁"], ["▁▁", "b"], ["▁a", "b"]]


def definition(merges, sections):
    pieces = ["<unk>", *[f"<0x{byte:02X}>" for byte in range(256)], *"▁ab>]^-\\", *map("".join, merges)]
    model = {"type": "BPE", "unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True, "merges": merges}
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokens = [added("<s>") | {"id": len(pieces)}]
    return json.dumps({"version": "1.0", "added_tokens": tokens, "model": model | {"vocab": vocabulary}} | sections)


@pytest.mark.parametrize("sections", SECTIONS.values(), ids=SECTIONS)
@pytest.mark.parametrize(
    ("merges", "is_split"),
    [
        (WORDS, True),
        ([[">", "▁"], *WORDS, [">▁", "a"], *[[character, "▁a"] for character in "]^-\\"]], True),
        ([["<0x0A>", "▁"], *WORDS], False),
    ],
)
def test_words_change_no_ids(sections, merges, is_split):
    source, rng = definition(merges, sections), random.Random(0)
    encoder, whole = JsonEncoder(source), tokenizers.Tokenizer.from_str(source)
    whole = whole.compile() if COMPILES else whole
    assert bool(split_into_words(Definition(source.encode()))) == is_split
    for _ in range(2000):
        text = "".join(rng.choices([*"ab    ▁>]^-\\\né", "<s>"], k=rng.randrange(12)))
        assert encoder.encode(text) == whole.encode(text, add_special_tokens=False).ids, text
