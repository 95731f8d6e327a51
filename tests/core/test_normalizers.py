"""Text is normalised as in the engines, which run `tokenizers` 0.x with its older tables of Unicode."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import reference as ref
from support.normalizers import NORMALIZERS, digests
from support.tiny import BYTE_LEVEL, added, tokenizer_json
from zenbat.tokenizers.definition import Definition
from zenbat.tokenizers.fast import FastEncoder
from zenbat.tokenizers.tokenizer_json import JsonEncoder

RECORDED = json.loads((Path(__file__).parents[1] / "data/normalizers.json").read_bytes())["digests"]


def bytes_only(name, *added_tokens):
    """Each id below 256 is that byte."""
    definition = json.loads(tokenizer_json(added_tokens, normalizer=NORMALIZERS[name]))
    definition["model"]["merges"] = []
    return Definition(json.dumps(definition | {"pre_tokenizer": BYTE_LEVEL | {"use_regex": False}}).encode())


@pytest.mark.parametrize("name", NORMALIZERS)
def test_each_code_point(name):
    encoder = JsonEncoder(bytes_only(name))
    assert digests(lambda text: bytes(encoder.encode(text)).decode()) == RECORDED[name].split()


@pytest.mark.skipif(not find_spec("fastokens"), reason="fastokens is for Linux on x86-64")
def test_each_code_point_on_fastokens():
    engine = FastEncoder(bytes_only("NFC"))._engine
    assert digests(lambda text: bytes(engine.encode(text).ids).decode()) == RECORDED["NFC"].split()


def test_added_tokens_are_found_as_before():
    encoder = JsonEncoder(bytes_only("NFKC", added("<\u32ff>"), added("<w>", single_word=True)))
    assert encoder.encode("\u32ff<\u32ff>") == [*"\u32ff".encode(), 261]
    assert encoder.encode("\u0c3c<w> <w>") == [*"\u0c3c<w> ".encode(), 262]


@ref.needs_data
def test_a_late_mark_on_a_real_vocabulary(registry):
    counter = registry.counter(ref.MINIMAX)
    assert counter.count("\u0c1c\u0c4d\u0c3c") == 4
