"""The second engine gives the first one's counts, or keeps out."""

import hashlib
import json
import random
import sys
import threading
from importlib.util import find_spec
from itertools import product

import pytest
import tiktoken
import tokenizers
from tiktoken.load import load_tiktoken_bpe

import zenbat
from support import reference as ref
from support.tiny import BYTE_LEVEL, added, counter_of, tokenizer_json
from zenbat.tokenizers import express as module
from zenbat.tokenizers.spelling import to_byte_level
from zenbat_models.kimi import PATTERN

pytestmark = pytest.mark.skipif(not find_spec("fastokens"), reason="fastokens is for Linux on x86-64")

EXPRESS_MODELS = [ref.DEEPSEEK, ref.GLM, ref.KIMI_K3, ref.KIMI_K26, ref.NEMOTRON]
CHARACTERS = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]
ASCII = [*" \n\r\t'sStTlLdmrevRVEaAzZ019./!_-<|>\x0b\x1c\x00\x7f", "  ", "\n\n", "\r\n", "'ll", " the", "123"]
OTHERS = [" 'ſ", *"ſé\u0301ǅʰ你好あアー한Яя٣²Ⅷ\u00a0\u3000\u2028\x85。，’🙂\u200d\ufe0fกั々〇\U00020000İK\ufeff"]


def in_context(c):
    return f"a{c}a A{c}Ab 1{c}1 .{c}. it'{c}'LL {c}{c}\n{c} 你{c}好 x'l{c}s x'{c}e e{c}\u0301  {c}1234\n"


def hard_texts(added_tokens, stride):
    """Characters beside every kind of neighbour, then dense mixtures of a few of them."""
    sample = CHARACTERS[:0x3400] + CHARACTERS[0x3400::stride]
    texts = ["".join(map(in_context, sample[start : start + 32])) for start in range(0, len(sample), 32)]
    rng = random.Random(0)
    for _ in range(1500):
        atoms = rng.sample(ASCII, rng.randint(2, 20)) + rng.sample(OTHERS, rng.choice([0, 0, 1, 3, 10]))
        atoms += [token[: rng.choice([None, -1])] for token in rng.choices(added_tokens, k=rng.choice([0, 2]))]
        texts.append("".join(rng.choices(atoms, [rng.random() ** 3 for _ in atoms], k=rng.choice([5, 50, 1500]))))
    return texts


def check(express, texts, expected):
    """`expected` takes a text and `special`. Only a text with a long s may be declined."""
    for special in (True, False):
        counts = express.submit(lambda special=special: [express.count_each([text], special) for text in texts])
        for text, count in zip(texts, counts.result(), strict=True):
            assert count == [expected(text, special)] or (count is None and "'ſ" in text), text
        taken = [text for text in texts[-300:] if "ſ" not in text]
        assert express.count_each(taken, special) == [expected(text, special) for text in taken]


def plain_tokenizers(path):
    engine = tokenizers.Tokenizer.from_file(str(path)).compile()
    return lambda text, special: len(engine.encode(text, add_special_tokens=False, encode_special_tokens=not special))


def plain_tiktoken(path, added_tokens):
    special_tokens = {text: 10**6 + index for index, text in enumerate(added_tokens)}
    ranks = load_tiktoken_bpe(str(path))
    engine = tiktoken.Encoding("r", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens=special_tokens)
    return lambda text, special: len(
        engine.encode(text, allowed_special="all" if special else set(), disallowed_special=())
    )


def test_these_are_the_models_that_declare_it(registry):
    assert {model.id for model in registry if model.tokenizer.express} == {*EXPRESS_MODELS, ref.DEEPSEEK_FLASH}


@pytest.mark.parametrize("model_id", ref.with_data(EXPRESS_MODELS))
def test_both_engines_agree_with_the_makers_own(model_id, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    counter = zenbat.Registry.discover(zenbat.Settings(model_dir=ref.MODEL_DIR)).counter(model_id)
    encoder = counter.encoder
    express, added_tokens = encoder.warm_with_express(), [token.text for token in encoder.added_tokens]
    if file := counter.files.get("tokenizer.json"):
        expected = plain_tokenizers(file.path)
    else:
        expected = plain_tiktoken(counter.files["tiktoken.model"].path, added_tokens)
    # Tokens run together, which needs the merges that make each.
    ids = random.Random(0).sample(range(128_000), 128_000)
    texts = [encoder.decode(ids[start : start + 500]) for start in range(0, len(ids), 500)]
    texts += hard_texts(added_tokens, stride=97)
    check(express, texts, expected)
    # Kimi's encoder cuts longer runs, as its maker's does, and tiktoken alone does not.
    texts = [text[:25_000] for text in texts]
    assert [encoder.count(text) for text in texts] == [expected(text, True) for text in texts]


def pairs_file(folder, pattern=PATTERN, **sections):
    """Most pairs of bytes merge, in a random order, so that a word that ends elsewhere shows in the count."""
    alphabet = list(to_byte_level(bytes(range(256))))
    merges = random.Random(0).sample(list(product(alphabet, repeat=2)), 60_000)
    vocabulary = {token: index for index, token in enumerate([*alphabet, *map("".join, merges)])}
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    definition = json.loads(tokenizer_json(**sections)) | {
        "added_tokens": [added("<s>", id=len(vocabulary))],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, BYTE_LEVEL | {"use_regex": False}]},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges},
    }
    (path := folder / "tokenizer.json").write_text(json.dumps(definition))
    return path


