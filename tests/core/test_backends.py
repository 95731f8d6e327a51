import base64
import json
import random
import re
from itertools import groupby, product
from pathlib import Path

import pytest
import tiktoken
from hypothesis import given, settings
from hypothesis import strategies as st

import zenbat
from support import reference as ref
from support.gguf_files import byte_pairs, bytes_vocabulary, write_gguf
from support.tiny import added, counter_of, tokenizer_json
from zenbat.tokenizers.gguf.encoders import load_gguf
from zenbat.tokenizers.long_text import LongTextCutter
from zenbat.tokenizers.spelling import from_byte_level
from zenbat.tokenizers.tokenizer_json import JsonEncoder
from zenbat_models.kimi import PATTERN

T5 = zenbat.HubRepo("google-t5/t5-small", revision="df1b051c49625cf57a3d0d8d3863ed4d13564fe4")
SPIECE = T5.file("spiece.model", sha256="d60acb128cf7b7f2536e8f38a5b18a05535c9e14c7a355904270e15b0945ea86")

odd_text = st.lists(st.text(max_size=5) | st.sampled_from([" ", "\n", "'LL", "the", "你好", "123", "<|end|>"])).map(
    "".join
)


def test_truncation_padding_and_start_tokens_in_the_file_never_touch_a_count():
    start = {"SpecialToken": {"id": "<s>", "type_id": 0}}
    text_a, text_b = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    definition = tokenizer_json(
        [added("<s>")],
        truncation={"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0},
        padding={"strategy": {"Fixed": 32}, "direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "!"},
        post_processor={
            "type": "TemplateProcessing",
            "single": [start, text_a],
            "pair": [start, text_a, text_b],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [261], "tokens": ["<s>"]}},
        },
    )
    encoder = JsonEncoder(definition)
    assert encoder.count_each(["", "x", "xyzxyzxyz", "<s>"]) == [0, 1, 9, 1]
    assert encoder.count("<s>", special=False) == 3
    assert encoder.frame() == ([261], [])


def test_a_huge_word_is_counted_and_the_engine_works_afterwards():
    encoder = JsonEncoder(tokenizer_json([added("<s>")]))
    assert encoder.count_each(["ab" * 300_000, "ab<s>"]) == [300_000, 2]


def test_sentencepiece_agrees_with_transformers():
    answers = json.loads((Path(__file__).parents[1] / "data/transformers.json").read_text(encoding="utf-8"))
    encoder = counter_of(zenbat.Model("t5", zenbat.SentencePiece(SPIECE))).encoder
    assert {text: encoder.encode(text) for text in answers["t5_texts"]} == answers["t5_texts"]
    assert encoder.decode(answers["t5_texts"]["Hello, world!"]) == "Hello, world!"


@pytest.fixture(scope="module")
def ranked(registry, tmp_path_factory):
    """The starter's vocabulary as a tiktoken file: tiktoken itself, and our encoder before and after it compiles."""
    starter = registry.counter(ref.STARTER)
    starter.load()
    vocabulary = json.loads(starter.files["tokenizer.json"].path.read_bytes())["model"]["vocab"]
    tokens = dict.fromkeys([*(bytes([byte]) for byte in range(256)), *map(from_byte_level, list(vocabulary)[17:])])
    ranks = {token: rank for rank, token in enumerate(tokens)}
    folder = tmp_path_factory.mktemp("ranks")
    lines = [f"{base64.b64encode(token).decode()} {rank}\r\n" for token, rank in ranks.items()]
    (folder / "ranks").write_text("".join(lines) + "\r\n", encoding="utf-8-sig", newline="")
    special = {"<|end|>": len(ranks) + 5}
    model = zenbat.Model(
        "r", zenbat.TiktokenRanks(zenbat.LocalFolder(folder).file("ranks"), PATTERN, special_tokens=special)
    )
    cold, warm = counter_of(model), counter_of(model)
    warm.load()
    return tiktoken.Encoding("r", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens=special), cold, warm


