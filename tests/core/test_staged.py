"""A vocabulary that is cut down to one text counts as the whole file does."""

import json
import random

import pytest

import zenbat
from support import reference as ref
from support.tiny import AWKWARD_SECTIONS, AWKWARD_TOKENS, BYTE_LEVEL, added, counter_of, tokenizer_json
from zenbat.tokenizers import staged
from zenbat.tokenizers.staged import PartialBpe
from zenbat.tokenizers.tokenizer_json import JsonEncoder

ATOMS = ["ab", " ab", "  ", "\n", "e\u0301", "\u212a", "你好", "🙂", "1234", "'LL", " international", "=" * 70, "ſ"]


def encoder_of(folder, definition):
    (folder / "tokenizer.json").write_text(definition, encoding="utf-8-sig")
    return counter_of(
        zenbat.Model("m", zenbat.TokenizerJson(zenbat.LocalFolder(folder).file("tokenizer.json")))
    ).encoder


def check_early_counts(encoder, whole, rounds):
    rng = random.Random(0)
    for special in [True, False] * rounds:
        atoms = ATOMS + [token.text for token in rng.choices(whole.added_tokens, k=4)]
        texts = ["".join(rng.choices(atoms, k=length)) for length in (0, 1, 2, 5, 40)]
        assert encoder.count_each(texts, special) == whole.count_each(texts, special), texts
    assert encoder.frame() == whole.frame()
    assert sorted(encoder.added_tokens) == sorted(whole.added_tokens)
    assert isinstance(encoder._stage, PartialBpe)


@pytest.fixture
def never_compiles(monkeypatch):
    monkeypatch.setattr(staged, "MOST_COUNTS", 1000)


@pytest.mark.parametrize("name", ["plain", "prefix space", "prepend", "strip"])
def test_early_counts_on_tokenizers_that_strip_or_add_spaces(name, tmp_path, never_compiles):
    definition = tokenizer_json(AWKWARD_TOKENS, **AWKWARD_SECTIONS[name])
    check_early_counts(encoder_of(tmp_path, definition), JsonEncoder(definition), rounds=40)


@pytest.mark.parametrize(
    "model_id", ref.with_data([ref.DEEPSEEK, ref.GLM, ref.INKLING, ref.MIMO_PRO, ref.MINIMAX, ref.NEMOTRON])
)
def test_early_counts_on_every_vocabulary(model_id, never_compiles):
    counter = zenbat.Registry.discover(zenbat.Settings(model_dir=ref.MODEL_DIR)).counter(model_id)
    cases = [case for case in ref.vectors(model_id) if len(case["body"].get("text") or "") in range(1, 5000)]
    assert cases and counter.count_texts([case["body"]["text"] for case in cases]) == [case["tokens"] for case in cases]
    whole = JsonEncoder(counter.files["tokenizer.json"].path.read_text(encoding="utf-8"))
    check_early_counts(counter.encoder, whole, rounds=2)


def test_ids_are_the_files_own_and_counts_go_on_after_compiling(tmp_path):
    definition = tokenizer_json([added("<s>")])
    encoder, whole = encoder_of(tmp_path, definition), JsonEncoder(definition)
    assert [encoder.count("x ab<s>") for _ in range(staged.MOST_COUNTS + 2)] == [3] * (staged.MOST_COUNTS + 2)
    assert isinstance(encoder._stage, JsonEncoder)
    assert encoder_of(tmp_path, definition).encode("x ab<s>") == whole.encode("x ab<s>")


def test_start_and_end_tokens_need_no_compiling(tmp_path):
    processor = {"type": "BertProcessing", "cls": ["<s>", 261], "sep": ["</s>", 262]}
    encoder = encoder_of(tmp_path, tokenizer_json([added("<s>"), added("</s>")], post_processor=processor))
    assert encoder.frame() == ([261], [262])
    assert isinstance(encoder._stage, PartialBpe)


def changed(vocab=None, merges=(), **sections):
    definition = json.loads(tokenizer_json(**sections))
    definition["model"]["vocab"] |= vocab or {}
    definition["model"]["merges"] += merges
    return json.dumps(definition)


@pytest.mark.parametrize(
    "definition",
    [changed(merges=[["x", "y"]]), changed({"xy": -1}), changed(post_processor={"type": "Unheard"})],
    ids=["merge", "id", "section"],
)
def test_a_broken_file_gives_no_count(tmp_path, definition):
    for use in (lambda encoder: encoder.count("xy"), lambda encoder: encoder.warm()):
        with pytest.raises(zenbat.ModelUnavailable, match=r"cannot (load|compile) .*tokenizer\.json"):
            use(encoder_of(tmp_path, definition))


def test_a_fault_that_shows_only_in_compiling_names_the_file(tmp_path):
    with pytest.raises(zenbat.ModelUnavailable, match=r"cannot compile .*tokenizer\.json"):
        encoder_of(tmp_path, changed({"xyz": 300}, [["xy", "z"]])).warm()


def test_a_byte_with_no_token_needs_the_whole_vocabulary_only_where_it_stands(tmp_path):
    definition = json.loads(tokenizer_json())
    del definition["model"]["vocab"]["q"]
    encoder, whole = encoder_of(tmp_path, json.dumps(definition)), JsonEncoder(json.dumps(definition))
    assert (encoder.count("x ab"), type(encoder._stage)) == (whole.count("x ab"), PartialBpe)
    assert (encoder.count("x aqb"), type(encoder._stage)) == (whole.count("x aqb"), JsonEncoder)


HEADER = "#versions"


@pytest.mark.parametrize(
    "definition",
    [
        changed({"x": ord("a")}),
        changed({" ": 300, "  ": 301}, [[" ", " "]]),
        changed(
            {HEADER[:end]: 300 + end for end in range(2, 10)},
            [[HEADER[:end], HEADER[end]] for end in range(1, 9)],
            pre_tokenizer=BYTE_LEVEL | {"use_regex": False},
        ),
    ],
    ids=["shared id", "space", "like a header"],
)
def test_an_odd_file_counts_as_the_engine_reads_it(tmp_path, definition):
    encoder, text = encoder_of(tmp_path, definition), f"{HEADER} xb  ab"
    early = encoder.count(text)
    encoder.warm()
    assert early == encoder.count(text) == JsonEncoder(definition).count(text)