def encoder_of(path, *, pinned=True, express=True):
    sha256 = hashlib.sha256(path.read_bytes()).hexdigest() if pinned else None
    file = zenbat.LocalFolder(path.parent).file(path.name, sha256=sha256)
    return counter_of(zenbat.Model("m", zenbat.TokenizerJson(file, express=express))).encoder


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    path = pairs_file(tmp_path_factory.mktemp("pairs"))
    encoder = encoder_of(path)
    return encoder, encoder.warm_with_express(), plain_tokenizers(path)


def test_words_end_where_the_first_engine_ends_them(pairs):
    _, express, expected = pairs
    check(express, hard_texts(["<s>"], stride=31), expected)


def test_a_long_s_is_left_to_the_first_engine(pairs):
    encoder, express, expected = pairs
    text = "".join(f"it'ſ{letter}{letter} " for letter in "abcdefgh") * 1000
    assert encoder.count(text) == expected(text, True) != len(express._engine.encode(text))


def test_nobody_waits_long_for_a_busy_engine(pairs):
    encoder, express, expected = pairs
    text, gate = "some words " * 10_000, threading.Event()
    job = express.submit(gate.wait)
    try:
        assert express.submit(int) is None and express.count_each([text], True) is None
        assert encoder.count(text) == expected(text, True)
    finally:
        gate.set()
    job.result()
    assert express.count_each([text], True) == [expected(text, True)]


def test_an_error_leaves_the_engine_free(pairs):
    _, express, _ = pairs
    with pytest.raises(UnicodeError):
        express.count_each(["a " * module.LEAST_CHARS + "\ud800"], True)
    assert express.submit(int).result() == 0


def test_new_words_end_the_thread_that_keeps_them(pairs):
    _, express, expected = pairs
    text = random.Random(0).randbytes(6_000_000).translate(b"abcdefghijklmnopqrstuvwxyz      " * 8).decode()
    thread = express.submit(threading.current_thread).result()
    assert express.count_each([text], True) == [expected(text, True)]
    thread.join(30)
    assert not thread.is_alive()
    assert express.count_each([text[:50_000]], True) == [expected(text[:50_000], True)]


def test_a_cancelled_job_leaves_the_engine_free(pairs):
    _, express, _ = pairs
    gate = threading.Event()
    # As while a new thread fills its table.
    express._thread.submit(gate.wait)
    assert express.submit(int).cancel()
    gate.set()
    assert express.submit(int).result() == 0


def test_a_broken_install_leaves_the_first_engine(tmp_path, monkeypatch, caplog):
    (path := tmp_path / "tokenizer.json").write_text(tokenizer_json([added("<s>")]))
    assert encoder_of(path).warm_with_express() is not None
    monkeypatch.delattr("fastokens.Tokenizer")
    encoder = encoder_of(path)
    assert encoder.warm_with_express() is None and "AttributeError" in caplog.text
    assert encoder.count("x ab") == 2


def test_only_a_declared_and_pinned_file_gets_it(tmp_path):
    path = pairs_file(tmp_path)
    assert encoder_of(path, pinned=False).warm_with_express() is None
    assert encoder_of(path, express=False).warm_with_express() is None
    # The operator's own copy takes the place of the pinned file.
    (tmp_path / "m").mkdir()
    pairs_file(tmp_path / "m")
    declared = zenbat.TokenizerJson(zenbat.LocalFolder(tmp_path).file(path.name, sha256="0" * 64), express=True)
    registry = zenbat.Registry([zenbat.Model("m", declared)], zenbat.Settings(model_dir=tmp_path))
    assert registry.counter("m").encoder.warm_with_express() is None


def test_a_tokenizer_on_which_the_engines_differ_keeps_to_the_first(tmp_path, caplog):
    # They follow different versions of Unicode in NFC.
    path = pairs_file(tmp_path, normalizer={"type": "NFC"})
    encoder = encoder_of(path)
    assert encoder.warm_with_express() is None and "its ids differ" in caplog.text
    text = in_context("\u1df6") * 1000
    assert encoder.count(text) == plain_tokenizers(path)(text, True)