@given(odd_text)
@settings(max_examples=300)
def test_ranks_agree_with_tiktoken(ranked, text):
    reference, *counters = ranked
    for counter in counters:
        ids = counter.encoder.encode(text)
        assert ids == reference.encode(text, allowed_special="all")
        assert counter.encoder.encode(text, special=False) == reference.encode_ordinary(text)
        assert counter.encoder.decode(ids) == text


@given(st.lists(odd_text, max_size=3), st.booleans())
def test_early_counts_of_ranks_agree_with_tiktoken(ranked, texts, special):
    reference, cold, _ = ranked
    texts = [*texts, " international<|end|>"]
    expected = [
        reference.encode(text, allowed_special="all" if special else set(), disallowed_special=()) for text in texts
    ]
    assert counter_of(cold.model).encoder.count_each(texts, special) == list(map(len, expected))


def test_bad_ids_and_lone_surrogates_are_refused_by_every_engine(registry, ranked):
    for counter in (
        registry.counter(ref.STARTER),
        *ranked[1:],
        counter_of(zenbat.Model("t5", zenbat.SentencePiece(SPIECE))),
    ):
        for token in (-1, 10**6, 2**70):
            with pytest.raises(LookupError):
                counter.encoder.decode([5, token])
        with pytest.raises(zenbat.InvalidRequest, match="surrogate at character 2"):
            counter.count("ab\ud800")


@given(st.lists(st.sampled_from(["a", "bbbb", " ", "\n\x1f ", "<e>"]), max_size=30).map("".join), st.booleans())
@settings(max_examples=300)
def test_long_text_is_cut_by_the_makers_rule(text, special):
    expected = []
    for stretch in re.split("(<e>)", text) if special else [text]:
        for start in range(0, len(stretch), 20):
            expected.append("")
            for _, run in groupby(stretch[start : start + 20], str.isspace):
                for position, character in enumerate(run):
                    if position and position % 7 == 0:
                        expected.append("")
                    expected[-1] += character

    def at_tokens(parts):
        return [piece for part in parts for piece in (re.split("(<e>)", part) if special else [part]) if piece]

    assert at_tokens(LongTextCutter(["<e>"], 20, 7).cut(text, special)) == at_tokens(expected)


@pytest.mark.parametrize("unit", ["_", "\U00011db0", "7", "a", "_,"], ids=ascii)
@pytest.mark.parametrize("model_id", ref.COUNTING_MODELS)
def test_a_text_is_never_cut_where_a_long_run_decides_the_tokens(registry, model_id, unit):
    """Python takes the first two for letters, and the tokenizers do not."""
    encoder = registry.counter(model_id).encoder
    for length, stop in product(range(257, 330), ",，"):
        text = f"x {unit * length}{stop}{' and more' * 60}"
        cut = encoder.last_break(text)
        assert encoder.encode(text[:cut]) + encoder.encode(text[cut:]) == encoder.encode(text)


@pytest.mark.parametrize("name", ["gpt-2", "llama3", "gpt-4o", "deepseek-v3", "exaone-moe", "superbpe", "poro-chat"])
def test_no_cut_changes_the_tokens_where_most_pairs_of_bytes_merge(tmp_path, name):
    atoms = [*"_7aA,，。/'\"{你\u0301\U00011db0", " ", "\n", "\r\n", " a", "<a b>"]
    keys = bytes_vocabulary(byte_pairs("".join(atoms))[150:], user_defined=["<a b>"], pre=name)
    encoder, rng, cuts = load_gguf(write_gguf(tmp_path / "m.gguf", keys)), random.Random(0), 0
    for _ in range(300):
        text = "".join(atom * rng.choice([1, 1, 1, 2, 3, rng.randrange(250, 330)]) for atom in rng.choices(atoms, k=40))
        cut = encoder.last_break(text[: rng.randrange(len(text) // 2, len(text))])
        assert encoder.encode(text[:cut]) + encoder.encode(text[cut:]) == encoder.encode(text), ascii(text)
        cuts += cut > 0
    assert cuts > 5
